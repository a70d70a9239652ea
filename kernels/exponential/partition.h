/* The sum of exp(x - peak) over a line, on which log_softmax and log_sum_exp rest. Where the peak
 * dominates, all that matters is in the `rest`: that sum less the peak's term of 1. So terms that
 * tie with the peak are left out, and counted apart. A NaN shows in the peak alone. */
#ifndef KERNELS_EXPONENTIAL_PARTITION_H
#define KERNELS_EXPONENTIAL_PARTITION_H

#include "kernels/exponential/log.h"
#include "kernels/loops/row_batch.h"

INLINE vec peak_of(const void *s) { return ((const statistics *)s)->peak; }
INLINE vec total_of(const void *s) { return ((const statistics *)s)->total; }

INLINE vec ties_with_peak(line_values in, const void *s) {
    return (vec)((ivec)(in.x - peak_of(s)) == 0);
}

/* As signed integers, the floats from -0 down come first and in order. So their minimum makes a
 * tie vanish, and NaN, along with the gaps that are too wide. */
INLINE vec bounded_gap(ivec gap) {
    const ivec bound = (ivec)splat(VANISHING_GAP);
    if (LANE_BITS == 64) return choose(gap < bound, (vec)gap, (vec)bound);
    OVER_LANES for (int i = 0; i < LANES; i++) gap[i] = gap[i] < bound[i] ? gap[i] : bound[i];
    return (vec)gap;
}

INLINE exp_factors factors_below_peak(line_values in, const void *s) {
    return factors_of_exp(bounded_gap((ivec)(in.x - peak_of(s))));
}
INLINE vec fraction_below_peak(line_values in, const void *s) {
    return factors_below_peak(in, s).fraction;
}
INLINE vec power_below_peak(line_values in, const void *s) {
    return factors_below_peak(in, s).power;
}

/* There is no tie if the peak is not finite, and then the rest does not matter. */
INLINE vec rest_of(vec below, vec ties) { return below + greater(ties - 1, splat(0)); }

INLINE void measure_rows(const row_batch *b, per_row *peaks, per_row *rests, unsigned fetches) {
    per_row ties;
    find_row_peaks(b, peaks, true);
    pass_rows(b,
              (row_pass){.term = fraction_below_peak,
                         .weight = power_below_peak,
                         .second_term = ties_with_peak,
                         .counts = true,
                         .fetches = fetches},
              (row_values){.peaks = peaks, .sums = rests, .second_sums = &ties});
    for (size_t i = 0; i < b->rows; i += LANES)
        store(rests->of + i, rest_of(load(rests->of + i), load(ties.of + i)));
}

#endif
