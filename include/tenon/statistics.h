/* Spread, quantiles, running extremes and differences. */
#ifndef TENON_STATISTICS_H
#define TENON_STATISTICS_H

#include "dims.h"

TN_BEGIN_API

/* The square root of tn_variance, with its arguments. The gradient is 0 where the result is. */
tn_tensor *tn_standard_deviation(tn_tensor *x, tn_axes axes, double correction, unsigned flags);

/* The value at place `fraction` (n - 1) among the n sorted floats along `axis`, interpolated
 * linearly. `fraction` is in [0, 1], and the axis is not empty. NaN wins. The only flag is
 * TN_KEEP_DIMS. The median is the quantile 0.5. */
tn_tensor *tn_quantile(tn_tensor *x, int axis, double fraction, unsigned flags);
tn_tensor *tn_median(tn_tensor *x, int axis, unsigned flags);

/* The running tn_max and tn_min of reals, with the flags of tn_cumsum. An exclusive one starts
 * with -inf or +inf, or the dtype's extreme value. In a tie, the later element in the order of
 * travel gets the gradient. */
tn_tensor *tn_cummax(tn_tensor *x, int axis, unsigned flags);
tn_tensor *tn_cummin(tn_tensor *x, int axis, unsigned flags);

/* x[i + 1] - x[i] along `axis`, taken `order` times, 0 or more. Each time the axis loses an
 * element, unless it is empty. For bools it is whether they differ. */
tn_tensor *tn_diff(tn_tensor *x, int axis, int64_t order);

TN_END_API

#endif
