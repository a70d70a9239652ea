/* A vector of running sums that do not drift. Each is a double for f32, and for f64 a pair of
 * doubles: the sum and its rounding error. */
#ifndef KERNELS_REDUCE_TOTAL_H
#define KERNELS_REDUCE_TOTAL_H

#include "kernels/simd/vector.h"

/* For f32, the lower and upper lanes. For f64, the sums and their errors. All zero bits are 0. */
typedef struct {
    f64v first, second;
} totals;

#if LANE_BITS == 32

INLINE totals merge_totals(totals a, totals b) {
    return (totals){a.first + b.first, a.second + b.second};
}
INLINE totals add_to_totals(totals t, vec x) {
    return merge_totals(t, (totals){widen_low(x), widen_high(x)});
}
INLINE totals scale_totals(totals t, vec factor) {
    return (totals){t.first * widen_low(factor), t.second * widen_high(factor)};
}
INLINE vec totals_value(totals t) { return narrow(t.first, t.second); }
/* The reciprocal's error is far below the rounding to f32. */
INLINE vec totals_over(totals t, f64 divisor) {
    return narrow(t.first * (1 / divisor), t.second * (1 / divisor));
}

#else

/* Knuth's two-sum, with the error folded back in so that it stays below one unit of the sum. */
INLINE totals add_to_totals(totals t, vec x) {
    vec sum = t.first + x;
    vec moved = sum - t.first;
    vec error = (t.first - (sum - moved)) + (x - moved) + t.second;
    error = zero_unless(is_finite(error), error);
    vec corrected = sum + error;
    return (totals){corrected, error - (corrected - sum)}; /* NaN beside an infinite sum */
}

INLINE totals merge_totals(totals a, totals b) {
    return add_to_totals((totals){a.first, a.second + b.second}, b.first);
}
INLINE totals scale_totals(totals t, vec factor) {
    return (totals){t.first * factor, t.second * factor};
}
INLINE vec totals_value(totals t) { return t.first; }
INLINE vec totals_over(totals t, f64 divisor) { return t.first / divisor; }

#endif

#endif
