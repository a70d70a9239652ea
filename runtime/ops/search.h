/* Internal primitives of the search family. A position counts elements in row-major order. */
#ifndef RUNTIME_OPS_SEARCH_H
#define RUNTIME_OPS_SEARCH_H

#include "runtime/base/dims.h"

/* The i64 positions, in a tensor of `shape`, that indices along a resolved axis stand for. The
 * indices are not checked. */
tn_tensor *flat_positions(tn_tensor *indices, const tn_shape *shape, int axis);

/* A copy of `x` with `values` at contiguous i64 `positions` of the same shape, which are not
 * checked. Those in one of `parts` equal runs never equal those in another. */
tn_tensor *put_flat(tn_tensor *x, tn_tensor *positions, tn_tensor *values, int64_t parts);

/* The vector of positions at which a bool tensor is true. */
tn_tensor *true_positions(tn_tensor *mask);

#endif
