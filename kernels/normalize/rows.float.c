/* Layer and RMS normalization. Up to LANES rows go at a time, stage by stage, so that one vector
 * holds a statistic of them all. One pass measures a row, and a second writes it. Going backward,
 * the first measures x again, along with the gradient. */

#include "kernels/loops/ahead.h"
#include "kernels/loops/fold.h"
#include "kernels/loops/line.h"
#include "kernels/normalize/slots.h"

enum { GROUP_BYTES = 8 << 10, PIVOT_SAMPLE = 16 };

/* The normalized value is n = (x unit - mean) inverse + residue. A group has one row in each lane,
 * and a row its own values in all. */
typedef struct {
    vec unit; /* 1, or a power of two that brings the squares into range */
    vec mean, inverse;
    vec residue;     /* makes up for the rounding of the mean */
    vec drift, tilt; /* backward: the means of h and h n, with h = gradient gain */
} statistics;

INLINE vec spread(const vec *v, size_t i) { return splat(((const lane *)v)[i]); }

INLINE statistics of_row(const statistics *group, size_t i) {
    return (statistics){spread(&group->unit, i),    spread(&group->mean, i),
                        spread(&group->inverse, i), spread(&group->residue, i),
                        spread(&group->drift, i),   spread(&group->tilt, i)};
}

INLINE size_t group_rows(size_t width) {
    return smaller(LANES, (GROUP_BYTES / sizeof(lane) - 1) / width + 1);
}

INLINE vec deviation(vec x, const statistics *s) { return vfma(x, s->unit, -s->mean); }

INLINE vec normalized(line_values in, const statistics *s) {
    return vfma(deviation(in.x, s), s->inverse, s->residue);
}

/* The sums over a row, of its deviations d from a pivot. The last two are for going backward. */
enum { OF_D, OF_SQUARES, OF_H, OF_H_D, MOMENTS };

INLINE int moments_of(bool is_backward) { return is_backward ? MOMENTS : OF_H; }

INLINE void add_moments(vec *sums, const normalize_block *b, size_t at, size_t left, size_t count,
                        const statistics *s, bool is_backward) {
    vec d = deviation(load_first((const lane *)b->x + at + left, count, 0), s);
    if (count < LANES) d = zero_unless(first_lanes(count), d);
    sums[OF_D] += d;
    sums[OF_SQUARES] = vfma(d, d, sums[OF_SQUARES]);
    if (!is_backward) return;
    const vec h = load_first((const lane *)b->gradient + at + left, count, 0) *
                  load_first((const lane *)b->gain + left, count, 0);
    sums[OF_H] += h;
    sums[OF_H_D] = vfma(h, d, sums[OF_H_D]);
}

INLINE size_t chains_of(bool is_backward) { return is_backward ? 2 : 4; }

/* For the columns from `left` to `end` of the row at `at`. It prefetches those of the next block.
 */
INLINE void sum_columns(vec *sums, const normalize_block *b, size_t at, size_t left, size_t end,
                        const statistics *s, bool is_backward) {
    const size_t step = chains_of(is_backward) * LANES;
    vec chains[4][MOMENTS];
    UNROLLED for (size_t i = 0; i < 4 * MOMENTS; i++) chains[i / MOMENTS][i % MOMENTS] = splat(0);
    for (; left + step <= end; left += step) {
        UNROLLED for (size_t i = 0; i < step; i += LANES) {
            const size_t offset = (at + left + i) * b->next.size;
            if (i % LINE_LANES == 0) prefetch_address(b->next.input + offset);
            if (i % LINE_LANES == 0 && is_backward) prefetch_address(b->next.second_input + offset);
            add_moments(chains[i / LANES], b, at, left + i, LANES, s, is_backward);
        }
    }
    for (; left + LANES <= end; left += LANES)
        add_moments(chains[0], b, at, left, LANES, s, is_backward);
    if (left < end) add_moments(chains[1], b, at, left, (end - left) % LANES, s, is_backward);
    UNROLLED for (int k = 0; k < moments_of(is_backward); k++) {
        sums[k] = chains[0][k] + chains[1][k];
        if (chains_of(is_backward) > 2) sums[k] += chains[2][k] + chains[3][k];
    }
}

/* In each row's lane, the means of the moments about the group's `mean`. */
INLINE void find_moments(vec *means, const normalize_block *block, size_t at, size_t rows,
                         const statistics *group, bool is_backward) {
    const normalize_block b = *block;
    const size_t piece = LINE_BLOCK * chains_of(is_backward) * LANES;
    vec parts[MOMENTS][LANES], sums[MOMENTS];
    for (size_t i = 0; i < rows; i++, at += b.width) {
        const statistics s = of_row(group, i);
        totals all[MOMENTS];
        for (size_t left = 0; left < b.width; left += piece) {
            sum_columns(sums, &b, at, left, smaller(b.width, left + piece), &s, is_backward);
            UNROLLED for (int k = 0; k < moments_of(is_backward); k++) {
                if (b.width > piece)
                    all[k] = add_to_totals(left ? all[k] : (totals){{0}, {0}}, sums[k]);
                else
                    parts[k][i] = sums[k];
            }
        }
        UNROLLED for (int k = 0; k < moments_of(is_backward); k++) if (b.width > piece)
            parts[k][i] = totals_value(all[k]);
    }
    for (int k = 0; k < moments_of(is_backward); k++) {
        vec own[LANES];
        UNROLLED for (size_t i = 0; i < LANES; i++) own[i] = parts[k][smaller(i, rows - 1)];
        means[k] = combine_each(own, plus) / (lane)b.width;
    }
}

/* The mean of each row's first elements. It is exact if they are equal. */
INLINE vec find_pivots(const normalize_block *b, size_t at, size_t rows, vec unit) {
    vec parts[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        const lane *row = (const lane *)b->x + at + smaller(i, rows - 1) * b->width;
        vec sample[PIVOT_SAMPLE / LANES];
        UNROLLED for (size_t j = 0; j < COUNT_OF(sample); j++) sample[j] =
            (b->width < LANES ? splat(row[0]) : load(row + smaller(j * LANES, b->width - LANES))) /
            PIVOT_SAMPLE;
        parts[i] = fold_vectors(sample, COUNT_OF(sample), plus);
    }
    return combine_each(parts, plus) * unit;
}

/* Sets the means, leaves what they lack in `residue` and the mean of h (x - mean) in `tilt`, and
 * returns the variances. Little cancels if the pivot is within a deviation of the mean. Where it is
 * not, the mean becomes the pivot. No element is nearer to that than its rounding is. */
static __attribute__((noinline)) vec centre(const normalize_block *b, size_t at, size_t rows,
                                            statistics *s) {
    vec means[MOMENTS], shift, variance;
    means[OF_H] = means[OF_H_D] = splat(0);
    s->mean = b->centred ? find_pivots(b, at, rows, s->unit) : splat(0);
    for (int pass = 0;; pass++) {
        if (b->gradient)
            find_moments(means, b, at, rows, s, true);
        else
            find_moments(means, b, at, rows, s, false);
        shift = b->centred ? means[OF_D] : splat(0);
        variance = means[OF_SQUARES] - shift * shift;
        const mask is_far = (mask)(shift * shift > variance);
        if (pass || !RARELY(any(is_far))) break;
        s->mean += zero_unless(is_far, shift);
    }
    const vec pivot = s->mean;
    s->mean += shift;
    s->residue = (pivot - s->mean) + shift;
    s->drift = b->centred ? means[OF_H] : splat(0);
    s->tilt = means[OF_H_D] - shift * s->drift;
    return variance;
}

static __attribute__((noinline, cold)) vec rescale(const normalize_block *b, size_t at, size_t rows,
                                                   statistics *s, vec variance, mask in_range) {
    const lane far = BY_PRECISION(0x1p90F, 0x1p700);
    const vec up = choose((mask)(vabs(s->mean) < 1), splat(far), splat(1));
    s->unit = choose(in_range, splat(1), choose((mask)(variance < 1), up, splat(1 / far)));
    variance = centre(b, at, rows, s);
    for (size_t i = 0; i < rows; i++) {
        const lane epsilon = (lane)(b->epsilon * s->unit[i] * s->unit[i]);
        const bool vanishes = !in_range[i] && b->epsilon > 0 && epsilon < LANE_SMALLEST_NORMAL;
        variance[i] += vanishes ? LANE_SMALLEST_NORMAL : epsilon;
    }
    return variance;
}

static void measure(const normalize_block *b, size_t at, size_t rows, statistics *s) {
    s->unit = splat(1);
    s->inverse = s->residue = s->drift = s->tilt = splat(0);
    vec variance = centre(b, at, rows, s) + (lane)b->epsilon;
    const mask in_range = (mask)(variance >= LANE_SMALLEST_NORMAL) & is_finite(variance);
    if (RARELY(any(~in_range & first_lanes(rows))))
        variance = rescale(b, at, rows, s, variance, in_range);
    s->inverse = 1 / vsqrt(variance);
    s->residue *= -s->inverse;
    s->tilt *= s->inverse;
}

INLINE vec scaled(line_values in, const void *s) { return normalized(in, s) * in.y; }
INLINE vec shifted(line_values in, const void *s) { return vfma(normalized(in, s), in.y, in.z); }

static void rows_forward(const normalize_block *block) {
    const normalize_block b = *block;
    const line l = row_line(b.width);
    const size_t most = group_rows(b.width);
    const lane *x = b.x;
    lane *out = b.out;
    statistics group;
    for (size_t first = 0; first < b.rows; first += most) {
        const size_t rows = smaller(most, b.rows - first);
        measure(block, first * b.width, rows, &group);
        for (size_t i = 0; i < rows; i++, x += b.width, out += b.width) {
            const statistics s = of_row(&group, i);
            line_inputs in = {.arity = 2, .from = {x, b.gain, b.bias}, .constants = &s};
            in = prefetching(in, b.next.output, b.next.size, (first + i) * b.width);
            if (b.centred) {
                in.arity = 3;
                map_line(l, out, in, shifted);
            } else {
                map_line(l, out, in, scaled);
            }
        }
    }
}

/* For `count` columns from `left` of the row at `at`. The gradient of x is
 * (h - mean(h) - n mean(h n)) / deviation. */
INLINE void pull_back(const normalize_block *b, size_t at, size_t left, size_t count,
                      const statistics *s) {
    const vec g = load_first((const lane *)b->gradient + at + left, count, 0);
    const vec gain = load_first((const lane *)b->gain + left, count, 0);
    const vec n =
        normalized((line_values){.x = load_first((const lane *)b->x + at + left, count, 0)}, s);
    lane *sums = (lane *)b->sums + left;
    store(sums, vfma(n, g, load(sums)));
    sums += sums_stride(b->width);
    store(sums, g + load(sums));
    store_first((lane *)b->out + at + left,
                vfma(n, -s->tilt, vfma(g, gain, -s->drift)) * (s->inverse * s->unit), count);
}

/* The same for a row whose means left the range, in a type that holds them. */
static __attribute__((noinline, cold)) void pull_back_carefully(const normalize_block *b, size_t at,
                                                                const statistics *s) {
    typedef __typeof__(BY_PRECISION(0.0, 0.0L)) wide;
    const lane *x = (const lane *)b->x + at, *g = (const lane *)b->gradient + at, *gain = b->gain;
    lane *sums = b->sums;
    wide drift = 0, tilt = 0;
    for (size_t i = 0; i < b->width; i++) {
        const wide h = (wide)g[i] * gain[i] / (wide)b->width;
        drift += b->centred ? h : 0;
        tilt += h * normalized((line_values){.x = splat(x[i])}, s)[0];
    }
    for (size_t i = 0; i < b->width; i++) {
        const lane n = normalized((line_values){.x = splat(x[i])}, s)[0];
        sums[i] += n * g[i];
        sums[sums_stride(b->width) + i] += g[i];
        ((lane *)b->out)[at + i] =
            (lane)(((wide)g[i] * gain[i] - drift - n * tilt) * s->inverse[0] * s->unit[0]);
    }
}

static void rows_backward(const normalize_block *block) {
    const normalize_block b = *block;
    const size_t most = group_rows(b.width);
    statistics group;
    for (size_t first = 0, at = 0; first < b.rows; first += most) {
        const size_t rows = smaller(most, b.rows - first);
        measure(block, at, rows, &group);
        /* Beside tiny deviations, h d may have underflowed where h n would not. */
        const mask fits = is_finite((vabs(group.tilt) + vabs(group.drift)) * (lane)b.width * 2) &
                          (mask)(group.inverse < BY_PRECISION(0x1p21F, 0x1p200));
        for (size_t i = 0; i < rows; i++, at += b.width) {
            const statistics s = of_row(&group, i);
            if (RARELY(!fits[i])) {
                pull_back_carefully(block, at, &s);
                continue;
            }
            size_t left = 0;
            for (; left + LANES <= b.width; left += LANES) {
                prefetch_address(b.next.output + (at + left) * b.next.size);
                pull_back(&b, at, left, LANES, &s);
            }
            if (left < b.width) pull_back(&b, at, left, b.width - left, &s);
        }
    }
}

PROVIDE_KERNELS(dtype) {
    normalize_slots[dtype].rows = rows_forward;
    normalize_slots[dtype].rows_backward = rows_backward;
}
