#include <inttypes.h>
#include <math.h>

#include "runtime/base/element.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/scanning.h"
#include "runtime/ops/scan.h"

static tn_tensor *in_dtype(tn_tensor *x, tn_dtype dtype) {
    return x && x->dtype != dtype ? tn_cast(x, dtype) : x;
}

tn_tensor *tn_standard_deviation(tn_tensor *x, tn_axes axes, double correction, unsigned flags) {
    const char *name = "standard_deviation";
    if (check_dense(name, x) || check_dtype(name, "operands", x->dtype, DTYPES_FLOAT)) return NULL;
    composite c;
    composite_begin(&c, name);
    /* An f16 would overflow from a deviation of 256 on. */
    tn_tensor *variance =
        tn_variance(in_dtype(x, computing_dtype(x->dtype)), axes, correction, flags);
    tn_tensor *root = tn_where(tn_equal(variance, tn_num(0)), tn_num(0), tn_sqrt(variance));
    return composite_end(&c, in_dtype(root, x->dtype));
}

/* Weighing each end cannot overflow, as their difference could, but may round past them. */
static tn_tensor *interpolate(tn_tensor *low, tn_tensor *high, double share) {
    tn_tensor *mix = tn_add(tn_multiply(low, tn_num(1 - share)), tn_multiply(high, tn_num(share)));
    return tn_clip_by_value(mix, low, high);
}

static tn_tensor *wide_slice(tn_tensor *x, int axis, int64_t place) {
    return tn_cast(tn_slice(x, axis, place, place + 1, 1), TN_F64);
}

static tn_tensor *quantile(const char *name, tn_tensor *x, int axis, double fraction,
                           unsigned flags) {
    STANDARD_FLOAT_MODE;
    if (check_dense(name, x) || check_dtype(name, "operands", x->dtype, DTYPES_FLOAT) ||
        check_flags(name, flags, TN_KEEP_DIMS))
        return NULL;
    axis = resolve_axis(name, axis, x->shape.rank);
    if (axis < 0) return NULL;
    const int64_t last = x->shape.dims[axis] - 1;
    if (last < 0)
        return REFUSE(name, TN_ERROR_SHAPE, "axis %d of %s is empty", axis, SHAPE_TEXT(x->shape));
    if (!(fraction >= 0 && fraction <= 1))
        return REFUSE(name, TN_ERROR_RANGE, "the fraction %g is not in [0, 1]", fraction);
    const double place = fraction * (double)last;
    const int64_t below = (int64_t)floor(place);
    composite c;
    composite_begin(&c, name);
    tn_tensor *sorted = tn_sort(x, axis, 0);
    if (!sorted) return composite_end(&c, NULL);
    tn_tensor *value = wide_slice(sorted, axis, below);
    if (place > (double)below)
        value = interpolate(value, wide_slice(sorted, axis, below + 1), place - (double)below);
    tn_tensor *top = wide_slice(sorted, axis, last); /* where a NaN would be */
    value = in_dtype(tn_where(tn_is_nan(top), top, value), x->dtype);
    return composite_end(&c, flags ? value : tn_squeeze(value, TN_AXES(axis)));
}

tn_tensor *tn_quantile(tn_tensor *x, int axis, double fraction, unsigned flags) {
    return quantile("quantile", x, axis, fraction, flags);
}

tn_tensor *tn_median(tn_tensor *x, int axis, unsigned flags) {
    return quantile("median", x, axis, 0.5, flags);
}

/* The extreme that any real element equals or passes. */
static long double identity_of(tn_dtype dtype, bool largest) {
    if (dtype_in(dtype, DTYPES_FLOAT)) return largest ? -INFINITY : INFINITY;
    const bool is_signed = dtype_in(dtype, DTYPES_SIGNED);
    const long double end = ldexpl(1, 8 * (int)dtype_size(dtype) - is_signed);
    return !largest ? end - 1 : is_signed ? -end : 0;
}

static tn_status run_running_extreme(const op_call *call, tn_tensor *result) {
    if (result->count == 0) return TN_OK;
    const scan_attributes *along = call->attributes;
    const bool largest = call->op == &op_table[OP_cummax];
    const tn_dtype computing = computing_dtype(call->dtype);
    any_element leading;
    element_from_number(call->name, call->dtype, identity_of(call->dtype, largest), &leading);
    const scanning job = {.scanner = *(const scanner *const *)kernel_slot(call->op, computing),
                          .totals =
                              largest ? reduce_slots[computing].max : reduce_slots[computing].min,
                          .operands = {result, call->inputs[0]},
                          .axis = resolve_axis(call->name, along->axis, result->shape.rank),
                          .reverse = along->flags & TN_REVERSE,
                          .leading = along->flags & TN_EXCLUSIVE ? &leading : NULL,
                          .cost = call->op->cost};
    return scan(call->thread, &job, call->name);
}

extern const op_form cumsum_form;

static tn_status infer_running_extreme(const op_call *call, op_result *result) {
    return cumsum_form.infer(call, result);
}

const op_form running_extreme_form = {.infer = infer_running_extreme,
                                      .run = run_running_extreme,
                                      .attribute_bytes = sizeof(scan_attributes)};

tn_tensor *tn_cummax(tn_tensor *x, int axis, unsigned flags) {
    return DISPATCH(OP_cummax, (&(scan_attributes){axis, flags}), x);
}

tn_tensor *tn_cummin(tn_tensor *x, int axis, unsigned flags) {
    return DISPATCH(OP_cummin, (&(scan_attributes){axis, flags}), x);
}

tn_tensor *tn_diff(tn_tensor *x, int axis, int64_t order) {
    const char *name = "diff";
    if (check_dense(name, x) || check_dtype(name, "operands", x->dtype, DTYPES_PLAIN)) return NULL;
    axis = resolve_axis(name, axis, x->shape.rank);
    if (axis < 0) return NULL;
    if (order < 0) return REFUSE(name, TN_ERROR_ARGUMENT, "the order is %" PRId64, order);
    composite c;
    composite_begin(&c, name);
    if (order == 0 || order >= x->shape.dims[axis] || x->count == 0)
        return composite_end(&c, tn_copy(tn_slice(x, axis, order, INT64_MAX, 1)));
    tn_tensor *result = x;
    for (int64_t i = 0; i < order && result; i++) {
        tn_tensor *temporaries[] = {tn_slice(result, axis, 1, INT64_MAX, 1),
                                    tn_slice(result, axis, 0, -1, 1), i ? result : NULL};
        result = (x->dtype == TN_BOOL ? tn_not_equal : tn_subtract)(temporaries[0], temporaries[1]);
        for (int j = 0; j < 3; j++) tn_release(temporaries[j]);
    }
    return composite_end(&c, result);
}
