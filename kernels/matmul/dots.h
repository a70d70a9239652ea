/* Products with a few rows or columns, where both operands are contiguous in depth. */
#ifndef KERNELS_MATMUL_DOTS_H
#define KERNELS_MATMUL_DOTS_H

#include "kernels/loops/fold.h"
#include "kernels/matmul/parts.h"
#include "kernels/matmul/tile.h"

enum { DOT_ROWS = 4, FEW_DOTS = 4, SHORT_DOT = 4 * LANES };

/* Dot products of `count` contiguous rows with one contiguous vector. */
INLINE void dot_rows(lane *out, const lane *rows, ptrdiff_t stride, int count, const lane *vector,
                     size_t depth) {
    vec sums[DOT_ROWS][2] = {{{0}}};
    size_t i = 0;
    for (; i + 2 * (size_t)LANES <= depth; i += 2 * (size_t)LANES) {
        UNROLLED for (size_t j = 0; j < 2; j++) {
            vec x = load(vector + i + j * LANES);
            UNROLLED for (ptrdiff_t r = 0; r < count; r++) sums[r][j] =
                multiply_add(load(rows + r * stride + i + j * LANES), x, sums[r][j]);
        }
    }
    for (; i < depth; i += LANES) {
        size_t lanes = smaller(LANES, depth - i);
        vec x = load_first(vector + i, lanes, 0);
        UNROLLED for (ptrdiff_t r = 0; r < count; r++) sums[r][0] =
            multiply_add(load_first(rows + r * stride + i, lanes, 0), x, sums[r][0]);
    }
    UNROLLED for (int r = 0; r < count; r++) out[r] = sum_lanes(sums[r][0] + sums[r][1]);
}

/* `rows` elements down a column of c. */
INLINE void deliver_dots(const matrix_product *p, matrix addend, size_t top, size_t column,
                         const lane *dots, size_t rows) {
    for (size_t i = 0; i < rows; i++)
        *at(p->c, top + i, column) = addend.data ? dots[i] + *at(addend, top + i, column) : dots[i];
}

/* c = a b + addend by dot products, for a few columns of b. Both run contiguously in depth. */
static void add_dots(const matrix_product *p, matrix addend) {
    for (size_t top = 0, rows = 0; top < p->m; top += rows) {
        rows = p->m - top >= DOT_ROWS ? DOT_ROWS : 1;
        for (size_t column = 0; column < p->n; column++) {
            lane dots[DOT_ROWS];
            if (rows == DOT_ROWS)
                dot_rows(dots, at(p->a, top, 0), p->a.row_stride, DOT_ROWS, at(p->b, 0, column),
                         p->k);
            else
                dot_rows(dots, at(p->a, top, 0), 0, 1, at(p->b, 0, column), p->k);
            deliver_dots(p, addend, top, column, dots, rows);
        }
    }
}

/* The lanes of many short dot products are summed together. A row past the last repeats it. */
static void add_short_dots(const matrix_product *p, matrix addend) {
    for (size_t top = 0; top < p->m; top += LANES) {
        const size_t rows = smaller(LANES, p->m - top);
        for (size_t column = 0; column < p->n; column++) {
            vec sums[LANES] = {{0}};
            for (size_t i = 0; i < p->k; i += LANES) {
                const size_t lanes = smaller(LANES, p->k - i);
                const vec x = load_first(at(p->b, 0, column) + i, lanes, 0);
                const lane *row = at(p->a, top, 0) + i;
                UNROLLED for (size_t r = 0; r < LANES; r++) {
                    sums[r] = multiply_add(load_first(row, lanes, 0), x, sums[r]);
                    row += r + 1 < rows ? p->a.row_stride : 0;
                }
            }
            vec dots = combine_each(sums, plus);
            if (p->c.row_stride == 1 && (!addend.data || addend.row_stride == 0)) {
                if (addend.data) dots += splat(*at(addend, 0, column));
                store_first(at(p->c, top, column), dots, rows);
            } else {
                deliver_dots(p, addend, top, column, (const lane *)&dots, rows);
            }
        }
    }
}

static void multiply_by_dots(const matrix_product *p, matrix addend) {
    if (HAS_WIDE_VECTORS && LANE_IS_FLOAT && p->k <= SHORT_DOT && p->whole_m >= LANES / 2) {
        add_short_dots(p, addend);
        return;
    }
    enum { DOT_DEPTH = BLOCK_DEPTH * LANES };
    for (size_t deep = 0; deep < p->k; deep += DOT_DEPTH) {
        const matrix_product block = block_of(p, deep, smaller(DOT_DEPTH, p->k - deep), 0, p->n);
        add_dots(&block, deep ? p->c : addend);
    }
}

#endif
