#include "runtime/ops/reduce.h"

#include <inttypes.h>
#include <math.h>

#include "runtime/core/dispatch.h"
#include "runtime/engines/overflow.h"
#include "runtime/ops/cast.h"

static tn_status infer_reduction(const op_call *call, op_result *result) {
    const reduce_attributes *over = call->attributes;
    const tn_shape *shape = &call->inputs[0]->shape;
    axis_set axes = 0;
    tn_status status = check_flags(call->name, over->flags, TN_KEEP_DIMS);
    if (!status) status = resolve_axes(call->name, &over->axes, shape->rank, &axes);
    reduce_shape(&result->shape, shape, axes, over->flags & TN_KEEP_DIMS);
    return status;
}

/* `dtype` is the one whose reducer runs. */
static inline reduction describe(const op_call *call, const tn_axes *axes, tn_dtype dtype,
                                 tn_tensor *result) {
    const int64_t rank = call->inputs[0]->shape.rank;
    axis_set resolved =
        axes->count < 0 ? ((axis_set)1 << rank) - 1 : 0; /* inference checked them */
    for (int i = 0; i < axes->count; i++)
        resolved |= (axis_set)1 << (axes->axes[i] < 0 ? axes->axes[i] + rank : axes->axes[i]);
    return (reduction){.reducer =
                           *(const reducer *const *)kernel_slot(call->op, computing_dtype(dtype)),
                       .x = call->inputs[0],
                       .axes = resolved,
                       .out = result->data,
                       .result = staging_out(result->dtype),
                       .cost = call->op->cost};
}

static const tn_axes *axes_of(const op_call *call) {
    return &((const reduce_attributes *)call->attributes)->axes;
}

static reduction describe_plainly(const op_call *call, tn_tensor *result) {
    return describe(call, axes_of(call), call->dtype, result);
}

static tn_status run_reduction(const op_call *call, tn_tensor *result) {
    const reduction job = call->op->form->describe(call, result);
    return reduce(call->thread, &job, call->name);
}

/* `dtype` is the one whose reducer runs. */
static const stack_reducer *stacked_for(const op_call *call, tn_dtype dtype) {
    const stack_reducers *all = &reduce_slots[computing_dtype(dtype)].stacked;
    switch (call->op - op_table) {
    case OP_sum: return &all->sum;
    case OP_mean: return &all->mean;
    case OP_max: return &all->max;
    case OP_min: return &all->min;
    case OP_argmax: return &all->argmax;
    case OP_argmin: return &all->argmin;
    default: return NULL;
    }
}

static tn_status run_on_thin_blocks(const op_call *call, tn_tensor *result) {
    const reduction job = call->op->form->describe(call, result);
    const reduce_options options = {.likes_thin_blocks = true,
                                    .stacked = stacked_for(call, call->dtype)};
    return reduce_with(call->thread, &job, &options, call->name);
}

/* A linear reduction of complex numbers is that of their parts. */
static reduction describe_linear_reduction(const op_call *call, tn_tensor *result) {
    const tn_dtype part = part_dtype(call->dtype);
    if (part == call->dtype) return describe_plainly(call, result);
    reduction job = describe(call, axes_of(call), part, result);
    job.by_parts = true;
    job.result = staging_out(part);
    return job;
}

static tn_status run_linear_reduction(const op_call *call, tn_tensor *result) {
    const reduction job = UNLIKELY(dtype_in(call->dtype, DTYPES_COMPLEX))
                              ? describe_linear_reduction(call, result)
                              : describe(call, axes_of(call), call->dtype, result);
    bool is_finite = false;
    const reduce_options options = {.likes_thin_blocks = true,
                                    .stacked = stacked_for(call, part_dtype(call->dtype)),
                                    .is_finite = &is_finite};
    const tn_status status = reduce_with(call->thread, &job, &options, call->name);
    return status || is_finite ? status : mend_overflow(call->thread, &job, result, call->name);
}

/* all and any are the least and the greatest byte. */
static reduction describe_logical_reduction(const op_call *call, tn_tensor *result) {
    reduction job = describe(call, axes_of(call), TN_U8, result);
    job.result.convert = cast_slots[TN_U8].to[TN_BOOL];
    return job;
}

/* Complex numbers are counted as bools. */
static tn_status run_counting(const op_call *call, tn_tensor *result) {
    if (!dtype_in(call->dtype, DTYPES_COMPLEX)) return run_reduction(call, result);
    const reduction job = describe(call, axes_of(call), TN_BOOL, result);
    const staging as_bools = {call->dtype, sizeof(bool), cast_slots[call->dtype].to[TN_BOOL]};
    return reduce_with(call->thread, &job, &(reduce_options){.input = &as_bools}, call->name);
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
    reduce_shape(&result->shape, shape, (axis_set)1 << axis, false);
    return TN_OK;
}

static reduction describe_arg_reduction(const op_call *call, tn_tensor *result) {
    const arg_attributes *arg = call->attributes;
    reduction job = describe(call, &TN_AXES(arg->axis), call->dtype, result);
    job.result = (staging){arg->dtype, sizeof(int64_t),
                           arg->dtype == TN_I64 ? NULL : cast_slots[TN_I64].to[arg->dtype]};
    return job;
}

static tn_status run_arg_reduction(const op_call *call, tn_tensor *result) {
    const reduction job = describe_arg_reduction(call, result);
    const reduce_options options = {.likes_short_rows =
                                        dtype_size(computing_dtype(call->dtype)) >= 4,
                                    .stacked = stacked_for(call, call->dtype)};
    return reduce_with(call->thread, &job, &options, call->name);
}

const op_form reduction_form = {.infer = infer_reduction,
                                .run = run_reduction,
                                .describe = describe_plainly,
                                .attribute_bytes = sizeof(reduce_attributes)};
const op_form linear_reduction_form = {.infer = infer_reduction,
                                       .run = run_linear_reduction,
                                       .describe = describe_linear_reduction,
                                       .attribute_bytes = sizeof(reduce_attributes)};
const op_form extreme_form = {.infer = infer_reduction,
                              .run = run_on_thin_blocks,
                              .describe = describe_plainly,
                              .attribute_bytes = sizeof(reduce_attributes)};
const op_form logical_reduction_form = {.infer = infer_reduction,
                                        .run = run_on_thin_blocks,
                                        .describe = describe_logical_reduction,
                                        .attribute_bytes = sizeof(reduce_attributes)};
const op_form counting_form = {.infer = infer_reduction,
                               .run = run_counting,
                               .describe = describe_plainly,
                               .attribute_bytes = sizeof(reduce_attributes)};
const op_form arg_reduction_form = {.infer = infer_arg_reduction,
                                    .run = run_arg_reduction,
                                    .describe = describe_arg_reduction,
                                    .attribute_bytes = sizeof(arg_attributes)};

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
tn_tensor *tn_prod(tn_tensor *x, tn_axes axes, unsigned flags) {
    return reduce_over(OP_prod, x, axes, flags);
}
tn_tensor *tn_all(tn_tensor *x, tn_axes axes, unsigned flags) {
    return reduce_over(OP_all, x, axes, flags);
}
tn_tensor *tn_any(tn_tensor *x, tn_axes axes, unsigned flags) {
    return reduce_over(OP_any, x, axes, flags);
}
tn_tensor *tn_log_sum_exp(tn_tensor *x, tn_axes axes, unsigned flags) {
    return reduce_over(OP_log_sum_exp, x, axes, flags);
}
tn_tensor *tn_count_non_zero(tn_tensor *x, tn_axes axes, unsigned flags) {
    return reduce_over(OP_count_non_zero, x, axes, flags);
}

tn_tensor *tn_variance(tn_tensor *x, tn_axes axes, double correction, unsigned flags) {
    STANDARD_FLOAT_MODE;
    if (x && !(isfinite(correction) && correction >= 0))
        return REFUSE("variance", TN_ERROR_ARGUMENT,
                      "the correction is %g, but must be finite and not negative", correction);
    composite c;
    composite_begin(&c, "variance");
    tn_tensor *squares = reduce_over(OP_squared_deviations, x, axes, flags);
    if (!squares) return composite_end(&c, NULL);
    const int64_t length = x->count / most(squares->count, 1);
    tn_tensor *divisor = tn_num(fmax((double)length - correction, 0));
    tn_tensor *variance = tn_divide(squares, divisor);
    /* Narrower dtypes have room for the squares in f64. */
    if (x->dtype == TN_F64 && !check_dense("variance", squares) && may_have_overflowed(squares)) {
        tn_tensor *damped =
            reduce_over(OP_squared_deviations, tn_multiply(x, tn_num(SUM_DAMPING)), axes, flags);
        tn_tensor *restored =
            tn_divide(tn_divide(damped, divisor), tn_num(SUM_DAMPING * SUM_DAMPING));
        variance = tn_where(tn_is_finite(squares), variance, restored);
    }
    return composite_end(&c, cast_if_needed(variance, x->dtype));
}

tn_tensor *tn_zeros_fraction(tn_tensor *x) {
    if (x && check_dtype("zeros_fraction", "operands", x->dtype, DTYPES_NUMBER)) return NULL;
    composite c;
    composite_begin(&c, "zeros_fraction");
    tn_tensor *non_zero = tn_count_non_zero(x, TN_ALL_AXES, 0);
    if (!non_zero) return composite_end(&c, NULL);
    const int64_t zeros = x->count - *(const int64_t *)non_zero->data;
    return composite_end(&c, tn_full(TN_F32, TN_SCALAR, (double)zeros / (double)x->count));
}

tn_tensor *tn_argmax(tn_tensor *x, int axis, tn_dtype dtype) {
    return DISPATCH(OP_argmax, (&(arg_attributes){axis, dtype}), x);
}
tn_tensor *tn_argmin(tn_tensor *x, int axis, tn_dtype dtype) {
    return DISPATCH(OP_argmin, (&(arg_attributes){axis, dtype}), x);
}

tn_tensor *ties_with(tn_tensor *x, tn_tensor *extreme) {
    return DISPATCH(OP_ties_with, NULL, x, extreme);
}
tn_tensor *relative_exp(tn_tensor *x, tn_tensor *greatest) {
    return DISPATCH(OP_relative_exp, NULL, x, greatest);
}
