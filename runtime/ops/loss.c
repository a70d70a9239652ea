#include "runtime/ops/loss.h"

#include <float.h>
#include <math.h>

#include "runtime/base/pool.h"
#include "runtime/engines/index_checks.h"
#include "runtime/engines/move.h"
#include "runtime/engines/widening.h"
#include "runtime/ops/cast.h"

enum { TASK_LOGITS = 1 << 13 };

/* The forward primitive gives a loss for each row, in the computing dtype. With a third operand it
 * is the backward one. */
static tn_status infer_row_entropy(const op_call *call, op_result *result) {
    const tn_shape *logits = &call->inputs[0]->shape;
    const tn_shape *labels = &call->inputs[1]->shape;
    result->shape = *logits;
    result->shape.rank--;
    if (!same_shape(&result->shape, labels))
        return fail(call->name, TN_ERROR_SHAPE,
                    "logits %s and labels %s: each row of logits needs one label",
                    SHAPE_TEXT(*logits), SHAPE_TEXT(*labels));
    if (call->count == 3)
        result->shape.rank++;
    else
        result->dtype = computing_dtype(call->dtype);
    return TN_OK;
}

typedef struct {
    void (*kernel)(const labelled_rows *batch);
    tn_tensor *result, *logits, *labels, *gradients;
    int64_t classes, task_rows;
    rooms wide;
} entropy_job;

static void entropy_task(void *context, int64_t task, int worker) {
    const entropy_job *job = context;
    const int64_t top = task * job->task_rows;
    const int64_t rows = least(job->task_rows, job->labels->count - top);
    const int64_t first = top * job->classes;
    void *room = room_of(&job->wide, worker, 0);
    labelled_rows part = {element_at(job->result, job->gradients ? first : top),
                          widen_part(job->logits, first, rows * job->classes, room),
                          element_at(job->labels, top),
                          (size_t)rows,
                          (size_t)job->classes,
                          job->gradients ? element_at(job->gradients, top) : NULL};
    if (job->gradients && room) part.out = room;
    job->kernel(&part);
    if (job->gradients) narrow_part(job->result, first, rows * job->classes, room);
}

static tn_status share_out_rows(const op_call *call, entropy_job *job) {
    if (!job->labels->count) return TN_OK;
    const tn_dtype wide = computing_dtype(call->dtype);
    job->kernel = *(void (*const *)(const labelled_rows *))kernel_slot(call->op, wide);
    job->task_rows = divide_up(TASK_LOGITS, job->classes);
    const int64_t tasks = divide_up(job->labels->count, job->task_rows);
    const int workers =
        (int)least(tasks, pool_workers((double)job->logits->count * call->op->cost));
    if (wide != call->dtype &&
        open_rooms(call, workers, 1, job->task_rows * job->classes, &job->wide))
        return call->thread->error;
    pool_run(workers, tasks, entropy_task, job);
    memory_free(call->thread, job->wide.data);
    return TN_OK;
}

static tn_status run_row_entropy(const op_call *call, tn_tensor *result) {
    tn_tensor *const *in = call->inputs;
    entropy_job job = {.result = result, .classes = in[0]->shape.dims[in[0]->shape.rank - 1]};
    job.labels = checked_indices(call, in[1], job.classes, "label");
    if (job.labels) job.logits = contiguous_as(call->thread, in[0], call->dtype, call->name);
    if (job.logits && call->count == 3)
        job.gradients =
            contiguous_as(call->thread, in[2], computing_dtype(call->dtype), call->name);
    const bool ready = call->count == 3 ? job.gradients : job.logits;
    const tn_status status = ready ? share_out_rows(call, &job) : call->thread->error;
    tensor_drop(call->thread, job.labels);
    tensor_drop(call->thread, job.logits);
    tensor_drop(call->thread, job.gradients);
    return status;
}

const op_form row_entropy_form = {.infer = infer_row_entropy, .run = run_row_entropy};

tn_tensor *row_entropy_backward(tn_tensor *logits, tn_tensor *labels, tn_tensor *gradient) {
    return DISPATCH(OP_row_entropy_backward, NULL, logits, labels, gradient);
}

tn_tensor *tn_cross_entropy(tn_tensor *logits, tn_tensor *labels) {
    if (check_dense("cross_entropy", logits) ||
        check_dtype("cross_entropy", "logits", logits->dtype, DTYPES_FLOAT))
        return NULL;
    composite c;
    composite_begin(&c, "cross_entropy");
    tn_tensor *losses = DISPATCH(OP_row_entropy, NULL, logits, labels);
    return composite_end(&c, cast_if_needed(tn_mean(losses, TN_ALL_AXES, 0), logits->dtype));
}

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
