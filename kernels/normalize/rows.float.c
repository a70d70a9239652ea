/* Layer and RMS normalization. Up to LANES rows go at a time, stage by stage, so that one vector
 * holds a statistic of them all. Going backward, the statistics are measured again while the rows
 * are in the cache. */

#include "kernels/loops/ahead.h"
#include "kernels/loops/fold.h"
#include "kernels/loops/line.h"
#include "kernels/normalize/slots.h"

enum { GROUP_BYTES = 4 << 10, SHORT_ROW = 16 * LANES, ABREAST = LANES < 4 ? LANES : 4 };

/* The normalized value is n = (x unit - mean) inverse. A group has one row in each lane, and a row
 * its own values in all. */
typedef struct {
    vec unit; /* 1, or a power of two that brings the squares into range */
    vec mean, inverse;
    vec drift, tilt; /* backward: the means of h and h n, with h = gradient gain */
} statistics;

INLINE vec spread(const vec *v, size_t i) { return splat(((const lane *)v)[i]); }

INLINE statistics of_row(const statistics *group, size_t i) {
    return (statistics){spread(&group->unit, i), spread(&group->mean, i),
                        spread(&group->inverse, i), spread(&group->drift, i),
                        spread(&group->tilt, i)};
}

INLINE size_t group_rows(size_t width) {
    return smaller(LANES, (GROUP_BYTES / sizeof(lane) - 1) / width + 1);
}

INLINE line_inputs inputs_at(const normalize_block *b, size_t at, int arity, const statistics *s) {
    const lane *g = arity > 1 ? (const lane *)b->gradient + at : NULL;
    return (line_inputs){arity, {(const lane *)b->x + at, g, b->gain}, s};
}

/* Short rows share one loop. Those past `rows` repeat the last. */
INLINE void sum_abreast(vec *parts, const normalize_block *b, size_t at, size_t top, size_t rows,
                        int arity, const statistics *group, line_fn *function) {
    const size_t width = b->width;
    statistics s[ABREAST];
    line_inputs in[ABREAST];
    vec sums[ABREAST];
    UNROLLED for (size_t i = 0; i < ABREAST; i++) {
        s[i] = of_row(group, top + i);
        in[i] = inputs_at(b, at + smaller(top + i, rows - 1) * width, arity, &s[i]);
        sums[i] = splat(0);
    }
    size_t left = 0;
    for (; left + LANES <= width; left += LANES) {
        UNROLLED for (size_t i = 0; i < ABREAST; i++) sums[i] +=
            apply_at(in[i], left, LANES, function);
    }
    if (left < width) {
        UNROLLED for (size_t i = 0; i < ABREAST; i++) sums[i] += zero_unless(
            first_lanes(width - left), apply_at(in[i], left, (width - left) % LANES, function));
    }
    UNROLLED for (size_t i = 0; i < ABREAST; i++) parts[top + i] = sums[i];
}

/* In each row's lane, the mean of function(x, gradient, gain). */
INLINE vec row_means(const normalize_block *b, size_t at, size_t rows, int arity,
                     const statistics *group, line_fn *function) {
    const size_t width = b->width;
    vec parts[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) parts[i] = splat(0);
    if (width <= SHORT_ROW) {
        for (size_t top = 0; top < rows; top += ABREAST)
            sum_abreast(parts, b, at, top, rows, arity, group, function);
    } else {
        for (size_t i = 0; i < rows; i++, at += width) {
            const statistics s = of_row(group, i);
            parts[i] = sum_line(row_line(width), inputs_at(b, at, arity, &s), function);
        }
    }
    return combine_each(parts, plus) / (lane)width;
}

INLINE vec deviation(line_values in, const void *constants) {
    const statistics *s = constants;
    return vfma(in.x, s->unit, -s->mean);
}

INLINE vec squared_deviation(line_values in, const void *s) {
    return deviation(in, s) * deviation(in, s);
}

INLINE vec normalized(line_values in, const statistics *s) { return deviation(in, s) * s->inverse; }

/* Sets the means, and returns the variances. Summing distances from the first element keeps a
 * large mean accurate. */
static __attribute__((noinline)) vec centre(const normalize_block *b, size_t at, size_t rows,
                                            statistics *s) {
    s->mean = splat(0);
    if (b->centred) {
        vec firsts = {0};
        UNROLLED for (size_t i = 0; i < LANES; i++) firsts[i] =
            ((const lane *)b->x)[at + smaller(i, rows - 1) * b->width];
        s->mean = firsts * s->unit;
        const vec shift = row_means(b, at, rows, 1, s, deviation);
        s->mean += shift;
    }
    return row_means(b, at, rows, 1, s, squared_deviation);
}

static __attribute__((noinline, cold)) vec rescale(const normalize_block *b, size_t at, size_t rows,
                                                   statistics *s, vec variance, mask in_range) {
    const lane far = BY_PRECISION(0x1p90F, 0x1p700);
    s->unit = choose(in_range, splat(1), choose((mask)(variance < 1), splat(far), splat(1 / far)));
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
    vec variance = centre(b, at, rows, s) + (lane)b->epsilon;
    const mask in_range = (mask)(variance >= LANE_SMALLEST_NORMAL) & is_finite(variance);
    if (RARELY(any(~in_range & first_lanes(rows))))
        variance = rescale(b, at, rows, s, variance, in_range);
    s->inverse = 1 / vsqrt(variance);
}

/* A group's rows are first read abreast, which the processor does not foresee. */
INLINE void prefetch_next_group(const lane *row, size_t rows, size_t width) {
    if (width > SHORT_ROW) return;
    for (size_t i = 0; i < width; i += LINE_LANES) prefetch(row, (ptrdiff_t)(rows * width + i));
}

INLINE vec scaled(line_values in, const void *s) { return normalized(in, s) * in.y; }
INLINE vec shifted(line_values in, const void *s) { return vfma(normalized(in, s), in.y, in.z); }

static void rows_forward(const normalize_block *block) {
    const normalize_block b = *block;
    const line l = row_line(b.width);
    const size_t most = group_rows(b.width);
    const lane *x = b.x;
    lane *out = b.out;
    statistics group = {0};
    for (size_t first = 0; first < b.rows; first += most) {
        const size_t rows = smaller(most, b.rows - first);
        measure(block, first * b.width, rows, &group);
        for (size_t i = 0; i < rows; i++, x += b.width, out += b.width) {
            const statistics s = of_row(&group, i);
            prefetch_next_group(x, rows, b.width);
            if (b.centred)
                map_line(l, out, (line_inputs){3, {x, b.gain, b.bias}, &s}, shifted);
            else
                map_line(l, out, (line_inputs){2, {x, b.gain}, &s}, scaled);
        }
    }
}

INLINE vec pulled(line_values in, const void *constants) {
    (void)constants;
    return in.y * in.z;
}
INLINE vec tilted(line_values in, const void *s) { return normalized(in, s) * pulled(in, s); }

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

static void rows_backward(const normalize_block *block) {
    const normalize_block b = *block;
    const size_t most = group_rows(b.width);
    memset(b.sums, 0, 2 * sums_stride(b.width) * sizeof(lane));
    statistics group = {0};
    for (size_t first = 0, at = 0; first < b.rows; first += most) {
        const size_t rows = smaller(most, b.rows - first);
        measure(block, at, rows, &group);
        group.tilt = row_means(&b, at, rows, 3, &group, tilted);
        if (b.centred) group.drift = row_means(&b, at, rows, 3, &group, pulled);
        for (size_t i = 0; i < rows; i++, at += b.width) {
            const statistics s = of_row(&group, i);
            prefetch_next_group((const lane *)b.x + at, rows, b.width);
            prefetch_next_group((const lane *)b.gradient + at, rows, b.width);
            size_t left = 0;
            for (; left + LANES <= b.width; left += LANES) pull_back(&b, at, left, LANES, &s);
            if (left < b.width) pull_back(&b, at, left, b.width - left, &s);
        }
    }
}

PROVIDE_KERNELS(dtype) {
    normalize_slots[dtype].rows = rows_forward;
    normalize_slots[dtype].rows_backward = rows_backward;
}
