/* Reductions of the rows of `data` that share an id. Row s of the result belongs to id s. Ids and
 * indices are i32 or i64, and one that breaks its rule is TN_ERROR_RANGE.
 *
 * Sums and means do not drift, and products are taken in f64.
 * A mean or a real product that fits its dtype never overflows on the way. A sum may, if the sum of
 * magnitudes does not fit. An integer mean is the exact mean truncated, and NaN wins a min or max.
 * Tied extremes share the gradient evenly, and that of a product is exact at zeros. */
#ifndef TENON_SEGMENT_H
#define TENON_SEGMENT_H

#include "base.h"
#include "dims.h"

TN_BEGIN_API

/* `ids` is a vector with an entry for each row, sorted and not negative. The result has the last id
 * plus one rows. An empty segment is 0, or 1 for a product. min and max take real dtypes, and the
 * others any number. */
tn_tensor *tn_segment_sum(tn_tensor *data, tn_tensor *ids);
tn_tensor *tn_segment_mean(tn_tensor *data, tn_tensor *ids);
tn_tensor *tn_segment_prod(tn_tensor *data, tn_tensor *ids);
tn_tensor *tn_segment_min(tn_tensor *data, tn_tensor *ids);
tn_tensor *tn_segment_max(tn_tensor *data, tn_tensor *ids);

/* The shape of `data` starts with that of `ids`, and in the result those axes become one of size
 * `count`. Ids are below `count`, in any order, and a negative one drops its row. An empty segment
 * is 0, but 1 for a product, the highest finite value for min and the lowest for max. sqrt_n is the
 * sum over the square root of the number of rows, for floating-point and complex dtypes. */
tn_tensor *tn_unsorted_segment_sum(tn_tensor *data, tn_tensor *ids, int64_t count);
tn_tensor *tn_unsorted_segment_mean(tn_tensor *data, tn_tensor *ids, int64_t count);
tn_tensor *tn_unsorted_segment_sqrt_n(tn_tensor *data, tn_tensor *ids, int64_t count);
tn_tensor *tn_unsorted_segment_prod(tn_tensor *data, tn_tensor *ids, int64_t count);
tn_tensor *tn_unsorted_segment_min(tn_tensor *data, tn_tensor *ids, int64_t count);
tn_tensor *tn_unsorted_segment_max(tn_tensor *data, tn_tensor *ids, int64_t count);

/* Row indices[i] of `data` goes into segment ids[i], with no gathered copy on the way there or
 * back. Both are vectors of one length; the ids are sorted and in [0, count). A count of TN_UNKNOWN
 * means the last id plus one. An empty segment is 0. The sum takes real dtypes, and the others
 * floating-point ones. */
tn_tensor *tn_sparse_segment_sum(tn_tensor *data, tn_tensor *indices, tn_tensor *ids,
                                 int64_t count);
tn_tensor *tn_sparse_segment_mean(tn_tensor *data, tn_tensor *indices, tn_tensor *ids,
                                  int64_t count);
tn_tensor *tn_sparse_segment_sum_sqrt_n(tn_tensor *data, tn_tensor *indices, tn_tensor *ids,
                                        int64_t count);

TN_END_API

#endif
