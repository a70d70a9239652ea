/* Counts the bytes of live tensor storage, and of scratch: all other memory in use. The limit holds
 * for their sum. A thread keeps small changes to itself, so that the common path writes no shared
 * memory. One in real time keeps all of them, and has no limit but its reserve. */
#ifndef RUNTIME_BASE_USAGE_H
#define RUNTIME_BASE_USAGE_H

#include "runtime/base/thread.h"

enum { UNREPORTED_LIMIT = 64 << 10 };

/* The ceiling is the lower of the peak and what scratch leaves of the limit: below it there is
 * nothing to check. */
extern _Atomic ptrdiff_t reported_bytes, usage_ceiling;

bool usage_add_checked(thread_state *thread, size_t bytes, const char *function);
void usage_report(thread_state *thread);

/* Counts storage that has been allocated. False, after an error, past the limit. */
static inline bool usage_add(thread_state *thread, size_t bytes, const char *function) {
    ptrdiff_t own = atomic_load_explicit(&thread->unreported_bytes, memory_order_relaxed);
    ptrdiff_t room = atomic_load_explicit(&usage_ceiling, memory_order_relaxed) -
                     atomic_load_explicit(&reported_bytes, memory_order_relaxed);
    if (UNLIKELY((ptrdiff_t)bytes > room - own || (ptrdiff_t)bytes > UNREPORTED_LIMIT - own))
        return usage_add_checked(thread, bytes, function);
    atomic_store_explicit(&thread->unreported_bytes, own + (ptrdiff_t)bytes, memory_order_relaxed);
    return true;
}

static inline void usage_remove(thread_state *thread, size_t bytes) {
    ptrdiff_t own =
        atomic_load_explicit(&thread->unreported_bytes, memory_order_relaxed) - (ptrdiff_t)bytes;
    atomic_store_explicit(&thread->unreported_bytes, own, memory_order_relaxed);
    if (UNLIKELY(own < -UNREPORTED_LIMIT)) usage_report(thread);
}

/* False, after an error, if `bytes` more would pass the limit. Large requests ask before
 * allocating. */
bool usage_allows(thread_state *thread, size_t bytes, const char *function);

/* Counts scratch before it is allocated. False, after an error, past the limit. */
bool usage_add_scratch(thread_state *thread, size_t bytes, const char *function);
void usage_remove_scratch(thread_state *thread, size_t bytes);

/* PTRDIFF_MAX if there is none. */
size_t usage_limit(void);

/* Joining takes no lock, since a thread's first call may be in real time. */
void usage_join(thread_state *thread);
void usage_leave(thread_state *thread);

#endif
