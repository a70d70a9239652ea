/* The least element is the greatest in the reverse order, so one loop finds either. Flipping a
 * float's sign, or all bits of an integer, reverses the order. */
#ifndef KERNELS_REDUCE_ORDER_H
#define KERNELS_REDUCE_ORDER_H

#include "kernels/loops/fold.h"
#include "kernels/simd/unordered.h"

INLINE vec ascending(void) { return (vec){0}; }
INLINE vec descending(void) { return LANE_IS_FLOAT ? -(vec){0} : (vec) ~(uvec){0}; }

/* Takes elements to keys, and keys back to elements. */
INLINE vec in_order(vec x, vec order) { return (vec)((uvec)x ^ (uvec)order); }

INLINE vec plain_max(vec a, vec b) { return greater(a, b); }
INLINE vec plain_min(vec a, vec b) { return lesser(a, b); }

/* The greatest keys among FOLD_CHAINS vectors, or NaNs with all bits set. Flipping and looking for
 * NaNs stay out of the tree, which halves its cost. */
INLINE vec greatest_of_step(const lane *from, vec order) {
    vec x[FOLD_CHAINS];
    mask nans = {0};
    UNROLLED for (size_t j = 0; j < FOLD_CHAINS; j++) x[j] = load(from + j * LANES);
    UNROLLED for (size_t j = 0; j < FOLD_CHAINS; j += 2) nans |= either_is_nan(x[j], x[j + 1]);
    const vec extreme = ((uvec)order)[0] ? fold_vectors(x, FOLD_CHAINS, plain_min)
                                         : fold_vectors(x, FOLD_CHAINS, plain_max);
    return (vec)((mask)in_order(extreme, order) | nans);
}

/* Where `x` is the extreme `best`. If there is a NaN, `best` is one too. */
INLINE mask is_tied(vec x, vec best) { return (mask)(x == best) | is_nan(x); }

#endif
