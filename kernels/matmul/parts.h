/* Parts of a product's matrices. */
#ifndef KERNELS_MATMUL_PARTS_H
#define KERNELS_MATMUL_PARTS_H

#include "kernels/matmul/slots.h"
#include "kernels/simd/vector.h"

INLINE lane *at(matrix m, size_t row, size_t column) {
    return (lane *)m.data + (ptrdiff_t)row * m.row_stride + (ptrdiff_t)column * m.column_stride;
}

INLINE matrix from_corner(matrix m, size_t row, size_t column) {
    return (matrix){at(m, row, column), m.row_stride, m.column_stride};
}

INLINE matrix_product block_of(const matrix_product *p, size_t deep, size_t depth, size_t left,
                               size_t width) {
    return (matrix_product){.m = p->m,
                            .n = width,
                            .k = depth,
                            .a = from_corner(p->a, 0, deep),
                            .b = from_corner(p->b, deep, left),
                            .c = from_corner(p->c, 0, left),
                            .bias = p->bias ? (const lane *)p->bias + left : NULL,
                            .accumulate = p->accumulate || deep > 0,
                            .whole_m = p->whole_m,
                            .whole_n = p->whole_n};
}

INLINE bool is_small(const matrix_product *p) {
    return p->k * p->whole_n * sizeof(lane) <= SMALL_MATRIX_BYTES;
}

#endif
