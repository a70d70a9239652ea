/* The strategy for few columns of B, where A and B are both contiguous along K, GEMV included. Each
 * element of C is a dot product, vectorized along K. A streams past once, and nothing is packed. */
#ifndef KERNELS_MATMUL_DOTS_H
#define KERNELS_MATMUL_DOTS_H

#include "kernels/loops/fold.h"
#include "kernels/matmul/microkernel.h"
#include "kernels/tuning.h"

/* The sums of a tile, a vector of each column and one of a row fill 16 registers. GEMV takes twice
 * the rows, to hide the latency of its multiply-adds. */
enum { DOT_ROWS = 4, DOT_COLUMNS = LANE_IS_FLOAT ? 3 : 1, GEMV_ROWS = 8, MOST_DOTS = 12 };

typedef struct {
    const lane *rows[GEMV_ROWS], *columns[DOT_COLUMNS];
    vec sums[(MOST_DOTS + LANES - 1) / LANES * LANES];
} dot_tile;

INLINE void add_dot_step(dot_tile *t, int rows, int columns, size_t k, size_t lanes) {
    vec of_b[DOT_COLUMNS];
    UNROLLED for (int j = 0; j < columns; j++) of_b[j] = load_lanes(t->columns[j] + k, lanes);
    UNROLLED for (int i = 0; i < rows; i++) {
        const vec of_a = opaque(load_lanes(t->rows[i] + k, lanes));
        UNROLLED for (int j = 0; j < columns; j++) t->sums[j * rows + i] =
            opaque(multiply_add(of_a, of_b[j], t->sums[j * rows + i]));
    }
}

/* The tile at `top` and `left`. Rows past the last repeat it. The tiles of a row take turns to
 * prefetch the next rows of A; GEMV reads fast enough for the hardware to do that. */
INLINE void multiply_dot_tile(const matrix_product *p, matrix addend, size_t top, size_t left,
                              int rows, int columns) {
    const size_t height = smaller((size_t)rows, p->m - top);
    dot_tile t;
    UNROLLED for (size_t i = 0; i < COUNT_OF(t.sums); i++) t.sums[i] = (vec){0};
    UNROLLED for (int i = 0; i < rows; i++) t.rows[i] =
        i ? t.rows[i - 1] + ((size_t)i < height ? p->a.row_stride : 0) : at(p->a, top, 0);
    UNROLLED for (int j = 0; j < columns; j++) t.columns[j] = at(p->b, 0, left + j);
    const ptrdiff_t ahead = (DOT_ROWS + (ptrdiff_t)left / DOT_COLUMNS % DOT_ROWS) * p->a.row_stride;
    size_t k = 0;
    for (; k + LINE_LANES <= p->k; k += LINE_LANES) {
        if (rows == DOT_ROWS) prefetch(t.rows[0], ahead + (ptrdiff_t)k);
        UNROLLED for (size_t part = 0; part < LINE_LANES; part += LANES)
            add_dot_step(&t, rows, columns, k + part, LANES);
    }
    for (; k < p->k; k += LANES) add_dot_step(&t, rows, columns, k, smaller(LANES, p->k - k));
    lane dots[COUNT_OF(t.sums)];
    UNROLLED for (int i = 0; i < rows * columns; i++) {
        if (LANE_BITS < 32) dots[i] = sum_lanes(t.sums[i]);
        if (LANE_BITS >= 32 && i % LANES == 0) store(dots + i, combine_each(t.sums + i, plus));
    }
    UNROLLED for (size_t i = 0; i < (size_t)rows * columns; i++) {
        const size_t row = top + i % rows, column = left + i / rows;
        if (i % rows < height)
            *at(p->c, row, column) = addend.data ? dots[i] + *at(addend, row, column) : dots[i];
    }
}

/* C = A B + addend, for a C and an addend of any strides. */
static __attribute__((noinline)) void multiply_by_dots(const matrix_product *p, matrix addend) {
    const size_t kc = tuned_gemm_kc * LANES; /* as many terms in each lane as elsewhere */
    for (size_t pc = 0; pc < p->k; pc += kc, addend = p->c) {
        const matrix_product block = block_of(p, pc, kc, 0, p->n);
        size_t top = 0;
        for (; LANE_IS_FLOAT && p->n == 1 && top + GEMV_ROWS <= p->m; top += GEMV_ROWS)
            multiply_dot_tile(&block, addend, top, 0, GEMV_ROWS, 1);
        for (; top < p->m; top += DOT_ROWS) {
            for (size_t left = 0, columns = 0; left < p->n; left += columns) {
                columns = next_rows(p->n - left, DOT_COLUMNS);
                WITH_CONSTANT_ROWS(columns, DOT_COLUMNS,
                                   multiply_dot_tile(&block, addend, top, left, DOT_ROWS, ROWS))
            }
        }
    }
}

#endif
