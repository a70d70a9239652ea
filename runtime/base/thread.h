/* Everything that is per thread. Hot paths fetch it once and pass it down. */
#ifndef RUNTIME_BASE_THREAD_H
#define RUNTIME_BASE_THREAD_H

#include <stdatomic.h>

#include "runtime/base/float_guard.h"
#include "runtime/base/system.h"
#include "tenon.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))

enum { INLINE_SCOPES = 32, THREAD_CACHE_CLASSES = 36, ERROR_MESSAGE_BYTES = 1024 };

typedef struct scope_frame {
    struct scope_frame *outer;
    tn_tensor *tensors; /* newest first */
    tn_scope id;        /* 0 for the library's own scopes */
    const struct deferrer *outer_deferring;
    uint64_t first_id; /* no tensor made inside has a lower one */
} scope_frame;

typedef struct thread_state {
    bool started;
    scope_frame *scope; /* the innermost, or NULL */
    struct observer *observers;
    const struct deferrer *deferring; /* NULL unless calls fuse; see core/deferral.h */
    int fixed_threads; /* unless 0, what tn_threads gives: scratch was sized for so many */
    struct pending_work *pending; /* NULL if nothing waits */
    struct core_model *model;     /* while it stands for more cores than it has; else NULL */
    tn_profile *profile;          /* NULL while the profiler is off */
    const char *entry;            /* the composite that the user called, if one is running */
    uint64_t next_id, id_limit;
    host_float_mode host_mode;

    _Atomic ptrdiff_t unreported_bytes; /* live bytes not yet in the shared count */
    ptrdiff_t unreported_scratch;
    tn_reserve *reserve; /* in real time, when nothing may lock or call the system; else NULL */
    size_t cached_bytes;
    struct memory_block *cache[THREAD_CACHE_CLASSES];
    struct cached_table *tables; /* the latest first */

    size_t scope_depth; /* of the user's scopes */
    scope_frame frames[INLINE_SCOPES];

    tn_status error;
    tn_error_fn error_callback;
    void *error_user;
    bool in_error_callback;
    char message[ERROR_MESSAGE_BYTES];

    struct thread_state *next; /* among the started threads */
} thread_state;

extern _Thread_local thread_state this_thread;

/* In start.c: the one call from this folder to those above it. */
void thread_start(thread_state *thread);

void thread_reserve_ids(thread_state *thread);

static inline thread_state *current_thread(void) {
    thread_state *thread = &this_thread;
    __asm__("" : "+r"(thread)); /* or the compiler repeats the costly TLS lookup at each use */
    if (UNLIKELY(!thread->started)) thread_start(thread);
    return thread;
}

/* OpenBLAS locks, and retries for ever when it cannot map a buffer. Any cap rules it out, so that
 * no result depends on how much room is left. This makes system calls, so ask only for large work.
 */
static inline bool may_use_openblas(const thread_state *thread) {
    return !thread->reserve && !mappings_may_fail();
}

/* A positive number that no thread has had or will have: for tensors, scopes and tapes. */
static inline uint64_t fresh_id(thread_state *thread) {
    if (UNLIKELY(thread->next_id == thread->id_limit)) thread_reserve_ids(thread);
    return thread->next_id++;
}

#endif
