/* The least element is the greatest in the reverse order, so one loop finds either. Flipping a
 * float's sign, or all bits of an integer, reverses the order. */
#ifndef KERNELS_REDUCE_ORDER_H
#define KERNELS_REDUCE_ORDER_H

#include "kernels/simd/vector.h"

#define SHARED_LOOP static __attribute__((noinline))

INLINE vec ascending(void) { return (vec){0}; }
INLINE vec descending(void) { return LANE_IS_FLOAT ? -(vec){0} : (vec) ~(uvec){0}; }

/* Takes elements to keys, and keys back to elements. */
INLINE vec in_order(vec x, vec order) { return (vec)((uvec)x ^ (uvec)order); }

/* Where `x` is the extreme `best`. If there is a NaN, `best` is one too. */
INLINE mask is_tied(vec x, vec best) { return (mask)(x == best) | is_nan(x); }

#endif
