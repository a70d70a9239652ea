/* Products whose b stays in L1, with AVX2. A tile is then soon over, so they take narrow ones:
 * eight sums leave the processor room to start on the next tile meanwhile, which twelve do not. */
#ifndef KERNELS_MATMUL_RESIDENT_H
#define KERNELS_MATMUL_RESIDENT_H

#include "kernels/matmul/narrow.h"
#include "kernels/matmul/parts.h"

enum {
    LONGEST_UNFETCHED = 4 * LINE_LANES, /* a row of a that the processor prefetches well itself */
    SHALLOW_DEPTH = 48,
    SHALLOW_LANES = 2 * SMALL_MATRIX_BYTES / SHALLOW_DEPTH / sizeof(lane), /* in a and b together */
    /* Past this, so many shallow blocks would drift more than full ones. */
    MOST_SHALLOW_DEPTH = SHALLOW_DEPTH * BLOCK_DEPTH
};

/* A last tile that overlaps the one before must waste little. */
INLINE bool suits_resident_tiles(const matrix_product *p) {
    return HAS_TIGHT_TILES && p->n % NARROW_WIDTH == 0 &&
           (p->m % NARROW_ROWS == 0 || p->m >= 16 * NARROW_ROWS);
}

/* Whether a shallow block of a transposed a and of b stays in L1 as it lies, as for the gradient of
 * a small layer's weights. It decides the order of additions, so no tile's size has a say. */
INLINE bool suits_shallow_blocks(const matrix_product *p) {
    const size_t a_lanes = (size_t)p->a.column_stride, b_lanes = (size_t)p->b.row_stride;
    return HAS_TIGHT_TILES && p->a.row_stride == 1 && p->b.column_stride == 1 &&
           p->k > BLOCK_DEPTH && p->k <= MOST_SHALLOW_DEPTH && p->whole_n % NARROW_WIDTH == 0 &&
           a_lanes <= SHALLOW_LANES && b_lanes <= SHALLOW_LANES - a_lanes;
}

/* Starts `ahead` elements into an operand, and covers `extent` while the product runs. */
INLINE fetcher fetcher_of(const matrix_product *p, matrix operand, ptrdiff_t ahead,
                          ptrdiff_t extent) {
    const size_t steps = p->k < NARROW_STEP ? 1 : p->k / NARROW_STEP;
    const size_t turns = p->m / NARROW_ROWS * (p->n / NARROW_WIDTH) * steps;
    return (fetcher){operand.data, (size_t)ahead, smaller(LINE_LANES, (size_t)extent / turns)};
}

/* Under a transposed a, a block fetches the next one, and so does a matrix of a batch. Otherwise a
 * is fetched two tiles ahead. */
static __attribute__((noinline)) void multiply_and_fetch(const matrix_product *given,
                                                         ptrdiff_t a_stride, ptrdiff_t b_stride) {
    const matrix_product p = *given;
    const bool is_transposed = p.a.column_stride != 1;
    const ptrdiff_t a_extent =
        is_transposed ? (ptrdiff_t)p.k * p.a.column_stride : (ptrdiff_t)p.m * p.a.row_stride;
    const ptrdiff_t b_extent = (ptrdiff_t)p.k * p.b.row_stride;
    const ptrdiff_t a_ahead = is_transposed ? a_extent
                              : a_stride    ? a_stride
                                            : 2 * NARROW_ROWS * p.a.row_stride;
    const ptrdiff_t b_ahead = is_transposed ? b_extent : b_stride;
    fetcher fetchers[] = {fetcher_of(&p, p.a, a_ahead, a_extent),
                          fetcher_of(&p, p.b, b_ahead, b_ahead ? b_extent : 0)};
    multiply_narrow_batch(p, (narrow_row){NARROW_VECTORS, LANES, false, true}, 1, 0, 0, fetchers);
}

/* A product that suits_resident_tiles. Its a has contiguous rows, or it is a shallow block. The
 * strides lead to the next operands of a batch, or are 0. */
INLINE void multiply_resident(const matrix_product *p, ptrdiff_t a_stride, ptrdiff_t b_stride) {
    if (p->a.column_stride == 1 && p->k <= LONGEST_UNFETCHED && p->m % NARROW_ROWS == 0 &&
        !b_stride)
        multiply_narrow(p, 1, 0, 0);
    else
        multiply_and_fetch(p, a_stride, b_stride);
}

#endif
