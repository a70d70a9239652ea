/* The larger and the smaller of two vectors, by what a NaN does to them. */
#ifndef KERNELS_REDUCE_EXTREME_H
#define KERNELS_REDUCE_EXTREME_H

#include "kernels/simd/vector.h"

/* `greater` passes on a NaN in its second operand; all bits set are a NaN too. */
INLINE vec max_or_nan(vec a, vec b) { return (vec)((mask)greater(b, a) | is_nan(b)); }
INLINE vec min_or_nan(vec a, vec b) { return (vec)((mask)lesser(b, a) | is_nan(b)); }

/* For the peak of a softmax, which may be wrong beside a NaN: that one's term spoils the sum. */
INLINE vec max_or_any(vec a, vec b) { return greater(a, b); }

#endif
