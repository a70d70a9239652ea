/* Sums of squares in the lane type, and whether its range was enough for them. */
#ifndef KERNELS_CLIP_SQUARES_H
#define KERNELS_CLIP_SQUARES_H

#include "kernels/loops/fold.h"
#include "kernels/reduce/extreme.h"

/* The most elements to sum in the lane type, which bounds the rounding error. */
enum { RUN_BLOCK = 16 * FOLD_STEP };

/* Above this, whatever underflowed is too small to matter. */
#define SAFE_SUM BY_PRECISION(0x1p-90F, 0x1p-950)

INLINE vec add_square(vec sum, vec x) { return vfma(x, x, sum); }
INLINE vec max_magnitude(vec largest, vec x) { return max_or_nan(largest, vabs(x)); }
INLINE bool is_safe(lane sum) { return sum >= SAFE_SUM && sum <= LANE_LARGEST; }

INLINE lane squares_of_block(const lane *from, size_t count) {
    return fold_run_with(from, count, 0, 0, add_square, plus);
}

INLINE bool is_all_zeros(const lane *from, size_t count) {
    return fold_run_with(from, count, 0, 0, max_magnitude, max_or_nan) == 0;
}

#endif
