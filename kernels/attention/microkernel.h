/* The one matrix product of blocked attention. Elements of A are broadcast, so it has any strides.
 * B and C lie in scratch memory, in rows of whole vectors, so there are no tails. */
#ifndef KERNELS_ATTENTION_MICROKERNEL_H
#define KERNELS_ATTENTION_MICROKERNEL_H

#include "kernels/attention/lookahead.h"

enum { TILE_ROWS = VECTOR_REGISTERS > 16 ? 8 : 6, TILE_VECTORS = 2 };
enum { NARROW_ROWS = 8 }; /* with one vector, so many hide the latency of their sums */

typedef struct {
    size_t m, vectors, k;
    const lane *a, *b;
    lane *c;
    size_t a_row, a_column, b_row, c_row; /* strides */
    bool accumulate;
    /* Zero times anything is zero, so that a hidden NaN stays hidden. Finite operands give the same
     * bits either way. */
    bool guarded;
    lookahead *ahead;
} block_product;

INLINE vec guarded_fma(vec a, vec b, vec sum) {
    return vfma(zero_unless((mask)(b != 0), a), zero_unless((mask)(a != 0), b), sum);
}

INLINE void multiply_tile(const block_product *p, size_t row, size_t column, size_t rows,
                          size_t vectors, bool guarded) {
    vec sums[NARROW_ROWS][TILE_VECTORS];
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < vectors; j++) sums[i][j] = splat(0);
    }
    const size_t a_row = p->a_row, a_column = p->a_column, b_row = p->b_row, c_row = p->c_row;
    const lane *a = p->a + row * a_row, *b = p->b + column;
    for (size_t left = p->k; left > 0; left--, a += a_column, b += b_row) {
        vec factors[TILE_VECTORS];
        UNROLLED for (size_t j = 0; j < vectors; j++) factors[j] = load(b + j * LANES);
        UNROLLED for (size_t i = 0; i < rows; i++) {
            const vec x = splat(a[i * a_row]);
            UNROLLED for (size_t j = 0; j < vectors; j++) sums[i][j] =
                guarded ? guarded_fma(x, factors[j], sums[i][j]) : vfma(x, factors[j], sums[i][j]);
        }
    }
    lane *c = p->c + row * c_row + column;
    if (p->accumulate) {
        UNROLLED for (size_t i = 0; i < rows; i++) {
            UNROLLED for (size_t j = 0; j < vectors; j++) sums[i][j] +=
                load(c + i * c_row + j * LANES);
        }
    }
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < vectors; j++) store(c + i * c_row + j * LANES, sums[i][j]);
    }
}

/* A tile of two rows would wait on its own sums, so a rest of two is taken as four and four. */
INLINE void multiply_columns(const block_product *p, size_t column, size_t vectors) {
    const size_t m = p->m, tall = vectors == 1 ? NARROW_ROWS : TILE_ROWS;
    size_t row = 0;
    for (; row + tall <= m && m - row != tall + 2; row += tall) {
        look_ahead(p->ahead);
        multiply_tile(p, row, column, tall, vectors, false);
    }
    for (; row + 4 <= m; row += 4) multiply_tile(p, row, column, 4, vectors, false);
    if (row + 2 <= m) multiply_tile(p, row, column, 2, vectors, false);
    if (m % 2) multiply_tile(p, m - 1, column, 1, vectors, false);
}

/* C = A B, or C += A B. */
static __attribute__((noinline)) void multiply(const block_product *p) {
    size_t j = 0;
    if (RARELY(p->guarded)) {
        for (; j < p->vectors; j++)
            for (size_t row = 0; row < p->m; row++) multiply_tile(p, row, j * LANES, 1, 1, true);
        return;
    }
    for (; j + TILE_VECTORS <= p->vectors; j += TILE_VECTORS)
        multiply_columns(p, j * LANES, TILE_VECTORS);
    if (j < p->vectors) multiply_columns(p, j * LANES, 1);
}

#endif
