/* Batch normalization, whose statistics are given. A vector of channels keeps them in registers
 * on its way down a block of rows. */
#include "kernels/loops/line.h"
#include "kernels/normalize/slots.h"

typedef struct {
    vec mean, inverse;
    vec slope, shift; /* gain inverse, and the bias */
    vec drift, tilt;  /* backward: the means of g and g n, with n the normalized value */
} channels;

INLINE vec load_channels(const normalize_block *b, const void *table, size_t row, size_t left) {
    return load_first((const lane *)table + row * b->width + left, smaller(LANES, b->width - left),
                      0);
}

INLINE channels channels_at(const normalize_block *b, size_t left) {
    const vec inverse = load_channels(b, b->statistics, 1, left);
    return (channels){.mean = load_channels(b, b->statistics, 0, left),
                      .inverse = inverse,
                      .slope = load_channels(b, b->gain, 0, left) * inverse};
}

INLINE line line_at(const normalize_block *b, size_t left) {
    return column_line(b->rows, b->width - left, b->width);
}

INLINE vec result(line_values in, const void *constants) {
    const channels *c = constants;
    return vfma(in.x - c->mean, c->slope, c->shift);
}

static void columns(const normalize_block *b) {
    for (size_t left = 0; left < b->width; left += LANES) {
        channels c = channels_at(b, left);
        c.shift = load_channels(b, b->bias, 0, left);
        map_line(line_at(b, left), (lane *)b->out + left,
                 (line_inputs){1, {(const lane *)b->x + left}, &c}, result);
    }
}

INLINE vec normalized(vec x, const channels *c) { return (x - c->mean) * c->inverse; }
INLINE vec tilted(line_values in, const void *c) { return normalized(in.x, c) * in.y; }

static void column_sums(const normalize_block *b) {
    for (size_t left = 0; left < b->width; left += LANES) {
        const channels c = channels_at(b, left);
        const line l = line_at(b, left);
        const lane *x = (const lane *)b->x + left;
        const lane *g = (const lane *)b->gradient + left;
        lane *sums = (lane *)b->sums + left;
        store_first(sums, sum_line(l, (line_inputs){2, {x, g}, &c}, tilted), l.tail);
        store_first(sums + b->width, sum_line(l, (line_inputs){1, {g}, NULL}, first_input), l.tail);
    }
}

INLINE vec input_gradient(line_values in, const void *constants) {
    const channels *c = constants;
    return vfma(normalized(in.x, c), -c->tilt, in.y - c->drift) * c->slope;
}

static void columns_backward(const normalize_block *b) {
    for (size_t left = 0; left < b->width; left += LANES) {
        channels c = channels_at(b, left);
        c.tilt = load_channels(b, b->sums, 0, left) / (lane)b->all_rows;
        c.drift = load_channels(b, b->sums, 1, left) / (lane)b->all_rows;
        const lane *x = (const lane *)b->x + left;
        const lane *g = (const lane *)b->gradient + left;
        map_line(line_at(b, left), (lane *)b->out + left, (line_inputs){2, {x, g}, &c},
                 input_gradient);
    }
}

static void add_rows(void *out, const void *rows, size_t count, size_t width) {
    for (size_t left = 0; left < width; left += LANES) {
        const line l = column_line(count, width - left, width);
        const line_inputs parts = {1, {(const lane *)rows + left}, NULL};
        store_first((lane *)out + left, sum_line(l, parts, first_input), l.tail);
    }
}

PROVIDE_KERNELS(dtype) {
    normalize_slots[dtype].columns = columns;
    normalize_slots[dtype].column_sums = column_sums;
    normalize_slots[dtype].columns_backward = columns_backward;
    normalize_slots[dtype].add_rows = add_rows;
}
