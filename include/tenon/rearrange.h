/* Windows, shifts, repeats and triangles. They take any dtype and pass gradients back, and a result
 * has storage of its own, unless stated otherwise. */
#ifndef TENON_REARRANGE_H
#define TENON_REARRANGE_H

#include "dims.h"
#include "error.h"

TN_BEGIN_API

/* A view of the windows of `size` elements that start `step` apart along `axis`. That axis counts
 * the windows that fit, and a new last axis runs along each. `size` is from 0 to the size of the
 * axis, and `step` at least 1. */
tn_tensor *tn_unfold(tn_tensor *x, int axis, int64_t size, int64_t step);

/* Overlap-add, for numbers: puts each window back where tn_unfold takes it from, and sums without
 * drift where they overlap. `axis` is that of the result, which ends with the last window. */
tn_tensor *tn_fold(tn_tensor *windows, int axis, int64_t step);

/* Moves element i along `axis` to place i + shift, wrapping around. */
tn_tensor *tn_roll(tn_tensor *x, int axis, int64_t shift);

/* `x` with `update` in place of its slices from `start` on along `axis`. The other dimensions of
 * the two are equal. TN_ERROR_RANGE if `start` is negative, or the update would pass the end. */
tn_tensor *tn_slice_update(tn_tensor *x, int axis, int64_t start, tn_tensor *update);

/* Repeats each slice along `axis` in place: a b becomes a a b b. `counts` is an i32 or i64 scalar,
 * such as tn_int(2), or a vector with a count for each slice. A negative one is TN_ERROR_RANGE. */
tn_tensor *tn_repeat(tn_tensor *x, tn_tensor *counts, int axis);

/* Keeps what lies on and below, or on and above, a diagonal of the last two axes, and zeroes the
 * rest. `offset` counts diagonals upward from the main one. Not for quantized dtypes. */
tn_tensor *tn_tril(tn_tensor *x, int64_t offset);
tn_tensor *tn_triu(tn_tensor *x, int64_t offset);

/* A view in which axis `from` has become axis `to`, and the others keep their order. */
tn_tensor *tn_move_axis(tn_tensor *x, int from, int to);

/* The next three fill `count` outputs, with NULLs on failure. */

/* The inverse of tn_stack. `count` is the size of `axis`, at least 1. */
tn_status tn_unstack(tn_tensor *x, int axis, size_t count, tn_tensor **outputs);

/* Views of the inputs in the shape that they all broadcast to. `outputs` is not `inputs`. */
tn_status tn_broadcast_together(tn_tensor *const *inputs, size_t count, tn_tensor **outputs);

/* Views of `count` vectors as coordinates of a grid: vector i runs along axis i, as with NumPy's
 * indexing="ij". `outputs` is not `vectors`. */
tn_status tn_mesh_grid(tn_tensor *const *vectors, size_t count, tn_tensor **outputs);

TN_END_API

#endif
