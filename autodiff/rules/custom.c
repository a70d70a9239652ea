#include "autodiff/taint.h"

static tn_tensor *checked(const backward *b, tn_tensor *gradient, const char *name) {
    if (!gradient) return NULL;
    const tn_dtype dtype = operand_dtype(b, b->operand);
    const tn_shape shape = operand_shape(b, b->operand);
    if (gradient->dtype == dtype && same_shape(&gradient->shape, &shape)) return gradient;
    return REFUSE("gradients", gradient->dtype == dtype ? TN_ERROR_SHAPE : TN_ERROR_DTYPE,
                  "the backward callback of %s returned %s %s for input %zu, which is %s %s", name,
                  tn_dtype_name(gradient->dtype), SHAPE_TEXT(gradient->shape), b->operand,
                  tn_dtype_name(dtype), SHAPE_TEXT(shape));
}

/* A backward pass is linear in its gradient. So an outer tape that follows that gradient, but not
 * what the callback made of it, would find a derivative that is wrong, unless that is all zeros. */
static tn_tensor *tainted_if_hidden(thread_state *thread, tn_tensor *made, tn_tensor *incoming) {
    bool is_hidden = false;
    for (const observer *watcher = thread->observers; made && watcher; watcher = watcher->next)
        is_hidden |= !watcher->paused && origin_of((const tape *)watcher, incoming) &&
                     !origin_of((const tape *)watcher, made);
    if (!is_hidden || made->is_stopped) return made;
    const double non_zeros = tn_item(tn_count_non_zero(made, TN_ALL_AXES, 0));
    if (non_zeros == 0) return made;
    tn_tensor *own = non_zeros > 0 ? tn_copy(made) : NULL;
    return own && !announce_transfer(thread, own, incoming, false, "gradients") ? own : NULL;
}

static tn_tensor *custom_gradient(const backward *b) {
    const custom_attributes *custom = b->attributes;
    if (!custom->backward)
        return REFUSE("gradients", TN_ERROR_ARGUMENT, "%s has no backward callback", custom->name);
    thread_state *thread = current_thread();
    tn_tensor *incoming = made_contiguous(b->gradient);
    tn_tensor **inputs =
        incoming ? memory_allocate_array(thread, b->count, sizeof(tn_tensor *), "gradients") : NULL;
    if (!inputs) return NULL;
    for (size_t i = 0; i < b->count; i++) inputs[i] = operand_value(b, i);
    const tn_backward_call call = {inputs, b->count, b->result, incoming, b->operand};
    composite c;
    callback_begin(&c);
    tn_tensor *gradient = custom->backward(&call, custom->user);
    gradient = callback_end(&c, gradient, "the backward callback of ", custom->name);
    memory_free(thread, inputs);
    return tainted_if_hidden(thread, checked(b, gradient, custom->name), incoming);
}

const rule custom_rule = {{{custom_gradient, READS_ALL | READS_RESULT | IS_OPAQUE}}};
