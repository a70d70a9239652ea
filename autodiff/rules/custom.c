#include "autodiff/subgraph.h"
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

/* A backward pass is linear in its gradient. If `witness`, which watches that gradient, could not
 * follow it to what the callback made, then outer tapes would find wrong derivatives of that,
 * unless it is all zeros. */
static tn_tensor *tainted_if_hidden(const backward *b, tn_tape *witness, tn_tensor *made) {
    thread_state *thread = current_thread();
    const tape *t = find_tape(thread, witness, "gradients");
    if (!t) return NULL;
    const bool is_seen = !made || made->is_stopped || t->stale || origin_of(t, made);
    tn_tape_end(witness);
    const answer is_hidden = is_seen ? NO : holds_anywhere(tn_not_equal(made, tn_num(0)));
    if (is_hidden != YES) return is_hidden == NO ? made : NULL;
    /* A constant gradient may scale what ops make of the inputs. */
    bool is_constant = true;
    for (const observer *watcher = thread->observers; watcher; watcher = watcher->next)
        is_constant &= watcher->paused || !origin_of((const tape *)watcher, b->gradient);
    tn_tensor *own = tn_copy(is_constant ? made : tn_stop_gradient(made));
    const bool is_tainted = own &&
                            !announce_transfer(thread, own, b->gradient, false, "gradients") &&
                            !announce_transfer(thread, own, b->result, false, "gradients");
    return is_tainted ? own : NULL;
}

tn_tensor *run_backward_callback(const backward *b, tn_tensor *incoming) {
    const custom_attributes *custom = b->attributes;
    if (!custom->backward)
        return REFUSE("gradients", TN_ERROR_ARGUMENT, "%s has no backward callback", custom->name);
    thread_state *thread = current_thread();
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

static tn_tensor *custom_gradient(const backward *b) {
    tn_tensor *incoming = made_contiguous(b->gradient);
    if (!is_observed(current_thread())) return run_backward_callback(b, incoming);
    tn_tape *witness = tn_tape_begin(&incoming, 1);
    return witness ? tainted_if_hidden(b, witness, run_backward_callback(b, incoming)) : NULL;
}

const rule custom_rule = {{{custom_gradient, READS_ALL | READS_RESULT | IS_OPAQUE}}};
