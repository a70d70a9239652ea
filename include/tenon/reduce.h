/* Reductions over any axes. TN_NO_AXES reduces nothing, and a repeated axis is an error. The only
 * flag is TN_KEEP_DIMS. */
#ifndef TENON_REDUCE_H
#define TENON_REDUCE_H

#include "dims.h"
#include "dtype.h"

TN_BEGIN_API

/* For numbers. The error stays under 16 eps times the sum of magnitudes, at any length. A
 * partial sum beyond the range of the dtype does no harm. */
tn_tensor *tn_sum(tn_tensor *x, tn_axes axes, unsigned flags);

/* For numbers, as accurate as tn_sum. An integer mean is the exact mean, truncated. The mean of
 * nothing is NaN, or 0 for integers. */
tn_tensor *tn_mean(tn_tensor *x, tn_axes axes, unsigned flags);

/* For numbers. Floats multiply in f64, and no partial product overflows or underflows. The gradient
 * never divides, so it is exact at zeros. */
tn_tensor *tn_prod(tn_tensor *x, tn_axes axes, unsigned flags);

/* For floats: the sum of squared deviations from the mean, over max(n - correction, 0). A
 * correction of 0 gives the variance of a population, and 1 that of a sample; it must be finite and
 * not negative. A large mean costs no accuracy, and only the result need fit the dtype. */
tn_tensor *tn_variance(tn_tensor *x, tn_axes axes, double correction, unsigned flags);

/* log(sum(exp(x))) for floats, without overflow, and accurate where one term dominates. Over
 * nothing it is -inf. Where every element is -inf, the gradient is 0. */
tn_tensor *tn_log_sum_exp(tn_tensor *x, tn_axes axes, unsigned flags);

/* For bools. Over nothing they give true and false. */
tn_tensor *tn_all(tn_tensor *x, tn_axes axes, unsigned flags);
tn_tensor *tn_any(tn_tensor *x, tn_axes axes, unsigned flags);

/* An i64 count, for numbers and bools. -0 is zero, and NaN is not. */
tn_tensor *tn_count_non_zero(tn_tensor *x, tn_axes axes, unsigned flags);

/* The share of all elements that are zero, as an f32 scalar, for numbers. NaN if there are none. */
tn_tensor *tn_zeros_fraction(tn_tensor *x);

/* For real and quantized dtypes. NaN wins, and ties share the gradient evenly. Over nothing they
 * give -inf and +inf, or the dtype's extreme values. */
tn_tensor *tn_max(tn_tensor *x, tn_axes axes, unsigned flags);
tn_tensor *tn_min(tn_tensor *x, tn_axes axes, unsigned flags);

/* The index along `axis` of the first NaN, or else of the first extreme, for real and quantized
 * dtypes. `dtype` is TN_I32 or TN_I64. An empty axis is an error, as is one too long for `dtype`.
 */
tn_tensor *tn_argmax(tn_tensor *x, int axis, tn_dtype dtype);
tn_tensor *tn_argmin(tn_tensor *x, int axis, tn_dtype dtype);

TN_END_API

#endif
