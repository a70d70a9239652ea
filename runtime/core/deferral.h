/* What the core knows of fused scopes. In one, a call may return a pending tensor, whose elements
 * do not exist yet, and a write may wait. The work itself belongs to a deferrer (runtime/fusion/),
 * which the core reaches through the thread, as it reaches observers. */
#ifndef RUNTIME_CORE_DEFERRAL_H
#define RUNTIME_CORE_DEFERRAL_H

#include "runtime/core/dispatch.h"

/* The start of the deferrer's record of a call. */
typedef struct pending_call {
    const struct pending_work *work;
    tn_tensor *views; /* of its result, which get their addresses with it */
} pending_call;

/* The start of its record of all that waits on a thread. */
typedef struct pending_work {
    const struct deferrer *deferrer;
    size_t
        retained_bytes; /* in handles that have ended meanwhile, and that something still holds */
} pending_work;

typedef struct deferrer {
    /* Whether a valid call can be inferred without its operands' elements, and cannot fail later
     * but for memory. */
    bool (*could_wait)(const op_call *call);
    /* Whether a call can wait, and gains by it. One that `follows_pending` operands could wait. */
    bool (*should_wait)(const op_call *call, const op_result *planned, bool follows_pending);
    /* A reference to its result, or NULL after an error. */
    tn_tensor *(*defer)(op_id id, const op_call *call, const op_result *planned);
    /* Makes the elements of the tensors current, together. False after an error. */
    bool (*force)(thread_state *thread, tn_tensor *const *tensors, size_t count);
    /* Before a write that does not wait. */
    void (*before_write)(thread_state *thread, const tn_tensor *x);
    /* When the last reference to the call's result is gone. */
    void (*abandon)(thread_state *thread, pending_call *call);
    /* When fusing ends: runs all writes, and stores the live results with ids from `first_id` on.
     */
    void (*finish)(thread_state *thread, uint64_t first_id);
} deferrer;

/* The gate for several tensors, none of them NULL. Forced together, they can share a pass. */
bool force_pending(thread_state *thread, tn_tensor *const *tensors, size_t count);
static inline bool any_waits(tn_tensor *const *tensors, size_t count) {
    bool waits = false;
    for (size_t i = 0; i < count; i++) waits |= tensors[i]->base->storage.waits;
    return waits;
}
static inline bool force_together(thread_state *thread, tn_tensor *const *tensors, size_t count) {
    return LIKELY(!any_waits(tensors, count)) || force_pending(thread, tensors, count);
}

/* Before the host gets the address of elements that have passed the gate. From then on no write to
 * them waits, and if the host `may_write` without saying so, no read does. */
void expose_storage(thread_state *thread, const tn_tensor *x, bool may_write);

#endif
