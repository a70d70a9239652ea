#include "runtime/ops/reduce.h"

#include <inttypes.h>

#include "runtime/dispatch.h"
#include "runtime/reduction.h"

static tn_status infer_reduction(const op_call *call, op_result *result) {
    const reduce_attributes *over = call->attributes;
    const tn_shape *shape = &call->inputs[0]->shape;
    axis_set axes = 0;
    tn_status status = check_flags(call->name, over->flags, TN_KEEP_DIMS);
    if (!status) status = resolve_axes(call->name, &over->axes, shape->rank, &axes);
    result->shape = reduced_shape(shape, axes, over->flags & TN_KEEP_DIMS);
    return status;
}

static tn_status run_reducer(const op_call *call, const tn_axes *axes, tn_dtype dtype, void *out,
                             staging finished) {
    reduction job = {.reducer =
                         *(const reducer *const *)kernel_slot(call->op, computing_dtype(dtype)),
                     .x = call->inputs[0],
                     .by_parts = dtype != call->dtype,
                     .out = out,
                     .result = finished,
                     .cost = call->op->cost};
    resolve_axes(call->name, axes, job.x->shape.rank, &job.axes);
    return reduce(call->thread, &job, call->name);
}

static tn_status run_reduction(const op_call *call, tn_tensor *result) {
    const reduce_attributes *over = call->attributes;
    return run_reducer(call, &over->axes, call->dtype, result->data, staging_out(result->dtype));
}

/* A linear reduction of complex numbers is that of their parts. */
static tn_status run_linear_reduction(const op_call *call, tn_tensor *result) {
    const reduce_attributes *over = call->attributes;
    const tn_dtype part = part_dtype(call->dtype);
    return run_reducer(call, &over->axes, part, result->data, staging_out(part));
}

typedef struct {
    int axis;
    tn_dtype dtype;
} arg_attributes;

static tn_status infer_arg_reduction(const op_call *call, op_result *result) {
    const arg_attributes *arg = call->attributes;
    const tn_shape *shape = &call->inputs[0]->shape;
    if (check_dtype(call->name, "the result", arg->dtype, DTYPES_INDEX)) return TN_ERROR_DTYPE;
    const int axis = resolve_axis(call->name, arg->axis, shape->rank);
    if (axis < 0) return TN_ERROR_SHAPE;
    if (shape->dims[axis] == 0)
        return fail(call->name, TN_ERROR_SHAPE, "axis %d of %s is empty", axis, SHAPE_TEXT(*shape));
    if (arg->dtype == TN_I32 && shape->dims[axis] - 1 > INT32_MAX)
        return fail(call->name, TN_ERROR_RANGE, "i32 cannot index an axis of size %" PRId64,
                    shape->dims[axis]);
    result->dtype = arg->dtype;
    result->shape = reduced_shape(shape, (axis_set)1 << axis, false);
    return TN_OK;
}

static tn_status run_arg_reduction(const op_call *call, tn_tensor *result) {
    const arg_attributes *arg = call->attributes;
    const staging from_i64 = {arg->dtype, sizeof(int64_t),
                              arg->dtype == TN_I64 ? NULL : cast_slots[TN_I64].to[arg->dtype]};
    return run_reducer(call, &TN_AXES(arg->axis), call->dtype, result->data, from_i64);
}

const op_form reduction_form = {infer_reduction, run_reduction, sizeof(reduce_attributes)};
const op_form linear_reduction_form = {infer_reduction, run_linear_reduction,
                                       sizeof(reduce_attributes)};
const op_form arg_reduction_form = {infer_arg_reduction, run_arg_reduction, sizeof(arg_attributes)};

static tn_tensor *reduce_over(op_id id, tn_tensor *x, tn_axes axes, unsigned flags) {
    const reduce_attributes over = {axes, flags};
    return DISPATCH(id, &over, x);
}

tn_tensor *tn_sum(tn_tensor *x, tn_axes axes, unsigned flags) {
    return reduce_over(OP_sum, x, axes, flags);
}
tn_tensor *tn_mean(tn_tensor *x, tn_axes axes, unsigned flags) {
    return reduce_over(OP_mean, x, axes, flags);
}
tn_tensor *tn_max(tn_tensor *x, tn_axes axes, unsigned flags) {
    return reduce_over(OP_max, x, axes, flags);
}
tn_tensor *tn_min(tn_tensor *x, tn_axes axes, unsigned flags) {
    return reduce_over(OP_min, x, axes, flags);
}

tn_tensor *tn_argmax(tn_tensor *x, int axis, tn_dtype dtype) {
    return DISPATCH(OP_argmax, (&(arg_attributes){axis, dtype}), x);
}
tn_tensor *tn_argmin(tn_tensor *x, int axis, tn_dtype dtype) {
    return DISPATCH(OP_argmin, (&(arg_attributes){axis, dtype}), x);
}
