/* The strategy for matrices so small that setting up a tile would cost more than filling it. */
#ifndef KERNELS_MATMUL_TINY_H
#define KERNELS_MATMUL_TINY_H

#include "kernels/matmul/microkernel.h"

/* A row of C is part of one vector. If B's rows are not contiguous, it goes element by element. */
INLINE void multiply_tiny(matrix_product p, product_run run) {
    const size_t lanes = p.b.column_stride == 1 ? p.n : 1;
    for (size_t product = 0; product < run.count; product++) {
        if (product) step_to_next_product(&p, run);
        for (size_t i = 0; i < p.m; i++) {
            for (size_t j = 0; j < p.n; j += lanes) {
                vec sum = {0};
                for (size_t k = 0; k < p.k; k++) {
                    const lane *b = at(p.b, k, j);
                    sum = multiply_add(splat(*at(p.a, i, k)),
                                       lanes == 1 ? splat(*b) : load_lanes(b, lanes), sum);
                }
                if (p.bias) sum += load_lanes((const lane *)p.bias + j, lanes);
                store_first(at(p.c, i, 0) + j, sum, lanes);
            }
        }
    }
}

#endif
