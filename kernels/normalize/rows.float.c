/* Layer and RMS normalization. Up to LANES rows go at a time, stage by stage, so that one vector
 * holds a statistic of them all. Going backward, the statistics are measured again while the rows
 * are in the cache. */

#include "kernels/loops/fold.h"
#include "kernels/loops/line.h"
#include "kernels/normalize/slots.h"

enum { GROUP_BYTES = 4 << 10, SHORT_ROW = 16 * LANES, ABREAST = LANES < 4 ? LANES : 4 };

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

/* Each pass over a row prefetches one stream of the next block. */
typedef enum { NOTHING, INPUT, SECOND_INPUT, OUTPUT } stream;

INLINE line_inputs inputs_at(const normalize_block *b, size_t at, int arity, const statistics *s,
                             stream fetched) {
    const lane *g = arity > 1 ? (const lane *)b->gradient + at : NULL;
    const line_inputs in = {
        .arity = arity, .from = {(const lane *)b->x + at, g, b->gain}, .constants = s};
    const uintptr_t streams[] = {0, b->next.input, b->next.second_input, b->next.output};
    return fetched ? prefetching(in, streams[fetched], b->next.size, at) : in;
}

/* Short rows share one loop. Those past `rows` repeat the last. */
INLINE void sum_abreast(vec *parts, const normalize_block *b, size_t at, size_t top, size_t rows,
                        int arity, const statistics *group, stream fetched, line_fn *function) {
    const size_t width = b->width;
    statistics s[ABREAST];
    line_inputs in[ABREAST];
    vec sums[ABREAST];
    UNROLLED for (size_t i = 0; i < ABREAST; i++) {
        s[i] = of_row(group, top + i);
        in[i] = inputs_at(b, at + smaller(top + i, rows - 1) * width, arity, &s[i], NOTHING);
        sums[i] = splat(0);
    }
    const line_inputs next = inputs_at(b, at + top * width, 1, NULL, fetched);
    size_t left = 0;
    for (; left + LANES <= width; left += LANES) {
        UNROLLED for (size_t i = 0; i < ABREAST * LANES; i += LINE_BYTES / sizeof(lane))
            prefetch_at(next, ABREAST * left + i);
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
                     const statistics *group, stream fetched, line_fn *function) {
    const size_t width = b->width;
    vec parts[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) parts[i] = splat(0);
    if (width <= SHORT_ROW) {
        for (size_t top = 0; top < rows; top += ABREAST)
            sum_abreast(parts, b, at, top, rows, arity, group, fetched, function);
    } else {
        for (size_t i = 0; i < rows; i++, at += width) {
            const statistics s = of_row(group, i);
            parts[i] = sum_line(row_line(width), inputs_at(b, at, arity, &s, fetched), function);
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

INLINE vec normalized(line_values in, const statistics *s) {
    return vfma(deviation(in, s), s->inverse, s->residue);
}

/* Sets the means, leaves what they lack in `residue`, and returns the variances. Summing distances
 * from the first element keeps a large mean accurate. No element is nearer to the mean than its
 * rounding is, so the variance does not cancel. */
static __attribute__((noinline)) vec centre(const normalize_block *b, size_t at, size_t rows,
                                            statistics *s) {
    s->mean = s->residue = splat(0);
    if (b->centred) {
        vec firsts = {0};
        UNROLLED for (size_t i = 0; i < LANES; i++) firsts[i] =
            ((const lane *)b->x)[at + smaller(i, rows - 1) * b->width];
        const vec pivot = s->mean = firsts * s->unit;
        const vec shift = row_means(b, at, rows, 1, s, NOTHING, deviation);
        s->mean += shift;
        s->residue = (pivot - s->mean) + shift;
    }
    return row_means(b, at, rows, 1, s, INPUT, squared_deviation) - s->residue * s->residue;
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
    vec variance = centre(b, at, rows, s) + (lane)b->epsilon;
    const mask in_range = (mask)(variance >= LANE_SMALLEST_NORMAL) & is_finite(variance);
    if (RARELY(any(~in_range & first_lanes(rows))))
        variance = rescale(b, at, rows, s, variance, in_range);
    s->inverse = 1 / vsqrt(variance);
    s->residue *= -s->inverse;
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

/* The same for a row whose means overflowed, in a type that holds them. */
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
    statistics group = {0};
    for (size_t first = 0, at = 0; first < b.rows; first += most) {
        const size_t rows = smaller(most, b.rows - first);
        measure(block, at, rows, &group);
        group.tilt = row_means(&b, at, rows, 3, &group, SECOND_INPUT, tilted);
        if (b.centred) group.drift = row_means(&b, at, rows, 3, &group, NOTHING, pulled);
        const mask fits = is_finite((vabs(group.tilt) + vabs(group.drift)) * (lane)b.width * 2);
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
