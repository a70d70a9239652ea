/* Layer and RMS normalization. Rows go a few at a time, stage by stage, so that their latencies
 * overlap. Going backward, the statistics are measured again while the row is in the cache. */
#include "kernels/loops/line.h"
#include "kernels/normalize/slots.h"

enum { GROUP = 4 };

/* The normalized value is n = (x unit - mean) inverse. */
typedef struct {
    vec unit; /* 1, or a power of two that brings the squares into range */
    vec mean, inverse;
    vec drift, tilt; /* backward: the means of h and h n, with h = gradient gain */
} statistics;

INLINE vec deviation(line_values in, const void *constants) {
    const statistics *s = constants;
    return vfma(in.x, s->unit, -s->mean);
}

INLINE vec squared_deviation(line_values in, const void *s) {
    return deviation(in, s) * deviation(in, s);
}

INLINE vec normalized(line_values in, const statistics *s) { return deviation(in, s) * s->inverse; }

/* Summing distances from the first element keeps a large mean accurate. */
INLINE statistics centre(const lane *x, size_t width, bool centred, lane unit) {
    statistics s = {.unit = splat(unit), .mean = splat(centred ? x[0] * unit : 0)};
    if (centred)
        s.mean += sum_line(row_line(width), (line_inputs){1, {x}, &s}, deviation) / (lane)width;
    return s;
}

INLINE lane variance_of(const lane *x, size_t width, const statistics *s) {
    return sum_line(row_line(width), (line_inputs){1, {x}, s}, squared_deviation)[0] / (lane)width;
}

static __attribute__((noinline, cold)) statistics measure_rescaled(const normalize_block *b,
                                                                   const lane *x, bool is_tiny) {
    const lane far = BY_PRECISION(0x1p90F, 0x1p700);
    const lane unit = is_tiny ? far : 1 / far;
    statistics s = centre(x, b->width, b->centred, unit);
    lane epsilon = (lane)(b->epsilon * unit * unit);
    if (b->epsilon > 0 && epsilon < LANE_SMALLEST_NORMAL) epsilon = LANE_SMALLEST_NORMAL;
    s.inverse = 1 / vsqrt(splat(variance_of(x, b->width, &s) + epsilon));
    return s;
}

static void measure(const normalize_block *b, const lane *x, size_t rows, statistics *s) {
    const size_t width = b->width;
    for (size_t i = 0; i < rows; i++) s[i] = centre(x + i * width, width, b->centred, 1);
    for (size_t i = 0; i < rows; i++) {
        const lane variance = variance_of(x + i * width, width, &s[i]) + (lane)b->epsilon;
        s[i].inverse = splat(1 / BY_PRECISION(sqrtf, sqrt)(variance));
        if (RARELY(!(variance >= LANE_SMALLEST_NORMAL && variance <= LANE_LARGEST)))
            s[i] = measure_rescaled(b, x + i * width, variance < 1);
    }
}

INLINE vec scaled(line_values in, const void *s) { return normalized(in, s) * in.y; }
INLINE vec shifted(line_values in, const void *s) { return vfma(normalized(in, s), in.y, in.z); }

static void rows_forward(const normalize_block *block) {
    const normalize_block b = *block;
    const line l = row_line(b.width);
    const lane *x = b.x;
    lane *out = b.out;
    for (size_t first = 0; first < b.rows; first += GROUP) {
        const size_t rows = smaller(GROUP, b.rows - first);
        statistics group[GROUP];
        measure(block, x, rows, group);
        for (size_t i = 0; i < rows; i++, x += b.width, out += b.width) {
            const statistics s = group[i];
            if (b.centred)
                map_line(l, out, (line_inputs){3, {x, b.gain, b.bias}, &s}, shifted);
            else
                map_line(l, out, (line_inputs){2, {x, b.gain}, &s}, scaled);
        }
    }
}

INLINE vec pulled(line_values in, const void *constants) {
    (void)constants;
    return in.x * in.y;
}
INLINE vec tilted(line_values in, const void *s) { return normalized(in, s) * (in.y * in.z); }

/* (h - mean(h) - n mean(h n)) / deviation */
INLINE vec input_gradient(line_values in, const void *constants) {
    const statistics *s = constants;
    return vfma(normalized(in, s), -s->tilt, vfma(in.y, in.z, -s->drift)) * (s->inverse * s->unit);
}

INLINE vec added(line_values in, const void *constants) {
    (void)constants;
    return in.x + in.y;
}

static void rows_backward(const normalize_block *block) {
    const normalize_block b = *block;
    const line l = row_line(b.width);
    const lane share = 1 / (lane)b.width;
    lane *gain_sums = b.sums;
    lane *bias_sums = gain_sums + b.width;
    memset(b.sums, 0, (1 + b.centred) * b.width * sizeof(lane));
    for (size_t first = 0; first < b.rows; first += GROUP) {
        const size_t rows = smaller(GROUP, b.rows - first);
        const lane *x = (const lane *)b.x + first * b.width;
        const lane *g = (const lane *)b.gradient + first * b.width;
        lane *out = (lane *)b.out + first * b.width;
        statistics group[GROUP];
        measure(block, x, rows, group);
        for (size_t i = 0, at = 0; i < rows; i++, at += b.width) {
            statistics *s = &group[i];
            s->tilt = sum_line(l, (line_inputs){3, {x + at, g + at, b.gain}, s}, tilted) * share;
            if (b.centred)
                s->drift = sum_line(l, (line_inputs){2, {g + at, b.gain}, NULL}, pulled) * share;
        }
        for (size_t i = 0; i < rows; i++, x += b.width, g += b.width, out += b.width) {
            const statistics s = group[i];
            map_line(l, out, (line_inputs){3, {x, g, b.gain}, &s}, input_gradient);
            map_line(l, gain_sums, (line_inputs){3, {x, g, gain_sums}, &s}, shifted);
            if (b.centred) map_line(l, bias_sums, (line_inputs){2, {g, bias_sums}, NULL}, added);
        }
    }
}

PROVIDE_KERNELS(dtype) {
    normalize_slots[dtype].rows = rows_forward;
    normalize_slots[dtype].rows_backward = rows_backward;
}
