/* Reductions over any axes. TN_NO_AXES reduces nothing, and a repeated axis is an error. The only
 * flag is TN_KEEP_DIMS. */
#ifndef TENON_REDUCE_H
#define TENON_REDUCE_H

#include "dims.h"
#include "dtype.h"

TN_BEGIN_API

/* For numbers. The error stays under 16 eps times the sum of magnitudes, at any length. */
tn_tensor *tn_sum(tn_tensor *x, tn_axes axes, unsigned flags);

/* For numbers, as accurate as tn_sum. An integer mean is the exact mean, truncated. The mean of
 * nothing is NaN, or 0 for integers. */
tn_tensor *tn_mean(tn_tensor *x, tn_axes axes, unsigned flags);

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
