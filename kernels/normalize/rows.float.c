/* Layer and RMS normalization. Up to LANES rows form a group, so that one vector holds a statistic
 * of them all. One pass measures a row, and a second writes it. Going forward they share a loop,
 * which writes a row of one group while it measures a row of the next, so that memory is read and
 * written all the time. Going backward, x is measured again, along with the gradient. */

#include "kernels/loops/fold.h"
#include "kernels/normalize/row_passes.h"

enum { PIVOT_SAMPLE = 16 };

/* The mean of each row's first elements. It is exact if they are equal. */
INLINE vec find_pivots(const normalize_block *b, size_t at, size_t rows, tn_dtype stored) {
    vec parts[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) parts[i] = splat(0);
    const size_t width = b->width;
    if (RARELY(width < LANES)) {
        for (size_t i = 0; i < rows; i++) parts[0][i] = load_x(b, at + i * width, 1, stored)[0];
        return parts[0];
    }
    for (size_t i = 0; i < rows; i++, at += width) {
        vec sample[PIVOT_SAMPLE / LANES];
        UNROLLED for (size_t j = 0; j < COUNT_OF(sample); j++) sample[j] =
            load_x(b, at + smaller(j * LANES, width - LANES), LANES, stored) / PIVOT_SAMPLE;
        parts[i] = fold_vectors(sample, COUNT_OF(sample), plus);
    }
    return combine_each(parts, plus);
}

static void start_group(statistics *s, const normalize_block *b, size_t at, size_t rows, vec unit) {
    s->unit = unit;
    s->inverse = s->residue = s->mean_h = s->mean_hn = splat(0);
    s->mean = !b->centred ? splat(0)
              : LANE_BITS == 64 || b->stored == LANE_DTYPE
                  ? find_pivots(b, at, rows, LANE_DTYPE) * unit
              : b->stored == TN_F16 ? find_pivots(b, at, rows, TN_F16) * unit
                                    : find_pivots(b, at, rows, TN_BF16) * unit;
}

/* In each row's lane, the means of the moments. */
INLINE void average(vec *means, moment_parts *parts, const normalize_block *b, size_t rows) {
    UNROLLED for (int k = 0; k < MOMENTS; k++) {
        if (((k == OF_D || k == OF_H) && !b->centred) || (k >= OF_H && !b->gradient)) continue;
        for (size_t i = rows; i < LANES; i++) parts->of[k][i] = parts->of[k][0];
        means[k] = combine_each(parts->of[k], plus) / (lane)b->width;
    }
}

/* Sets `mean`, its rounding error in `residue`, `mean_h`, and the mean of h (x - mean) in
 * `mean_hn`. Returns the variances. Little cancels if the pivot is within a standard deviation of
 * the mean. Otherwise the rows are measured once more, about the rounded mean: no element is nearer
 * to the true mean than that. */
static __attribute__((noinline)) vec centre(const normalize_block *b, size_t at, size_t rows,
                                            moment_parts *parts, statistics *s) {
    vec means[MOMENTS], shift, variance;
    means[OF_D] = means[OF_SQUARES] = means[OF_H] = means[OF_H_D] = splat(0);
    for (int pass = 0;; pass++) {
        average(means, parts, b, rows);
        shift = means[OF_D];
        variance = means[OF_SQUARES] - shift * shift;
        const mask is_far = (mask)(shift * shift > variance);
        if (pass || !RARELY(any(is_far))) break;
        s->mean += zero_unless(is_far, shift);
        measure_rows(parts, b, at, rows, s);
    }
    const vec pivot = s->mean;
    s->mean += shift;
    s->residue = (pivot - s->mean) + shift;
    s->mean_h = means[OF_H];
    s->mean_hn = means[OF_H_D] - shift * s->mean_h;
    return variance;
}

/* Measures the group again, with a `unit` for each row whose variance overflowed or underflowed.
 * Returns the scaled variances plus epsilon. */
static __attribute__((noinline, cold)) vec rescale(const normalize_block *b, size_t at, size_t rows,
                                                   statistics *s, vec variance, mask in_range) {
    const lane far = BY_PRECISION(0x1p90F, 0x1p700);
    const vec up = choose((mask)(vabs(s->mean) < 1), splat(far), splat(1));
    start_group(s, b, at, rows,
                choose(in_range, splat(1), choose((mask)(variance < 1), up, splat(1 / far))));
    moment_parts parts;
    measure_rows(&parts, b, at, rows, s);
    variance = centre(b, at, rows, &parts, s);
    for (size_t i = 0; i < rows; i++) {
        const lane epsilon = (lane)(b->epsilon * s->unit[i] * s->unit[i]);
        const bool vanishes = !in_range[i] && b->epsilon > 0 && epsilon < LANE_SMALLEST_NORMAL;
        variance[i] += vanishes ? LANE_SMALLEST_NORMAL : epsilon;
    }
    return variance;
}

/* From a group's sums about its pivots to its statistics. */
static void finish_statistics(const normalize_block *b, size_t at, size_t rows, moment_parts *parts,
                              statistics *s) {
    vec variance = centre(b, at, rows, parts, s) + (lane)b->epsilon;
    const mask in_range = (mask)(variance >= LANE_SMALLEST_NORMAL) & is_finite(variance);
    if (RARELY(any(~in_range & first_lanes(rows))))
        variance = rescale(b, at, rows, s, variance, in_range);
    s->inverse = 1 / vsqrt(variance);
    s->residue *= -s->inverse;
    s->mean_hn *= s->inverse;
}

/* write_gradient for a row that fails means_are_safe, in a wider type. */
static __attribute__((noinline, cold)) void
write_gradient_wide(const normalize_block *b, size_t at, const statistics *group, size_t index) {
    const statistics own = of_row(group, index), *s = &own;
    typedef __typeof__(BY_PRECISION(0.0, 0.0L)) wide;
    const lane *x = (const lane *)b->x + at, *g = (const lane *)b->gradient + at, *gain = b->gain;
    lane *sums = b->sums;
    wide mean_h = 0, mean_hn = 0;
    for (size_t i = 0; i < b->width; i++) {
        const wide h = (wide)g[i] * gain[i] / (wide)b->width;
        mean_h += b->centred ? h : 0;
        mean_hn += h * normalized(splat(x[i]), s)[0];
    }
    for (size_t i = 0; i < b->width; i++) {
        const lane n = normalized(splat(x[i]), s)[0];
        sums[i] += n * g[i];
        sums[sums_stride(b->width) + i] += g[i];
        ((lane *)b->out)[at + i] =
            (lane)(((wide)g[i] * gain[i] - mean_h - n * mean_hn) * s->inverse[0] * s->unit[0]);
    }
}

/* Whether `mean_h` and `mean_hn` can be trusted. Their sums may have overflowed, and with tiny
 * deviations h d may have underflowed where h n would not. */
INLINE mask means_are_safe(const statistics *s, size_t width) {
    return is_finite((vabs(s->mean_hn) + vabs(s->mean_h)) * (lane)width * 2) &
           (mask)(s->inverse < BY_PRECISION(0x1p21F, 0x1p200));
}

/* Each turn writes the `rows` of one group, and measures the `next_rows` of the next. */
static void rows_forward(const normalize_block *b) {
    const size_t most = smaller(LANES, group_rows(b->width * sizeof(lane), false));
    statistics groups[2];
    moment_parts parts;
    for (size_t first = 0, rows = 0, turn = 0; first < b->rows; turn ^= 1) {
        const size_t next_rows = smaller(most, b->rows - first - rows), at = first * b->width;
        const size_t ahead = at + rows * b->width;
        statistics *next = &groups[turn], *current = rows ? &groups[!turn] : NULL;
        if (next_rows) {
            start_group(next, b, ahead, next_rows, splat(1));
            pass_rows(b, (row_pass){0, next_rows, ahead, at, next, current, &parts});
            finish_statistics(b, ahead, next_rows, &parts, next);
        }
        if (next_rows < rows) pass_rows(b, (row_pass){next_rows, rows, 0, at, NULL, current, NULL});
        first += rows;
        rows = next_rows;
    }
}

static void rows_backward(const normalize_block *b) {
    const size_t most = smaller(LANES, group_rows(b->width * sizeof(lane), true));
    statistics group;
    moment_parts parts;
    for (size_t first = 0; first < b->rows; first += most) {
        const size_t rows = smaller(most, b->rows - first), at = first * b->width;
        start_group(&group, b, at, rows, splat(1));
        measure_rows(&parts, b, at, rows, &group);
        finish_statistics(b, at, rows, &parts, &group);
        const mask fits = means_are_safe(&group, b->width);
        const size_t step = RARELY(any(~fits & first_lanes(rows))) ? 1 : rows;
        for (size_t i = 0; i < rows; i += step) {
            if (fits[i])
                pass_rows(b, (row_pass){i, i + step, 0, at, NULL, &group, NULL});
            else
                write_gradient_wide(b, at + i * b->width, &group, i);
        }
    }
}

PROVIDE_KERNELS(dtype) {
    normalize_slots[dtype].rows = rows_forward;
    normalize_slots[dtype].rows_backward = rows_backward;
}
