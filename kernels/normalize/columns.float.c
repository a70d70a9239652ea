/* Batch and group normalization. A band of rows goes at a time, from left to right, so that they
 * share each load of a constant. It has one row from each quarter of the block, so that memory sees
 * long streams. */
#include "kernels/loops/ahead.h"
#include "kernels/loops/line.h"
#include "kernels/normalize/access.h"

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

/* Constant after inlining. */
typedef struct {
    unsigned use;
    column_fn *function;
    tn_dtype stored;
} variant;

/* In elements. */
typedef struct {
    size_t at, apart, rows;
} band;

/* For `count` columns, though x may be read for `loaded`. */
INLINE void run_tile(const normalize_block *b, band own, size_t left, size_t count, size_t loaded,
                     variant v) {
    const size_t stride = sums_stride(b->width);
    constants c;
    UNROLLED for (size_t k = 0; k < COLUMN_CONSTANTS; k++) c.of[k] =
        load((const lane *)b->constants + k * stride + left);
    outcome each[BAND];
    UNROLLED for (size_t i = 0; i < own.rows; i++) {
        const size_t place = own.at + i * own.apart + left;
        const vec g = v.use & READS_GRADIENT
                          ? load_first((const lane *)b->gradient + place, count, 0)
                          : splat(0);
        each[i] = v.function(load_x(b, place, loaded, v.stored), g, &c);
    }
    if (v.use & WRITES) {
        UNROLLED for (size_t i = 0; i < own.rows; i++)
            store_result(b, own.at + i * own.apart + left, each[i].first, count, v.stored);
        return;
    }
    UNROLLED for (size_t i = 1; i < own.rows; i++) each[0] =
        (outcome){each[0].first + each[i].first, each[0].second + each[i].second};
    lane *sums = (lane *)b->sums + left;
    store(sums, load(sums) + zero_unless(first_lanes(count), each[0].first));
    store(sums + stride, load(sums + stride) + zero_unless(first_lanes(count), each[0].second));
}

/* A tile's share of the next staged block, taken in the order of memory. */
INLINE void prefetch_share(const prefetch_hint *next, size_t first, unsigned use) {
    UNROLLED for (size_t i = 0; i < BAND * LANES; i += LINE_LANES) {
        prefetch_address(next->input + (first + i) * next->size);
        prefetch_address(next->second_input + (first + i) * next->size);
        if (use & WRITES) prefetch_address(next->output + (first + i) * next->size);
    }
}

/* Halves have no masked load, so a row's last vector runs on into the next, where there is one. */
INLINE void run_band(const normalize_block *b, band own, size_t width, variant v) {
    size_t left = 0;
    for (; left + LANES <= width; left += LANES) {
        if (own.rows == BAND && v.use & READS_GRADIENT && b->next.size)
            prefetch_share(&b->next, BAND * (own.at + left), v.use);
        run_tile(b, own, left, LANES, LANES, v);
    }
    const size_t count = (width - left) % LANES;
    if (count)
        run_tile(b, own, left, count, v.stored != LANE_DTYPE && own.rows == BAND ? LANES : count,
                 v);
}

INLINE void each_band(const normalize_block *block, variant v) {
    const normalize_block b = *block;
    const size_t spare = v.stored != LANE_DTYPE && b.width % LANES ? LANES / b.width + 1 : 0;
    const size_t bands = (b.rows - smaller(spare, b.rows)) / BAND;
    for (size_t i = 0; i < bands; i++)
        run_band(&b, (band){i * b.width, bands * b.width, BAND}, b.width, v);
    for (size_t top = bands * BAND; top <= b.rows; top++)
        run_band(&b, (band){top * b.width, 0, 1}, top < b.rows ? b.width : b.last_width, v);
}

INLINE void in_any_dtype(const normalize_block *b, unsigned use, column_fn *function) {
    if (LANE_BITS == 64 || b->stored == LANE_DTYPE)
        each_band(b, (variant){use, function, LANE_DTYPE});
    else if (b->stored == TN_F16)
        each_band(b, (variant){use, function, TN_F16});
    else
        each_band(b, (variant){use, function, TN_BF16});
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

static void column_moments(const normalize_block *b) { in_any_dtype(b, 0, moments); }
static void columns(const normalize_block *b) { in_any_dtype(b, WRITES, result); }
static void column_sums(const normalize_block *b) {
    each_band(b, (variant){READS_GRADIENT, gradient_terms, LANE_DTYPE});
}
static void columns_backward(const normalize_block *b) {
    each_band(b, (variant){READS_GRADIENT | WRITES, input_gradient, LANE_DTYPE});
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
