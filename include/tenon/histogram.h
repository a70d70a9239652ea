/* Counting values into bins, and finding the bins of values. */
#ifndef TENON_HISTOGRAM_H
#define TENON_HISTOGRAM_H

#include "dims.h"
#include "dtype.h"

TN_BEGIN_API

/* A vector of a real dtype, whose element i counts the i's in `x`. `x` is i32 or i64, of any shape;
 * a negative value is TN_ERROR_RANGE. The length is the largest value plus 1, raised to
 * `min_length`, then capped by `max_length` unless that is TN_UNKNOWN. Neither is otherwise
 * negative. Values past the end are dropped. A count too large for an integer dtype wraps. */
tn_tensor *tn_bin_count(tn_tensor *x, tn_dtype dtype, int64_t min_length, int64_t max_length);

/* Likewise, but sums real `weights` of the shape of `x`, in their dtype and without drift. */
tn_tensor *tn_bin_count_weighted(tn_tensor *x, tn_tensor *weights, int64_t min_length,
                                 int64_t max_length);

/* For each element of a real tensor, how many boundaries are <= it, as i32. The comparison is exact
 * in every dtype, and NaN gives `count`, which is below 2^31. Boundaries may repeat; one that is
 * NaN or out of order is TN_ERROR_RANGE. */
tn_tensor *tn_bucketize(tn_tensor *x, const double *boundaries, size_t count);

TN_END_API

#endif
