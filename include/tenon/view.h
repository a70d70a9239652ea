/* Views: new shapes over the same storage, for every dtype. A write to a view shows in its source,
 * and the other way round. All but tn_stop_gradient pass gradients back. */
#ifndef TENON_VIEW_H
#define TENON_VIEW_H

#include "dims.h"

TN_BEGIN_API

/* One dimension may be TN_UNKNOWN, and is inferred. Copies if `x` is not contiguous. A write to
 * such a copy would miss `x`, and is refused unless an optimizer holds it; tn_copy makes a writable
 * one. */
tn_tensor *tn_reshape(tn_tensor *x, tn_shape shape);

/* Swaps the last two axes. */
tn_tensor *tn_transpose(tn_tensor *x);

/* Axis i of the result is axis order[i] of `x`. TN_ALL_AXES keeps their order. */
tn_tensor *tn_permute(tn_tensor *x, tn_axes order);

/* Repeats `x` by NumPy's broadcasting rules. */
tn_tensor *tn_broadcast_to(tn_tensor *x, tn_shape shape);

/* Python's start:stop:step along one axis: negative bounds count from the end, and bounds are
 * clamped, so INT64_MAX and INT64_MIN reach past either end. `step` is not 0. */
tn_tensor *tn_slice(tn_tensor *x, int axis, int64_t start, int64_t stop, int64_t step);

/* tn_slice along each of the first `count` axes. NULL `steps` are all 1. */
tn_tensor *tn_strided_slice(tn_tensor *x, const int64_t *starts, const int64_t *stops,
                            const int64_t *steps, size_t count);

/* Reverses the given axes. */
tn_tensor *tn_flip(tn_tensor *x, tn_axes axes);

/* Removes the given axes, which must have size 1; TN_ALL_AXES removes all that do. */
tn_tensor *tn_squeeze(tn_tensor *x, tn_axes axes);

/* Inserts an axis of size 1, which becomes axis `axis` of the result. */
tn_tensor *tn_expand_dims(tn_tensor *x, int axis);

/* The same values, as a constant to every tape. */
tn_tensor *tn_stop_gradient(tn_tensor *x);

TN_END_API

#endif
