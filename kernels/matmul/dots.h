/* The strategy for few rows of A, where A and B are both contiguous along K, GEMV included. Each
 * element of C is a dot product, vectorized along K. B streams past once, and nothing is packed. */
#ifndef KERNELS_MATMUL_DOTS_H
#define KERNELS_MATMUL_DOTS_H

#include "kernels/loops/fold.h"
#include "kernels/matmul/microkernel.h"
#include "kernels/tuning.h"

/* The sums of a tile, a vector of each row and one of a column fill 16 registers. GEMV takes twice
 * the columns, to hide the latency of its multiply-adds. */
enum { DOT_ROWS = LANE_IS_FLOAT ? 3 : 1, DOT_COLUMNS = 4, GEMV_COLUMNS = 8, MOST_DOTS = 12 };

typedef struct {
    const lane *rows[DOT_ROWS];
    const b_element *columns[GEMV_COLUMNS];
    vec sums[(MOST_DOTS + LANES - 1) / LANES * LANES];
} dot_tile;

INLINE bool is_gemv(const matrix_product *p) {
    return LANE_IS_FLOAT && p->m == 1 && p->n > DOT_COLUMNS;
}

INLINE void add_dot_step(dot_tile *t, int rows, int columns, size_t k, size_t lanes) {
    vec of_a[DOT_ROWS];
    UNROLLED for (int i = 0; i < rows; i++) of_a[i] = load_lanes(t->rows[i] + k, lanes);
    UNROLLED for (int j = 0; j < columns; j++) {
        const vec of_b = opaque(load_b(t->columns[j] + k, lanes));
        UNROLLED for (int i = 0; i < rows; i++) t->sums[i * columns + j] =
            opaque(multiply_add(of_a[i], of_b, t->sums[i * columns + j]));
    }
}

/* The tile at `top` and `left`. Its columns are `apart`, so that memory sees several long streams;
 * those past the end repeat the last. The tiles below take turns to prefetch what follows each. */
INLINE void multiply_dot_tile(const matrix_product *p, matrix addend, size_t top, size_t left,
                              size_t apart, int rows, int columns) {
    enum { STEP = LINE_BYTES / sizeof(b_element) };
    const ptrdiff_t step = (ptrdiff_t)apart * p->b.column_stride;
    dot_tile t;
    UNROLLED for (size_t i = 0; i < COUNT_OF(t.sums); i++) t.sums[i] = (vec){0};
    UNROLLED for (int i = 0; i < rows; i++) t.rows[i] = at(p->a, top + i, 0);
    UNROLLED for (int j = 0; j < columns; j++) t.columns[j] =
        j ? t.columns[j - 1] + (left + j * apart < p->n ? step : 0) : b_at(p->b, 0, left);
    const size_t next = left + top / DOT_ROWS % DOT_COLUMNS * apart + 1;
    const b_element *upcoming = b_at(p->b, 0, smaller(next, p->n - 1));
    size_t k = 0;
    for (; k + STEP <= p->k; k += STEP) {
        if (columns == DOT_COLUMNS && top) __builtin_prefetch(upcoming + k);
        UNROLLED for (size_t part = 0; part < STEP; part += LANES)
            add_dot_step(&t, rows, columns, k + part, LANES);
    }
    for (; k < p->k; k += LANES) add_dot_step(&t, rows, columns, k, smaller(LANES, p->k - k));
    lane dots[COUNT_OF(t.sums)];
    UNROLLED for (int i = 0; i < rows * columns; i++) {
        if (LANE_BITS < 32) dots[i] = sum_lanes(t.sums[i]);
        if (LANE_BITS >= 32 && i % LANES == 0) store(dots + i, combine_each(t.sums + i, plus));
    }
    UNROLLED for (size_t i = 0; i < (size_t)rows * columns; i++) {
        const size_t row = top + i / columns, column = left + i % columns * apart;
        if (column < p->n)
            *at(p->c, row, column) = addend.data ? dots[i] + *at(addend, row, column) : dots[i];
    }
}

/* The tiles from `left` to `end`, for one block of K. */
static void multiply_dot_block(const matrix_product *given, matrix addend, size_t left, size_t end,
                               size_t apart) {
    const matrix_product p = *given;
    for (; left < end; left++) {
        if (is_gemv(&p)) {
            multiply_dot_tile(&p, addend, 0, left, apart, 1, GEMV_COLUMNS);
            continue;
        }
        for (size_t top = 0, rows = 0; top < p.m; top += rows) {
            rows = next_rows(p.m - top, DOT_ROWS);
            WITH_CONSTANT_ROWS(rows, DOT_ROWS,
                               multiply_dot_tile(&p, addend, top, left, apart, ROWS, DOT_COLUMNS))
        }
    }
}

/* C = A B + addend, for a C and an addend of any strides. If all of A stays in cache, each column
 * of B is read to its end. Otherwise one block of A at a time meets them all. */
static __attribute__((noinline)) void multiply_by_dots(const matrix_product *p, matrix addend) {
    const size_t kc = tuned_gemm_kc * LANES; /* as many terms in each lane as elsewhere */
    const size_t apart = is_gemv(p) ? (p->n + GEMV_COLUMNS - 1) / GEMV_COLUMNS
                                    : (p->n + DOT_COLUMNS - 1) / DOT_COLUMNS;
    const size_t group = p->k > kc && p->m * p->k <= 32 * kc ? 1 : apart;
    for (size_t left = 0; left < apart; left += group) {
        for (size_t pc = 0; pc < p->k; pc += kc) {
            const matrix_product block = block_of(p, pc, kc, 0, p->n);
            multiply_dot_block(&block, pc ? p->c : addend, left, left + group, apart);
        }
    }
}

#endif
