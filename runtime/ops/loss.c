/* The losses that are means of elementwise terms. */
#include "runtime/ops/loss.h"

#include <float.h>
#include <math.h>

#include "runtime/core/dispatch.h"
#include "runtime/ops/cast.h"

/* `role` says what `x` holds. */
static bool fits_targets(const char *name, const char *role, tn_tensor *x, tn_tensor *targets) {
    if (check_dense(name, x) || check_dense(name, targets) ||
        check_dtype(name, role, x->dtype, DTYPES_FLOAT) ||
        (!targets->is_number && check_same_values(name, x, targets)))
        return false;
    if (!targets->shape.rank || same_shape(&x->shape, &targets->shape)) return true;
    fail(name, TN_ERROR_SHAPE, "%s %s and targets %s differ", role, SHAPE_TEXT(x->shape),
         SHAPE_TEXT(targets->shape));
    return false;
}

static tn_tensor *as_targets_for(const tn_tensor *x, tn_tensor *targets) {
    const tn_dtype wide = computing_dtype(x->dtype);
    thread_state *thread = current_thread();
    if (targets->is_number) return adopt(thread, number_as(thread, targets, wide, thread->entry));
    return targets->shape.rank ? targets : cast_if_needed(targets, wide);
}

static tn_tensor *mean_huber(tn_tensor *x, tn_tensor *targets, double delta) {
    return DISPATCH(OP_huber, NULL, x, as_targets_for(x, targets),
                    tn_full(computing_dtype(x->dtype), TN_SCALAR, delta));
}

tn_tensor *tn_mean_squared_error(tn_tensor *predictions, tn_tensor *targets) {
    const char *name = "mean_squared_error";
    if (!fits_targets(name, "predictions", predictions, targets)) return NULL;
    composite c;
    composite_begin(&c, name);
    /* Twice the Huber loss without a limit. */
    tn_tensor *half = mean_huber(predictions, targets, INFINITY);
    return composite_end(&c, cast_if_needed(tn_add(half, half), predictions->dtype));
}

tn_tensor *tn_binary_cross_entropy(tn_tensor *logits, tn_tensor *targets) {
    const char *name = "binary_cross_entropy";
    if (!fits_targets(name, "logits", logits, targets)) return NULL;
    composite c;
    composite_begin(&c, name);
    tn_tensor *loss = DISPATCH(OP_binary_entropy, NULL, logits, as_targets_for(logits, targets));
    return composite_end(&c, cast_if_needed(loss, logits->dtype));
}

tn_tensor *binary_entropy_backward(tn_tensor *gradient, tn_tensor *logits, tn_tensor *targets) {
    return DISPATCH(OP_binary_entropy_backward, NULL, gradient, logits, targets);
}

tn_tensor *tn_huber_loss(tn_tensor *predictions, tn_tensor *targets, double delta) {
    STANDARD_FLOAT_MODE;
    const char *name = "huber_loss";
    if (!fits_targets(name, "predictions", predictions, targets)) return NULL;
    if (!(delta > 0 && delta <= FLT_MAX))
        return REFUSE(name, TN_ERROR_RANGE, "delta is %g, not positive and finite in f32", delta);
    composite c;
    composite_begin(&c, name);
    return composite_end(
        &c, cast_if_needed(mean_huber(predictions, targets, delta), predictions->dtype));
}

tn_tensor *huber_backward(tn_tensor *gradient, tn_tensor *predictions, tn_tensor *targets,
                          tn_tensor *delta) {
    return DISPATCH(OP_huber_backward, NULL, gradient, predictions, targets, delta);
}
