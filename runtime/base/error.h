/* Reporting failures. `function` is a public name without its tn_; inside a composite, the name of
 * the one that the user called takes its place. */
#ifndef RUNTIME_BASE_ERROR_H
#define RUNTIME_BASE_ERROR_H

#include "tenon.h"

/* Sets the thread's error, and returns `code`. */
__attribute__((cold, format(printf, 3, 4))) tn_status fail(const char *function, tn_status code,
                                                           const char *format, ...);

/* For a NULL tensor: keeps the pending error, or else sets one. Returns its code. */
__attribute__((cold)) tn_status fail_null(const char *function);

/* `fail` as the NULL of a function that returns a pointer. */
#define REFUSE(...) ((void)fail(__VA_ARGS__), NULL)

/* Fails unless `flags` is a subset of `allowed`. */
tn_status check_flags(const char *function, unsigned flags, unsigned allowed);

/* Fails unless a public struct's room for later versions is zeros. */
tn_status check_reserved(const char *function, void *const *reserved, size_t bytes);

#endif
