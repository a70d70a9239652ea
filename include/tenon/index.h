/* Reading and adding by index. Indices are i32 or i64, and one outside [0, size) is
 * TN_ERROR_RANGE. */
#ifndef TENON_INDEX_H
#define TENON_INDEX_H

#include "dtype.h"

TN_BEGIN_API

/* Picks slices of `x`, of any dtype, along `axis`. In the result's shape, that axis is replaced by
 * the shape of `indices`. */
tn_tensor *tn_gather(tn_tensor *x, tn_tensor *indices, int axis);

/* tn_gather along axis 0, with a gradient that costs only the rows looked up. A tape's source that
 * reaches the target through such lookups alone gets indexed slices, with one entry for each id.
 * If the target also depends on it in another way, as through a view or a cast, it gets a dense
 * gradient. tn_clip_by_global_norm and the optimizers take either. */
tn_tensor *tn_embedding(tn_tensor *table, tn_tensor *ids);

/* A copy of the number tensor `x` with `updates` added at `indices` along `axis`. `updates` has the
 * shape that tn_gather would give. Repeated indices add up, without drift. */
tn_tensor *tn_scatter_add(tn_tensor *x, tn_tensor *indices, tn_tensor *updates, int axis);

/* Adds a last axis of size `depth` that holds 1 at each index and 0 elsewhere, in any dtype that is
 * not quantized. Here an index outside [0, depth) is no error: it gives a row of zeros. */
tn_tensor *tn_one_hot(tn_tensor *indices, int64_t depth, tn_dtype dtype);

TN_END_API

#endif
