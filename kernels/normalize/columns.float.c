/* Batch and group normalization. A band of rows goes at a time, from left to right, so that memory
 * is read nearly in order and the rows share each load of a constant. */
#include "kernels/loops/ahead.h"
#include "kernels/loops/line.h"
#include "kernels/normalize/slots.h"

enum { BAND = 4 };

typedef struct {
    vec of[COLUMN_CONSTANTS];
} constants;

/* A result, or terms for the two sums. */
typedef struct {
    vec first, second;
} outcome;

typedef outcome column_fn(vec x, vec g, const constants *c);

enum { READS_GRADIENT = 1, WRITES = 2 };

INLINE void run_tile(const normalize_block *b, size_t at, size_t left, size_t rows, size_t count,
                     unsigned use, column_fn *function) {
    const size_t stride = sums_stride(b->width);
    constants c;
    UNROLLED for (size_t k = 0; k < COLUMN_CONSTANTS; k++) c.of[k] =
        load((const lane *)b->constants + k * stride + left);
    outcome each[BAND];
    UNROLLED for (size_t i = 0; i < rows; i++) {
        const size_t place = at + i * b->width + left;
        const vec g = use & READS_GRADIENT ? load_first((const lane *)b->gradient + place, count, 0)
                                           : splat(0);
        each[i] = function(load_first((const lane *)b->x + place, count, 0), g, &c);
    }
    if (use & WRITES) {
        UNROLLED for (size_t i = 0; i < rows; i++)
            update_first((lane *)b->out + at + i * b->width + left, each[i].first, count);
        return;
    }
    UNROLLED for (size_t i = 1; i < rows; i++) each[0] =
        (outcome){each[0].first + each[i].first, each[0].second + each[i].second};
    lane *sums = (lane *)b->sums + left;
    store(sums, load(sums) + zero_unless(first_lanes(count), each[0].first));
    store(sums + stride, load(sums + stride) + zero_unless(first_lanes(count), each[0].second));
}

/* A tile's share of what comes next, taken in the order of memory. */
INLINE void prefetch_share(const prefetch_hint *next, size_t first, unsigned use) {
    UNROLLED for (size_t i = 0; i < BAND * LANES; i += LINE_LANES) {
        prefetch_address(next->input + (first + i) * next->size);
        if (use & READS_GRADIENT) prefetch_address(next->second_input + (first + i) * next->size);
        if (use & WRITES) prefetch_address(next->output + (first + i) * next->size);
    }
}

INLINE void run_band(const normalize_block *b, size_t top, size_t rows, size_t width, unsigned use,
                     column_fn *function) {
    const size_t at = top * b->width;
    size_t left = 0;
    for (; left + LANES <= width; left += LANES) {
        if (rows == BAND) prefetch_share(&b->next, at + BAND * left, use);
        run_tile(b, at, left, rows, LANES, use, function);
    }
    if (left < width) run_tile(b, at, left, rows, (width - left) % LANES, use, function);
}

INLINE void each_band(const normalize_block *block, unsigned use, column_fn *function) {
    const normalize_block b = *block;
    size_t top = 0;
    for (; top + BAND <= b.rows; top += BAND) run_band(&b, top, BAND, b.width, use, function);
    for (; top <= b.rows; top++)
        run_band(&b, top, 1, top < b.rows ? b.width : b.last_width, use, function);
}

INLINE vec deviation(vec x, const constants *c) {
    return vfma(x, c->of[COLUMN_UNIT], -c->of[COLUMN_CENTER]);
}

INLINE outcome moments(vec x, vec g, const constants *c) {
    (void)g;
    return (outcome){deviation(x, c), deviation(x, c) * deviation(x, c)};
}

INLINE outcome result(vec x, vec g, const constants *c) {
    (void)g;
    return (outcome){.first = vfma(deviation(x, c), c->of[COLUMN_FACTOR], c->of[COLUMN_SHIFT])};
}

INLINE outcome gradient_terms(vec x, vec g, const constants *c) {
    g *= c->of[COLUMN_FACTOR];
    return (outcome){deviation(x, c) * c->of[COLUMN_INVERSE] * g, g};
}

INLINE outcome input_gradient(vec x, vec g, const constants *c) {
    const vec pull = vfma(g, c->of[COLUMN_FACTOR], c->of[COLUMN_SHIFT]);
    const vec n = deviation(x, c) * c->of[COLUMN_INVERSE];
    return (outcome){.first = vfma(n, c->of[COLUMN_TILT], pull) * c->of[COLUMN_SCALE]};
}

static void column_moments(const normalize_block *b) { each_band(b, 0, moments); }
static void columns(const normalize_block *b) { each_band(b, WRITES, result); }
static void column_sums(const normalize_block *b) { each_band(b, READS_GRADIENT, gradient_terms); }
static void columns_backward(const normalize_block *b) {
    each_band(b, READS_GRADIENT | WRITES, input_gradient);
}

static void add_rows(double *out, const void *rows, size_t count, size_t stride, size_t width) {
    enum { VECTORS = 16 / LANES };
    for (size_t left = 0; left < width; left += 16) {
        totals sums[VECTORS];
        UNROLLED for (size_t j = 0; j < VECTORS; j++) sums[j] = (totals){{0}, {0}};
        for (size_t i = 0; i < count; i++) {
            UNROLLED for (size_t j = 0; j < VECTORS; j++) sums[j] =
                add_to_totals(sums[j], load((const lane *)rows + i * stride + left + j * LANES));
        }
        /* Totals start with their lanes as doubles. */
        UNROLLED for (size_t j = 0; j < VECTORS; j++) {
            memcpy(out + left + j * LANES, &sums[j].first, VECTOR_BYTES);
            if (LANE_BITS == 32)
                memcpy(out + left + j * LANES + LANES / 2, &sums[j].second, VECTOR_BYTES);
        }
    }
}

PROVIDE_KERNELS(dtype) {
    normalize_slots[dtype].columns = columns;
    normalize_slots[dtype].column_moments = column_moments;
    normalize_slots[dtype].column_sums = column_sums;
    normalize_slots[dtype].columns_backward = columns_backward;
    normalize_slots[dtype].add_rows = add_rows;
}
