/* Clipping. With n the L2 norm and c the limit, norm clipping scales floats by c / max(n, c).
 * Where n <= c the values come back bit for bit and the gradient is the identity. The limit is a
 * scalar of the values' dtype; a negative or NaN one is TN_ERROR_RANGE. An infinite or NaN input
 * makes all that shares its norm NaN; a norm that merely overflows its dtype still clips correctly.
 */
#ifndef TENON_CLIP_H
#define TENON_CLIP_H

#include "dims.h"

TN_BEGIN_API

/* maximum(minimum(x, max), min) for reals, with broadcasting. NaN stays NaN. On a bound, the
 * gradient goes to x. */
tn_tensor *tn_clip_by_value(tn_tensor *x, tn_tensor *min, tn_tensor *max);

/* Clips by the norms along `axes`: each position on the other axes has its own. */
tn_tensor *tn_clip_by_norm(tn_tensor *x, tn_tensor *clip_norm, tn_axes axes);

/* Clips with n the norm of all elements divided by their number. */
tn_tensor *tn_clip_by_average_norm(tn_tensor *x, tn_tensor *clip_norm);

/* The L2 norm of all elements of `count` tensors of one dtype, as a scalar. A sparse tensor or
 * indexed slices count as their dense equivalent. */
tn_tensor *tn_global_norm(tn_tensor *const *inputs, size_t count);

/* Scales all `inputs` by one factor, so that their global norm is at most `clip_norm`. Each keeps
 * its layout, with repeats merged. Returns the norm before clipping. `outputs` receives `count` new
 * handles and may be `inputs`; on failure it is set to NULLs, unless it is `inputs`. */
tn_tensor *tn_clip_by_global_norm(tn_tensor *const *inputs, size_t count, tn_tensor *clip_norm,
                                  tn_tensor **outputs);

/* The same with n given as a scalar, of which it returns a copy. A negative one is TN_ERROR_RANGE,
 * and an infinite or NaN one makes every output NaN. */
tn_tensor *tn_clip_by_given_norm(tn_tensor *const *inputs, size_t count, tn_tensor *clip_norm,
                                 tn_tensor *global_norm, tn_tensor **outputs);

TN_END_API

#endif
