/* The strategy for matrices of integers so small that setting up a tile would cost more than
 * filling it. Floats have narrow.h. */
#ifndef KERNELS_MATMUL_TINY_H
#define KERNELS_MATMUL_TINY_H

#include "kernels/matmul/microkernel.h"

#define HAS_TINY (!LANE_IS_FLOAT && LANE_BITS >= 32)

enum { TINY_ROWS = 4 };

/* Some rows of C, which share the loads of B. Those past the end repeat the last. */
INLINE void multiply_tiny_rows(const matrix_product *p, size_t top, size_t left, size_t lanes) {
    const lane *a[TINY_ROWS];
    vec sums[TINY_ROWS] = {{0}};
    UNROLLED for (size_t i = 0; i < TINY_ROWS; i++) a[i] = at(p->a, smaller(top + i, p->m - 1), 0);
    for (size_t k = 0; k < p->k; k++) {
        const vec row = load_lanes(at(p->b, k, left), lanes);
        UNROLLED for (size_t i = 0; i < TINY_ROWS; i++) sums[i] =
            multiply_add(splat(a[i][(ptrdiff_t)k * p->a.column_stride]), row, sums[i]);
    }
    UNROLLED for (size_t i = 0; i < TINY_ROWS; i++) {
        if (top + i == p->m) break;
        if (p->bias) sums[i] += load_lanes((const lane *)p->bias + left, lanes);
        store_first(at(p->c, top + i, 0) + left, sums[i], lanes);
    }
}

/* A row of C is part of one vector. If B's rows are not contiguous, it goes element by element. */
INLINE void multiply_tiny(matrix_product p, product_run run) {
    const size_t lanes = p.b.column_stride == 1 ? p.n : 1;
    for (size_t product = 0; product < run.count; product++) {
        if (product) step_to_next_product(&p, run);
        for (size_t top = 0; top < p.m; top += TINY_ROWS)
            for (size_t left = 0; left < p.n; left += lanes)
                multiply_tiny_rows(&p, top, left, lanes);
    }
}

#endif
