/* Watching a thread's calls. */
#ifndef RUNTIME_CORE_OBSERVER_H
#define RUNTIME_CORE_OBSERVER_H

#include "runtime/core/scope.h"
#include "runtime/core/table.h"

typedef struct {
    op_id op;
    tn_tensor *const *inputs;
    size_t count;
    const void *attributes;
    size_t attribute_bytes;
    tn_tensor *const *results; /* any but the first may be NULL */
    size_t result_count;
} observed_call;

typedef struct observer observer;
struct observer {
    /* After each primitive, unless paused. A failure fails the call. */
    tn_status (*on_call)(observer *self, const observed_call *call);
    /* Before this thread writes to storage that was marked as observed. */
    void (*on_write)(observer *self, uint64_t storage_id);
    /* Before values pass from `source` into `destination`, unless paused. They replace what was
     * there if `overwrites`. A failure stops the write. */
    tn_status (*on_transfer)(observer *self, const tn_tensor *destination, const tn_tensor *source,
                             bool overwrites, const char *function);
    /* When its scope or thread ends. It must call observer_remove. */
    void (*close)(observer *self);
    unsigned paused; /* how many times over */
    uint64_t id;
    const scope_frame *scope;
    observer *next;
};

/* Gives the observer an id, and the innermost open scope as its owner. */
void observer_add(thread_state *thread, observer *watcher);
void observer_remove(thread_state *thread, observer *watcher);

/* Keeps the present observers from hearing of calls in between. Observers that are added meanwhile
 * do hear, and must be gone by the end. */
void pause_observers(thread_state *thread);
void resume_observers(thread_state *thread);

/* Whether any observer is listening to this thread's calls. */
bool is_observed(const thread_state *thread);

/* Asks to hear of writes to the storage of `x`, and returns its id. */
static inline uint64_t observe_storage(const tn_tensor *x) {
    atomic_bool *observed = &x->base->storage.observed;
    if (!atomic_load_explicit(observed, memory_order_relaxed))
        atomic_store_explicit(observed, true, memory_order_relaxed);
    return x->base->id;
}

/* Changes with every write to the storage of `x`, on any thread. */
static inline uint64_t storage_version(const tn_tensor *x) {
    return atomic_load_explicit(&x->base->storage.version, memory_order_relaxed);
}

/* Whether `x` is contiguous, spans its storage, and is all that refers to it, by one reference. */
bool is_sole_owner(tn_tensor *x);

/* Every write to a user's tensor is announced first: to pending work that reads it, and to
 * observers. */
void announce_write(thread_state *thread, const tn_tensor *x);

/* To observers alone, for a write that waits. */
void tell_of_write(thread_state *thread, const tn_tensor *x);

/* Comes before that, where the values written derive from another tensor of the user's. */
tn_status announce_transfer(thread_state *thread, const tn_tensor *destination,
                            const tn_tensor *source, bool overwrites, const char *function);

#endif
