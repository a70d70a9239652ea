/* The least element is the greatest in the reverse order, so one loop finds either. Flipping a
 * float's sign, or all bits of an integer, reverses the order. */
#ifndef KERNELS_REDUCE_ORDER_H
#define KERNELS_REDUCE_ORDER_H

#include "kernels/reduce/extreme.h"
#include "kernels/reduce/runs.h"
#include "kernels/simd/unordered.h"

INLINE vec ascending(void) { return (vec){0}; }
INLINE vec descending(void) { return LANE_IS_FLOAT ? -(vec){0} : (vec) ~(uvec){0}; }
INLINE bool is_descending(vec order) { return ((uvec)order)[0] != 0; }

/* Takes elements to keys, and keys back to elements. */
INLINE vec in_order(vec x, vec order) { return (vec)((uvec)x ^ (uvec)order); }

INLINE vec plain_max(vec a, vec b) { return greater(a, b); }
INLINE vec plain_min(vec a, vec b) { return lesser(a, b); }

/* The greatest keys among FOLD_CHAINS vectors, or NaNs with all bits set. Flipping and looking for
 * NaNs stay out of the tree, which halves its cost. `order` should be a constant, or compilers work
 * out both trees. */
INLINE vec greatest_of_step(const lane *from, vec order) {
    vec x[FOLD_CHAINS];
    UNROLLED for (size_t j = 0; j < FOLD_CHAINS; j++) x[j] = load(from + j * LANES);
    const mask nans = lanes_with_nan(x, FOLD_CHAINS);
    const vec extreme = is_descending(order) ? fold_vectors(x, FOLD_CHAINS, plain_min)
                                             : fold_vectors(x, FOLD_CHAINS, plain_max);
    return (vec)((mask)in_order(extreme, order) | nans);
}

/* For at least FOLD_STEP elements. Seeing one twice does no harm, so the last step may overlap. */
INLINE vec greatest_of_steps(const lane *from, size_t count, vec order) {
    vec best = splat(LANE_LOWEST);
    for (size_t i = 0; i < count; i += FOLD_STEP) {
        prefetch_stream(from + i, LOOK_AHEAD, FOLD_STEP);
        best = max_or_nan(best, greatest_of_step(from + smaller(i, count - FOLD_STEP), order));
    }
    return best;
}

INLINE vec greatest_of_run(const lane *from, size_t count, vec order) {
    if (count < FOLD_STEP)
        return combine_rest(from, 0, count, LANE_LOWEST, order, in_order, max_or_nan);
    return is_descending(order) ? greatest_of_steps(from, count, descending())
                                : greatest_of_steps(from, count, ascending());
}

/* Where `x` is the extreme `best`. If there is a NaN, `best` is one too. */
INLINE mask is_tied(vec x, vec best) { return (mask)(x == best) | is_nan(x); }

#endif
