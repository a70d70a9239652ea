/* A custom op has no inference: it runs unobserved, and observers then hear of it as one call. */
#include "runtime/ops/custom.h"

#include <stdio.h>

#include "runtime/core/dispatch.h"
#include "runtime/core/observer.h"
#include "runtime/ops/primitives.h"

const op_form custom_form = {.infer = NULL, .attribute_bytes = sizeof(custom_attributes)};

void callback_begin(composite *c) {
    composite_begin(c, NULL);
    c->thread->entry = NULL;
    c->callback = host_call_begin();
}

static void return_from_callback(composite *c) {
    host_call_end(&c->callback);
    c->thread->entry = c->outer_entry;
}

void callback_close(composite *c) {
    return_from_callback(c);
    composite_end(c, NULL);
}

tn_tensor *callback_end(composite *c, tn_tensor *returned, const char *role, const char *name) {
    return_from_callback(c);
    tn_tensor *handle = NULL;
    if (returned && returned->layout == TN_DENSE)
        handle = tn_persist(alias(returned)); /* the callback may have left scopes open */
    else if (returned)
        fail(c->outer_entry, TN_ERROR_DTYPE, "%s%s returned a tensor that is not dense", role,
             name);
    else if (!c->thread->error)
        fail(c->outer_entry, TN_ERROR_ARGUMENT, "%s%s returned NULL", role, name);
    composite_end(c, NULL);
    return adopt(c->thread, handle);
}

static tn_tensor *run_forward(thread_state *thread, tn_tensor *const *inputs, size_t count,
                              const tn_custom_op *op) {
    custom_attributes custom = {"", op->backward, op->user};
    (void)snprintf(custom.name, sizeof custom.name, "%s", op->name);
    pause_observers(thread);
    composite c;
    callback_begin(&c);
    tn_tensor *result = op->forward(inputs, count, op->user);
    result = callback_end(&c, result, "the forward callback of ", custom.name);
    if (result && !is_sole_owner(result)) result = tn_copy(result);
    resume_observers(thread);
    return result ? conclude_observed(thread, OP_custom, inputs, count, &custom, tn_persist(result))
                  : NULL;
}

tn_tensor *tn_custom(tn_tensor *const *inputs, size_t count, const tn_custom_op *op) {
    if (check_list("custom", inputs, count)) return NULL;
    if (!op || !op->name || !op->forward)
        return REFUSE("custom", TN_ERROR_ARGUMENT, "the %s is NULL",
                      !op         ? "op"
                      : !op->name ? "op's name"
                                  : "op's forward callback");
    if (check_reserved("custom", op->reserved, sizeof op->reserved)) return NULL;
    composite c;
    composite_begin(&c, "custom");
    tn_tensor **packed = memory_allocate_array(c.thread, count, sizeof(tn_tensor *), "custom");
    size_t ready = 0;
    while (packed && ready < count && (packed[ready] = made_contiguous(inputs[ready]))) ready++;
    tn_tensor *result = ready == count ? run_forward(c.thread, packed, count, op) : NULL;
    memory_free(c.thread, packed);
    return composite_end(&c, result);
}
