#include "runtime/core/tensor.h"

#include "runtime/core/deferral.h"

tn_tensor *tensor_new(thread_state *thread, tn_dtype dtype, const tn_shape *shape,
                      const char *function) {
    return tensor_new_inline(thread, dtype, shape, function);
}

void tensor_set_strides(tn_tensor *x, const int64_t *strides) {
    if (x->count == 0) return;
    /* The stride of an axis of size 1 means nothing, and stays row-major. */
    for (int64_t i = 0; i < x->shape.rank; i++) {
        if (x->shape.dims[i] == 1 || x->strides[i] == strides[i]) continue;
        x->strides[i] = strides[i];
        x->contiguous = false;
    }
}

tn_tensor *tensor_view(thread_state *thread, tn_tensor *x, const tn_shape *shape,
                       const int64_t *strides, int64_t offset, const char *function) {
    if (count_elements(function, shape, dtype_size(x->dtype)) < 0) return NULL;
    tn_tensor *view = tensor_allocate(thread, x->dtype, shape, 0, function);
    if (!view) return NULL;
    if (!view->count) offset = 0;
    view->data = x->data ? element_at(x, offset) : NULL;
    view->offset = x->offset + offset;
    pending_call *call = x->base->storage.call;
    if (UNLIKELY(call)) {
        view->next_view = call->views;
        view->view_link = &call->views;
        if (call->views) call->views->view_link = &view->next_view;
        call->views = view;
    }
    view->base = tensor_retain(x->base);
    view->range = x->range;
    view->is_stopped = x->is_stopped;
    if (strides) tensor_set_strides(view, strides);
    return view;
}

/* A tensor without bytes of its own may be a view, pending or computed late, borrowed memory, or
 * made of parts. */
static __attribute__((noinline)) void drop_what_it_holds(thread_state *thread, tn_tensor *x) {
    pending_call *call = x->base->storage.call;
    if (call && x->base == x) {
        call->work->deferrer->abandon(thread, call);
    } else if (call) {
        *x->view_link = x->next_view;
        if (x->next_view) x->next_view->view_link = x->view_link;
    }
    tensor_drop(thread, x->base != x ? x->base : x->storage.elements);
    if (x->storage.borrowed && x->storage.release) {
        HOST_FLOAT_MODE;
        x->storage.release(x->storage.user);
    }
    if (x->layout != TN_DENSE) {
        tensor_drop(thread, x->indices);
        tensor_drop(thread, x->values);
    }
}

void tensor_destroy(thread_state *thread, tn_tensor *x) {
    if (x->storage.bytes)
        usage_remove(thread, x->storage.bytes);
    else
        drop_what_it_holds(thread, x);
    memory_free(thread, x);
}

tn_status check_dense(const char *function, const tn_tensor *x) {
    const tn_status status = check_layout(function, x);
    return status || is_given(x) ? status : tn_error_code();
}

tn_status check_layout(const char *function, const tn_tensor *x) {
    if (!is_present(x)) return fail_null(function);
    if (x->layout == TN_DENSE) return TN_OK;
    return fail(function, TN_ERROR_DTYPE, "takes dense tensors, not %s; convert with tn_to_dense",
                x->layout == TN_SPARSE   ? "a sparse one"
                : x->layout == TN_PACKED ? "packed weights"
                                         : "indexed slices");
}
