/* Few rows of f32 against a B of halves, which is widened in registers as it streams past. A file
 * defines load_half_b, and then includes this. */
#ifndef KERNELS_MATMUL_HALF_B_H
#define KERNELS_MATMUL_HALF_B_H

#include "kernels/matmul/dots.h"
#include "kernels/matmul/few_rows.h"

/* A has at most MOST_HALF_ROWS contiguous rows, and one of B's strides is 1. */
static void multiply_by_halves(const matrix_product *p, void *scratch) {
    if (p->b.row_stride == 1)
        multiply_by_dots(p, addend_of(p));
    else
        multiply_few_rows(p, scratch);
}

#endif
