/* The one gate between pending work and whatever needs elements. */
#include "runtime/core/deferral.h"

bool force_pending(thread_state *thread, tn_tensor *const *tensors, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const storage *own = &tensors[i]->base->storage;
        if (!own->waits) continue;
        if (own->is_lost) {
            fail("scope_begin_fused", TN_ERROR_MEMORY,
                 "%s has no elements: memory ran out before they were computed",
                 SHAPE_TEXT(tensors[i]->shape));
            return false;
        }
        if (!thread->pending || (own->call && own->call->work != thread->pending)) {
            fail("scope_begin_fused", TN_ERROR_STATE,
                 "%s is in use by a fused scope of another thread", SHAPE_TEXT(tensors[i]->shape));
            return false;
        }
    }
    return thread->pending->deferrer->force(thread, tensors, count);
}

bool force_elements(const tn_tensor *x) {
    return force_pending(current_thread(), (tn_tensor *[]){(tn_tensor *)x}, 1);
}

/* Many threads may read one tensor, so a flag that is set already is left alone. */
static void raise_flag(atomic_bool *flag) {
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        atomic_store_explicit(flag, true, memory_order_relaxed);
}

void expose_storage(thread_state *thread, const tn_tensor *x, bool may_write) {
    raise_flag(&x->base->storage.is_addressed);
    if (!may_write) return;
    raise_flag(&x->base->storage.is_exported);
    if (thread->pending) thread->pending->deferrer->before_write(thread, x);
}
