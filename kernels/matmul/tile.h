/* The register tile of the matrix product: a few rows of a, broadcast, against a panel of b. */
#ifndef KERNELS_MATMUL_TILE_H
#define KERNELS_MATMUL_TILE_H

#include "kernels/simd/vector.h"

/* The sums, one row of b and one element of a fill the registers. */
enum { TILE_ROWS = 6, TILE_VECTORS = VECTOR_REGISTERS / 8, PANEL_WIDTH = TILE_VECTORS * LANES };

#if LANE_IS_FLOAT
#define multiply_add vfma
#else
INLINE vec multiply_add(vec a, vec b, vec c) { return a * b + c; }
#endif

/* c = a b + addend. Rows of b may be read in whole vectors. An addend of stride 0 is a bias. */
typedef struct {
    size_t depth, columns;
    const lane *a, *b, *addend;
    lane *c;
    ptrdiff_t a_row_stride, a_column_stride, b_stride, c_stride, addend_stride;
} tile;

INLINE void store_sums(const tile *t, vec sums[TILE_ROWS][TILE_VECTORS], int rows, int vectors,
                       size_t last_count) {
    lane *c = t->c;
    const lane *addend = t->addend;
    const ptrdiff_t c_stride = t->c_stride;
    const ptrdiff_t addend_stride = t->addend_stride;
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) {
            size_t count = j == vectors - 1 ? last_count : LANES;
            if (addend) sums[i][j] += load_first(addend + i * addend_stride + j * LANES, count, 0);
            store_first(c + i * c_stride + j * LANES, sums[i][j], count);
        }
    }
}

INLINE void multiply_tile(const tile *t, int rows, int vectors) {
    vec sums[TILE_ROWS][TILE_VECTORS] = {{{0}}};
    const lane *a = t->a;
    const lane *b = t->b;
    const ptrdiff_t a_row_stride = t->a_row_stride;
    const ptrdiff_t a_column_stride = t->a_column_stride;
    const ptrdiff_t b_stride = t->b_stride;
    _Pragma("GCC unroll 2") for (size_t left = t->depth; left > 0;
                                 left--, a += a_column_stride, b += b_stride) {
        vec row[TILE_VECTORS];
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) row[j] = load(b + j * LANES);
        UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
            vec factor = splat(a[i * a_row_stride]);
            UNROLLED for (int j = 0; j < vectors; j++) sums[i][j] =
                multiply_add(factor, row[j], sums[i][j]);
        }
    }
    if (t->columns == (size_t)vectors * LANES)
        store_sums(t, sums, rows, vectors, LANES);
    else
        store_sums(t, sums, rows, vectors, t->columns % LANES);
}

INLINE void multiply_rows(const tile *t, int rows) {
    size_t vectors = (t->columns + LANES - 1) / LANES;
    UNROLLED for (int count = TILE_VECTORS; count > 0; count--) if (vectors == (size_t)count)
        multiply_tile(t, rows, count);
}

static void multiply_1_row(const tile *t) { multiply_rows(t, 1); }
static void multiply_2_rows(const tile *t) { multiply_rows(t, 2); }
static void multiply_3_rows(const tile *t) { multiply_rows(t, 3); }
static void multiply_4_rows(const tile *t) { multiply_rows(t, 4); }
static void multiply_5_rows(const tile *t) { multiply_rows(t, 5); }
static void multiply_6_rows(const tile *t) { multiply_rows(t, 6); }

static void (*const tile_for_rows[TILE_ROWS + 1])(const tile *) = {NULL,
                                                                   multiply_1_row,
                                                                   multiply_2_rows,
                                                                   multiply_3_rows,
                                                                   multiply_4_rows,
                                                                   multiply_5_rows,
                                                                   multiply_6_rows};

#endif
