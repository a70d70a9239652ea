/* Sparse by dense. A strip of an output row stays in registers while a block of that row's entries
 * is added to it; summing in blocks also slows the growth of the rounding error. */
#include "kernels/simd/vector.h"
#include "kernels/sparse/slots.h"

enum { BLOCK = 128, WIDE_STRIP = 8, NARROW_STRIP = 2 };

/* out = or += the sum of weights[e * weight_step] * dense[columns[e]], perhaps times i. */
typedef struct {
    lane *out;
    const lane *weights, *dense;
    const int64_t *columns;
    size_t count, weight_step, width;
    bool adds, times_i;
} block;

INLINE vec add_product(vec sum, lane weight, vec x) {
#if LANE_IS_FLOAT
    return vfma(splat(weight), x, sum);
#else
    return sum + times(splat(weight), x);
#endif
}

INLINE vec times_i(vec pairs) {
    const vec swapped = swap_lanes(pairs, 1);
    return choose((mask)((lane_indices() & 1) == 0), -swapped, swapped);
}

INLINE void sum_strip(const block *b, size_t left, size_t vectors, size_t lanes) {
    vec sums[WIDE_STRIP];
    UNROLLED for (size_t j = 0; j < vectors; j++) sums[j] = splat(0);
    for (size_t e = 0; e < b->count; e++) {
        const lane *row = b->dense + (size_t)b->columns[e] * b->width + left;
        const lane weight = b->weights[e * b->weight_step];
        UNROLLED for (size_t j = 0; j < vectors; j++) sums[j] =
            add_product(sums[j], weight, load_first(row + j * LANES, lanes, 0));
    }
    UNROLLED for (size_t j = 0; j < vectors; j++) {
        lane *out = b->out + left + j * LANES;
        if (LANE_IS_FLOAT && b->times_i) sums[j] = times_i(sums[j]);
        store_first(out, b->adds ? load_first(out, lanes, 0) + sums[j] : sums[j], lanes);
    }
}

/* The factor 1U keeps narrow integers from being multiplied as signed ints. */
INLINE void sum_column(const block *b) {
    lane sum = 0;
    for (size_t e = 0; e < b->count; e++) sum += 1U * b->weights[e] * b->dense[b->columns[e]];
    *b->out = b->adds ? *b->out + sum : sum;
}

INLINE void sum_block(const block *b) {
    size_t left = 0;
    for (; left + WIDE_STRIP * LANES <= b->width; left += WIDE_STRIP * LANES)
        sum_strip(b, left, WIDE_STRIP, LANES);
    for (; left + NARROW_STRIP * LANES <= b->width; left += NARROW_STRIP * LANES)
        sum_strip(b, left, NARROW_STRIP, LANES);
    for (; left < b->width; left += LANES) sum_strip(b, left, 1, smaller(LANES, b->width - left));
}

static void multiply(const compressed_product *product, int64_t first, int64_t last) {
    const compressed_product p = *product;
    const size_t parts = LANE_IS_FLOAT && p.is_complex ? 2 : 1;
    for (int64_t row = first; row < last; row++) {
        const size_t start = (size_t)p.starts[row];
        const size_t end = (size_t)p.starts[row + 1];
        for (size_t at = start; at == start || at < end; at += BLOCK) {
            for (size_t part = 0; part < parts; part++) {
                const block b = {.out = (lane *)p.out + (size_t)row * p.width,
                                 .weights = (const lane *)p.values + at * parts + part,
                                 .dense = p.dense,
                                 .columns = p.columns + at,
                                 .count = smaller(BLOCK, end - at),
                                 .weight_step = parts,
                                 .width = p.width,
                                 .adds = at > start || part,
                                 .times_i = part};
                if (p.width == 1)
                    sum_column(&b);
                else
                    sum_block(&b);
            }
        }
    }
}

PROVIDE_KERNELS(dtype) { sparse_slots[dtype].multiply = multiply; }
