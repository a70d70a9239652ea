/* The sum of exp(x - peak) over a line, for log_softmax and log_sum_exp, where the peak is the
 * line's maximum. Its logarithm is log1p(rest), where `rest` leaves out the peak's own term of 1,
 * which would round a small rest away. So the terms that tie with the peak are counted, not summed.
 * A NaN shows only in the peak. */
#ifndef KERNELS_EXPONENTIAL_PARTITION_H
#define KERNELS_EXPONENTIAL_PARTITION_H

#include "kernels/exponential/log.h"
#include "kernels/loops/row_batch.h"

INLINE vec peak_of(const void *s) { return ((const statistics *)s)->peak; }
INLINE vec total_of(const void *s) { return ((const statistics *)s)->total; }

INLINE vec ties_with_peak(line_values in, const void *s) {
    return (vec)((ivec)(in.x - peak_of(s)) == 0);
}

/* Clamps a gap x - peak, given as its bits, to VANISHING_GAP. As signed integers, the floats from
 * -0 down to -inf come first and in increasing order. So one integer minimum replaces the gaps that
 * are too wide, and also the +0 of a tie, and NaN: all their terms become 0. */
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
