/* Batch normalization. A vector of channels keeps its statistics in registers on its way down a
 * band of rows. */
#include "kernels/loops/line.h"
#include "kernels/normalize/slots.h"

typedef struct {
    vec mean, inverse;
    vec slope, shift; /* gain inverse, and the bias */
    vec drift, tilt;  /* backward: the means of g and g n, with n the normalized value */
} channels;

/* A line of columns from `left`, which starts `at` elements into the block. */
typedef void band_fn(const normalize_block *b, line l, size_t at, size_t left);

INLINE void each_band(const normalize_block *block, band_fn *function) {
    const normalize_block b = *block;
    const size_t rows = rows_at_a_time(b.width);
    for (size_t top = 0; top < b.rows; top += rows)
        for (size_t left = 0; left < b.width; left += LANES)
            function(&b, column_line(smaller(rows, b.rows - top), b.width - left, b.width),
                     top * b.width + left, left);
}

INLINE lane *sums_at(const normalize_block *b, size_t row, size_t left) {
    return (lane *)b->sums + row * sums_stride(b->width) + left;
}

INLINE void clear_sums(const normalize_block *b) {
    memset(b->sums, 0, 2 * sums_stride(b->width) * sizeof(lane));
}

INLINE void add_band(lane *sums, line l, line_inputs inputs, line_fn *function) {
    store(sums, load(sums) + pass_block(l, 0, l.vectors, inputs, function, false, NULL));
}

INLINE channels channels_at(const normalize_block *b, line l, size_t left) {
    const lane *means = (const lane *)b->statistics + left;
    const vec inverse = load_first(means + b->width, l.tail, 0);
    return (channels){.mean = load_first(means, l.tail, 0),
                      .inverse = inverse,
                      .slope = load_first((const lane *)b->gain + left, l.tail, 0) * inverse};
}

INLINE vec distance(line_values in, const void *pivot) { return in.x - *(const vec *)pivot; }
INLINE vec squared_distance(line_values in, const void *pivot) {
    return distance(in, pivot) * distance(in, pivot);
}

INLINE void measure_band(const normalize_block *b, line l, size_t at, size_t left) {
    const vec pivot = load_first((const lane *)b->gain + left, l.tail, 0);
    const line_inputs in = {1, {(const lane *)b->x + at}, &pivot};
    add_band(sums_at(b, 0, left), l, in, distance);
    add_band(sums_at(b, 1, left), l, in, squared_distance);
}

static void column_moments(const normalize_block *b) {
    clear_sums(b);
    each_band(b, measure_band);
}

INLINE vec result(line_values in, const void *constants) {
    const channels *c = constants;
    return vfma(in.x - c->mean, c->slope, c->shift);
}

INLINE void normalize_band(const normalize_block *b, line l, size_t at, size_t left) {
    channels c = channels_at(b, l, left);
    c.shift = load_first((const lane *)b->bias + left, l.tail, 0);
    map_line(l, (lane *)b->out + at, (line_inputs){1, {(const lane *)b->x + at}, &c}, result);
}

static void columns(const normalize_block *b) { each_band(b, normalize_band); }

INLINE vec normalized(vec x, const channels *c) { return (x - c->mean) * c->inverse; }
INLINE vec tilted(line_values in, const void *c) { return normalized(in.x, c) * in.y; }

INLINE void sum_band(const normalize_block *b, line l, size_t at, size_t left) {
    const channels c = channels_at(b, l, left);
    const lane *g = (const lane *)b->gradient + at;
    add_band(sums_at(b, 0, left), l, (line_inputs){2, {(const lane *)b->x + at, g}, &c}, tilted);
    add_band(sums_at(b, 1, left), l, (line_inputs){1, {g}, NULL}, first_input);
}

static void column_sums(const normalize_block *b) {
    clear_sums(b);
    each_band(b, sum_band);
}

INLINE vec input_gradient(line_values in, const void *constants) {
    const channels *c = constants;
    return vfma(normalized(in.x, c), -c->tilt, in.y - c->drift) * c->slope;
}

INLINE void pull_band_back(const normalize_block *b, line l, size_t at, size_t left) {
    channels c = channels_at(b, l, left);
    c.tilt = load(sums_at(b, 0, left)) / (lane)b->all_rows;
    c.drift = load(sums_at(b, 1, left)) / (lane)b->all_rows;
    const line_inputs in = {2, {(const lane *)b->x + at, (const lane *)b->gradient + at}, &c};
    map_line(l, (lane *)b->out + at, in, input_gradient);
}

static void columns_backward(const normalize_block *b) { each_band(b, pull_band_back); }

static void add_rows(void *out, const void *rows, size_t count, size_t width) {
    for (size_t left = 0; left < width; left += LANES) {
        const line_inputs parts = {1, {(const lane *)rows + left}, NULL};
        store((lane *)out + left, sum_line(column_line(count, LANES, width), parts, first_input));
    }
}

PROVIDE_KERNELS(dtype) {
    normalize_slots[dtype].columns = columns;
    normalize_slots[dtype].column_moments = column_moments;
    normalize_slots[dtype].column_sums = column_sums;
    normalize_slots[dtype].columns_backward = columns_backward;
    normalize_slots[dtype].add_rows = add_rows;
}
