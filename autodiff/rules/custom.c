#include "autodiff/rule.h"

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
    return checked(b, gradient, custom->name);
}

const rule custom_rule = {{{custom_gradient, READS_ALL | READS_RESULT}}};
