/* Reporting failures as "function: path: entry 'name': facts". */
#ifndef RUNTIME_IO_REPORT_H
#define RUNTIME_IO_REPORT_H

#include "tenon.h"

typedef struct {
    const char *function;     /* the public name, without its tn_ */
    const char *path, *entry; /* left out if NULL */
} place;

/* Each of these sets the thread's error, and returns its code. */
__attribute__((cold, format(printf, 3, 4))) tn_status report(const place *at, tn_status code,
                                                             const char *format, ...);

/* "cannot <action>", with the reason in errno. */
tn_status report_errno(const place *at, const char *action);

tn_status report_no_memory(const place *at);

/* Restates the failure of a call into the core, which named a function that the user never called.
 */
tn_status report_pending(const place *at);

/* For a NULL handle: keeps the pending error, or else sets one. */
tn_status report_null(const place *at, const char *what);

/* `report` as the NULL of a function that returns a pointer. */
#define REFUSE(...) ((void)report(__VA_ARGS__), NULL)

static inline place entry_of(const place *at, const char *entry) {
    return (place){at->function, at->path, entry};
}

#endif
