/* Norms of vectors and of matrices. */
#include <math.h>

#include "runtime/core/dispatch.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/linalg.h"

/* These keep the reduced axes. Complex parts count as so many more reals, since |x| has no second
 * derivative at 0 and the norm does. */
static tn_tensor *euclidean_norm(tn_tensor *x, axis_set axes) {
    if (dtype_in(x->dtype, DTYPES_COMPLEX))
        x = tn_concat((tn_tensor *[]){tn_real(x), tn_imag(x)}, 2, __builtin_ctz(axes));
    return DISPATCH(OP_norms_along, &axes, x);
}

static tn_tensor *extreme(tn_tensor *x, tn_axes axes, double order, unsigned flags) {
    return (order > 0 ? tn_max : tn_min)(x, axes, flags);
}

/* Over the term that dominates, no power overflows, and none that matters underflows. The root of a
 * low order may outgrow f32 although the norm fits. */
static tn_tensor *power_norm(tn_tensor *sizes, tn_axes axes, double order) {
    if (fabs(order) < 1) sizes = cast_if_needed(sizes, TN_F64);
    tn_tensor *dominant = extreme(tn_stop_gradient(sizes), axes, order, TN_KEEP_DIMS);
    tn_tensor *is_ordinary =
        tn_logical_and(tn_greater(dominant, tn_num(0)), tn_is_finite(dominant));
    tn_tensor *scale = tn_where(is_ordinary, dominant, tn_num(1));
    tn_tensor *sum = tn_sum(tn_pow(tn_divide(sizes, scale), tn_num(order)), axes, TN_KEEP_DIMS);
    return tn_where(is_ordinary, tn_multiply(tn_pow(sum, tn_num(1 / order)), scale), dominant);
}

static tn_tensor *vector_norm(tn_tensor *x, axis_set set, double order) {
    const tn_axes axes = axes_of_set(set);
    if (order == 0) return tn_count_non_zero(x, axes, TN_KEEP_DIMS);
    if (order == 2 && set) return euclidean_norm(x, set);
    tn_tensor *sizes = tn_abs(x);
    if (order == 1 || (!x->count && order > 0)) return tn_sum(sizes, axes, TN_KEEP_DIMS);
    if (isinf(order)) return extreme(sizes, axes, order, TN_KEEP_DIMS);
    return power_norm(widened(sizes), axes, order);
}

tn_tensor *tn_norm(tn_tensor *x, tn_axes axes, double order, unsigned flags) {
    const char *name = "norm";
    STANDARD_FLOAT_MODE;
    axis_set set;
    if (check_dense(name, x) || check_dtype(name, "operands", x->dtype, DTYPES_INEXACT) ||
        check_flags(name, flags, TN_KEEP_DIMS) || resolve_axes(name, &axes, x->shape.rank, &set))
        return NULL;
    if (isnan(order)) return REFUSE(name, TN_ERROR_ARGUMENT, "the order is NaN");
    composite c;
    composite_begin(&c, name);
    tn_tensor *norm = vector_norm(x, set, order);
    if (!(flags & TN_KEEP_DIMS)) norm = tn_squeeze(norm, axes_of_set(set));
    return composite_end(&c, cast_if_needed(norm, part_dtype(x->dtype)));
}

/* Reduces one value for each row, column or singular value to one for each matrix. */
static tn_tensor *norm_of_last_axis(tn_tensor *values, double order, unsigned flags) {
    tn_tensor *norm = tn_norm(values, TN_AXES(-1), order, flags);
    return flags & TN_KEEP_DIMS ? tn_expand_dims(norm, -1) : norm;
}

tn_tensor *tn_matrix_norm(tn_tensor *x, double order, unsigned flags) {
    const char *name = "matrix_norm";
    STANDARD_FLOAT_MODE;
    if (check_linalg_operand(name, x) || check_flags(name, flags, TN_KEEP_DIMS)) return NULL;
    const double kind = fabs(order);
    if (kind != 1 && kind != 2 && !isinf(kind))
        return REFUSE(name, TN_ERROR_ARGUMENT,
                      "the order is %g, not 1, 2, INFINITY or minus one of those; the Frobenius "
                      "norm is tn_norm over two axes",
                      order);
    composite c;
    composite_begin(&c, name);
    tn_tensor *values =
        kind == 2 ? tn_svd(x, NULL, NULL) : tn_sum(tn_abs(x), TN_AXES(kind == 1 ? -2 : -1), 0);
    return composite_end(&c, norm_of_last_axis(values, copysign(INFINITY, order), flags));
}

tn_tensor *tn_nuclear_norm(tn_tensor *x, unsigned flags) {
    composite c;
    composite_begin(&c, "nuclear_norm");
    return composite_end(&c, norm_of_last_axis(tn_svd(x, NULL, NULL), 1, flags));
}
