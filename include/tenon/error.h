/* Errors. A failing call returns NULL or a status, leaves its inputs as they were, and sets the
 * calling thread's error. A NULL tensor argument fails the call and keeps the pending error, so
 * one check covers a whole expression. */
#ifndef TENON_ERROR_H
#define TENON_ERROR_H

#include "base.h"

TN_BEGIN_API

typedef enum {
    TN_OK = 0,
    TN_ERROR_ARGUMENT = 1, /* NULL, a flag that does not apply, a senseless count */
    TN_ERROR_SHAPE = 2,    /* shapes and axes */
    TN_ERROR_DTYPE = 3,    /* dtypes and layouts */
    TN_ERROR_RANGE = 4,    /* values: an index out of range, a zero divisor */
    TN_ERROR_MEMORY = 5,   /* out of memory, or past the limit */
    TN_ERROR_STATE = 6,    /* a stale tape or scope */
    TN_ERROR_IO = 7,       /* a file cannot be read or written */
    TN_ERROR_FORMAT = 8    /* bytes that do not follow their format */
} tn_status;

/* This thread's error. It stays until tn_error_clear or a new failure. */
tn_status tn_error_code(void);

/* Names the function that failed and the facts, or is "" without an error. The text is valid
 * until this thread's error changes. */
const char *tn_error_message(void);

void tn_error_clear(void);

/* Fails on behalf of code outside the library, such as a custom op: sets this thread's error, runs
 * its callback, and returns `code`, which is not TN_OK. The message is printf's text, cut at 1023
 * bytes, and by custom starts with a function's name and a colon. It may quote the old message. */
__attribute__((format(printf, 2, 3))) tn_status tn_set_error(tn_status code, const char *format,
                                                             ...);

typedef void (*tn_error_fn)(tn_status code, const char *message, void *user);

/* Has `callback` run once for each new failure on this thread, before the failing call returns.
 * It may log, trap or exit, but not longjmp or throw. Failures inside it are not reported to it,
 * and the error is the same afterwards. NULL removes it. */
void tn_set_error_callback(tn_error_fn callback, void *user);

TN_END_API

#endif
