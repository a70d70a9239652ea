/* Clipping. With n the L2 norm and c the limit, norm clipping scales decimals by c / max(n, c).
 * Where n <= c the values come back bit for bit and the gradient is the identity. A negative or
 * NaN limit is TN_ERROR_RANGE. An infinite or NaN input makes all that shares its norm NaN; a norm
 * that merely overflows its dtype still clips correctly. */
#ifndef TENON_CLIP_H
#define TENON_CLIP_H

#include "base.h"

TN_BEGIN_API

/* The L2 norm of all elements of `count` tensors of one dtype, as a scalar. */
tn_tensor *tn_global_norm(tn_tensor *const *inputs, size_t count);

/* Scales all `inputs` by one factor, so that their global norm is at most the scalar `clip_norm`.
 * Returns the norm before clipping. `outputs` receives `count` new handles and may be `inputs`;
 * on failure it is set to NULLs, unless it is `inputs`. */
tn_tensor *tn_clip_by_global_norm(tn_tensor *const *inputs, size_t count, tn_tensor *clip_norm,
                                  tn_tensor **outputs);

TN_END_API

#endif
