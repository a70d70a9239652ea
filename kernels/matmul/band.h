/* The product of a few rows with a large b, which is streamed once and never packed. A small corner
 * of a stays in registers while a band of b's rows passes by, and the sums wait in L1. */
#ifndef KERNELS_MATMUL_BAND_H
#define KERNELS_MATMUL_BAND_H

#include "kernels/matmul/tile.h"

enum { BAND_DEPTH = 4, BAND_ROWS = LANE_BITS >= 32 ? 3 : 1 };

/* c += a b, for `rows` rows of a and `depth` contiguous rows of b. */
typedef struct {
    matrix a;
    const lane *b;
    lane *c;
    ptrdiff_t b_stride, c_stride;
    size_t columns;
    const lane *ahead; /* two rows of b to prefetch */
} band;

INLINE void add_band_columns(const band *s, vec factors[BAND_ROWS][BAND_DEPTH], int rows, int depth,
                             size_t left, size_t count) {
    vec sums[BAND_ROWS];
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) sums[i] =
        load_first(s->c + i * s->c_stride + left, count, 0);
    UNROLLED for (ptrdiff_t k = 0; k < depth; k++) {
        vec row = load_first(s->b + k * s->b_stride + left, count, 0);
        UNROLLED for (int i = 0; i < rows; i++) sums[i] = multiply_add(factors[i][k], row, sums[i]);
    }
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++)
        store_first(s->c + i * s->c_stride + left, sums[i], count);
}

INLINE void add_band(const band *given, int rows, int depth) {
    const band s = *given;
    vec factors[BAND_ROWS][BAND_DEPTH];
    UNROLLED for (ptrdiff_t i = 0; i < rows; i++) {
        UNROLLED for (ptrdiff_t k = 0; k < depth; k++) factors[i][k] =
            splat(((const lane *)s.a.data)[i * s.a.row_stride + k * s.a.column_stride]);
    }
    size_t left = 0;
    for (; left + LINE_LANES <= s.columns; left += LINE_LANES) {
        if (rows > 1) prefetch(s.ahead, (ptrdiff_t)left);
        if (rows > 1) prefetch(s.ahead, (ptrdiff_t)left + s.b_stride);
        UNROLLED for (size_t j = 0; j < LINE_LANES; j += LANES)
            add_band_columns(&s, factors, rows, depth, left + j, LANES);
    }
    for (; left < s.columns; left += LANES)
        add_band_columns(&s, factors, rows, depth, left, smaller(LANES, s.columns - left));
}

static void add_row_to_row(const band *s) { add_band(s, 1, 1); }

static __attribute__((noinline)) void add_band_to_rows(const band *s, size_t rows) {
    UNROLLED for (int count = 1; count <= BAND_ROWS; count++) if (rows == (size_t)count)
        add_band(s, count, BAND_DEPTH);
}

#endif
