#include "runtime/ops/loss.h"

#include <float.h>

#include "runtime/elementwise.h"
#include "runtime/indices.h"
#include "runtime/move.h"
#include "runtime/ops/cast.h"
#include "runtime/pool.h"

enum { TASK_LOGITS = 1 << 13 };

/* The forward primitive gives a loss for each row. With a third operand it is the backward one. */
static tn_status infer_row_entropy(const op_call *call, op_result *result) {
    const tn_shape *logits = &call->inputs[0]->shape;
    const tn_shape *labels = &call->inputs[1]->shape;
    result->shape = *logits;
    result->shape.rank--;
    if (!same_shape(&result->shape, labels))
        return fail(call->name, TN_ERROR_SHAPE,
                    "logits %s and labels %s: each row of logits needs one label",
                    SHAPE_TEXT(*logits), SHAPE_TEXT(*labels));
    if (call->count == 3) result->shape.rank++;
    return TN_OK;
}

typedef struct {
    void (*kernel)(const labelled_rows *batch);
    labelled_rows all;
    size_t rows_per_task, size;
} entropy_job;

static void entropy_task(void *context, int64_t task, int worker) {
    (void)worker;
    const entropy_job *job = context;
    labelled_rows part = job->all;
    const size_t first = (size_t)task * job->rows_per_task;
    part.out = (char *)part.out + first * job->size * (part.gradients ? part.classes : 1);
    part.logits = (const char *)part.logits + first * job->size * part.classes;
    part.labels += first;
    if (part.gradients) part.gradients = (const char *)part.gradients + first * job->size;
    part.rows = (size_t)least((int64_t)job->rows_per_task, (int64_t)(part.rows - first));
    job->kernel(&part);
}

static tn_status run_row_entropy(const op_call *call, tn_tensor *result) {
    const tn_shape *shape = &call->inputs[0]->shape;
    const int64_t classes = shape->dims[shape->rank - 1];
    tn_tensor *labels = checked_indices(call, call->inputs[1], classes, "label");
    tn_tensor *logits =
        labels ? contiguous_as(call->thread, call->inputs[0], call->dtype, call->name) : NULL;
    tn_tensor *gradients = logits && call->count == 3 ? contiguous_as(call->thread, call->inputs[2],
                                                                      call->dtype, call->name)
                                                      : NULL;
    const bool ready = call->count == 3 ? gradients : logits;
    if (ready && labels->count) {
        entropy_job job = {
            *(void (*const *)(const labelled_rows *))kernel_slot(call->op, call->dtype),
            {result->data, logits->data, labels->data, (size_t)labels->count, (size_t)classes,
             gradients ? gradients->data : NULL},
            (size_t)divide_up(TASK_LOGITS, classes),
            dtype_size(call->dtype)};
        pool_run(pool_workers((double)logits->count * call->op->cost),
                 divide_up(labels->count, (int64_t)job.rows_per_task), entropy_task, &job);
    }
    tensor_drop(call->thread, labels);
    tensor_drop(call->thread, logits);
    tensor_drop(call->thread, gradients);
    return ready ? TN_OK : call->thread->error;
}

const op_form row_entropy_form = {infer_row_entropy, run_row_entropy, 0};

tn_tensor *row_entropy_backward(tn_tensor *logits, tn_tensor *labels, tn_tensor *gradient) {
    return DISPATCH(OP_row_entropy_backward, NULL, logits, labels, gradient);
}

static tn_tensor *mean_as(tn_tensor *losses, tn_dtype dtype) {
    return cast_if_needed(tn_mean(losses, TN_ALL_AXES, 0), dtype);
}

tn_tensor *tn_cross_entropy(tn_tensor *logits, tn_tensor *labels) {
    if (check_dense("cross_entropy", logits) ||
        check_dtype("cross_entropy", "logits", logits->dtype, DTYPES_DECIMAL))
        return NULL;
    composite c;
    composite_begin(&c, "cross_entropy");
    tn_tensor *losses = DISPATCH(OP_row_entropy, NULL, widened(logits), labels);
    return composite_end(&c, mean_as(losses, logits->dtype));
}

/* `role` says what `x` holds. */
static bool fits_targets(const char *name, const char *role, tn_tensor *x, tn_tensor *targets) {
    if (check_dense(name, x) || check_dense(name, targets) ||
        check_dtype(name, role, x->dtype, DTYPES_DECIMAL) ||
        (!targets->is_number && check_same_values(name, x, targets)))
        return false;
    if (!targets->shape.rank || same_shape(&x->shape, &targets->shape)) return true;
    fail(name, TN_ERROR_SHAPE, "%s %s and targets %s differ", role, SHAPE_TEXT(x->shape),
         SHAPE_TEXT(targets->shape));
    return false;
}

tn_tensor *tn_mean_squared_error(tn_tensor *predictions, tn_tensor *targets) {
    const char *name = "mean_squared_error";
    if (!fits_targets(name, "predictions", predictions, targets)) return NULL;
    composite c;
    composite_begin(&c, name);
    tn_tensor *error = tn_subtract(widened(predictions), widened(targets));
    return composite_end(&c, mean_as(tn_multiply(error, error), predictions->dtype));
}

tn_tensor *tn_binary_cross_entropy(tn_tensor *logits, tn_tensor *targets) {
    const char *name = "binary_cross_entropy";
    if (!fits_targets(name, "logits", logits, targets)) return NULL;
    composite c;
    composite_begin(&c, name);
    tn_tensor *losses = apply_binary(OP_binary_entropy, widened(logits), widened(targets));
    return composite_end(&c, mean_as(losses, logits->dtype));
}

tn_tensor *binary_entropy_backward(tn_tensor *gradient, tn_tensor *logits, tn_tensor *targets) {
    return DISPATCH(OP_binary_entropy_backward, NULL, gradient, logits, targets);
}

tn_tensor *tn_huber_loss(tn_tensor *predictions, tn_tensor *targets, double delta) {
    const char *name = "huber_loss";
    if (!fits_targets(name, "predictions", predictions, targets)) return NULL;
    if (!(delta > 0 && delta <= FLT_MAX))
        return REFUSE(name, TN_ERROR_RANGE, "delta is %g, not positive and finite in f32", delta);
    composite c;
    composite_begin(&c, name);
    tn_tensor *losses =
        DISPATCH(OP_huber, NULL, widened(predictions), widened(targets), tn_num(delta));
    return composite_end(&c, mean_as(losses, predictions->dtype));
}
