/* The larger and the smaller of two vectors, where NaN wins. */
#ifndef KERNELS_REDUCE_EXTREME_H
#define KERNELS_REDUCE_EXTREME_H

#include "kernels/simd/vector.h"

/* `greater` passes on a NaN in its second operand; all bits set are a NaN too. */
INLINE vec max_or_nan(vec a, vec b) { return (vec)((mask)greater(b, a) | is_nan(b)); }
INLINE vec min_or_nan(vec a, vec b) { return (vec)((mask)lesser(b, a) | is_nan(b)); }

#endif
