/* Softmax sees its operand as (outer, length, inner). A task takes whole lines. */
#include "runtime/ops/activation.h"
#include "runtime/pool.h"
#include "runtime/widening.h"

enum { TASK_ELEMENTS = 1 << 13, TASK_COLUMNS = 64 };

typedef struct {
    const op_call *call;
    tn_tensor *result;
    int64_t outer, length, inner;
    int64_t outer_step, strips; /* a task has that many matrices, and one strip of their columns */
} softmax_job;

static tn_status infer_softmax(const op_call *call, op_result *result) {
    result->shape = call->inputs[0]->shape;
    const int axis = resolve_axis(call->name, *(const int *)call->attributes, result->shape.rank);
    return axis < 0 ? TN_ERROR_SHAPE : TN_OK;
}

static void softmax_task(void *context, int64_t task, int worker) {
    (void)worker;
    const softmax_job *job = context;
    const op_call *call = job->call;
    const int64_t first = task / job->strips * job->outer_step;
    const int64_t left = task % job->strips * TASK_COLUMNS;
    const int64_t offset = first * job->length * job->inner + left;
    softmax_kernel *kernel = *(softmax_kernel *const *)kernel_slot(call->op, call->dtype);
    kernel(&(softmax_block){.out = element_at(job->result, offset),
                            .x = element_at(call->inputs[0], offset),
                            .y = call->count > 1 ? element_at(call->inputs[1], offset) : NULL,
                            .count = (size_t)least(job->outer_step, job->outer - first),
                            .length = (size_t)job->length,
                            .columns = (size_t)least(TASK_COLUMNS, job->inner - left),
                            .stride = (size_t)job->inner,
                            .scale = 1});
}

static tn_status share_out_lines(const op_call *call, tn_tensor *result) {
    const tn_shape *shape = &result->shape;
    const int axis = resolve_axis(call->name, *(const int *)call->attributes, shape->rank);
    softmax_job job = {.call = call,
                       .result = result,
                       .outer = dims_product(shape, 0, axis),
                       .length = shape->dims[axis],
                       .inner = dims_product(shape, axis + 1, shape->rank)};
    job.outer_step = divide_up(TASK_ELEMENTS, job.length * job.inner);
    job.strips = divide_up(job.inner, TASK_COLUMNS);
    pool_run(pool_workers((double)result->count * call->op->cost),
             divide_up(job.outer, job.outer_step) * job.strips, softmax_task, &job);
    return TN_OK;
}

static tn_status run_softmax(const op_call *call, tn_tensor *result) {
    return run_widened(call, result, CONTIGUOUS_INPUTS, share_out_lines);
}

const op_form softmax_form = {infer_softmax, run_softmax, sizeof(int)};

tn_tensor *tn_softmax(tn_tensor *x, int axis) { return DISPATCH(OP_softmax, &axis, x); }
tn_tensor *tn_log_softmax(tn_tensor *x, int axis) { return DISPATCH(OP_log_softmax, &axis, x); }

tn_tensor *softmax_backward(tn_tensor *gradient, tn_tensor *y, int axis) {
    return DISPATCH(OP_softmax_backward, &axis, gradient, y);
}
tn_tensor *log_softmax_backward(tn_tensor *gradient, tn_tensor *y, int axis) {
    return DISPATCH(OP_log_softmax_backward, &axis, gradient, y);
}
