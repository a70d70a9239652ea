/* Blocks of a GEMM's matrices. */
#ifndef KERNELS_MATMUL_BLOCKS_H
#define KERNELS_MATMUL_BLOCKS_H

#include "kernels/matmul/slots.h"
#include "kernels/simd/vector.h"

/* B has the lane type too, unless the file has defined load_half_b to widen 16-bit elements. */
#ifdef load_half_b
typedef u16 b_element;
#else
typedef lane b_element;
#endif

INLINE b_element *b_at(matrix b, size_t row, size_t column) {
    return (b_element *)b.data + (ptrdiff_t)row * b.row_stride +
           (ptrdiff_t)column * b.column_stride;
}

INLINE lane *at(matrix m, size_t row, size_t column) {
    return (lane *)m.data + (ptrdiff_t)row * m.row_stride + (ptrdiff_t)column * m.column_stride;
}

INLINE matrix from_corner(matrix m, size_t row, size_t column) {
    return (matrix){at(m, row, column), m.row_stride, m.column_stride};
}

/* The product of at most kc steps of K from `pc` on, for at most nc columns from `jc` on. Blocks of
 * K after the first accumulate into C. */
INLINE matrix_product block_of(const matrix_product *p, size_t pc, size_t kc, size_t jc,
                               size_t nc) {
    return (matrix_product){.m = p->m,
                            .n = smaller(nc, p->n - jc),
                            .k = smaller(kc, p->k - pc),
                            .a = from_corner(p->a, 0, pc),
                            .b = {b_at(p->b, pc, jc), p->b.row_stride, p->b.column_stride},
                            .c = from_corner(p->c, 0, jc),
                            .bias = p->bias ? (const lane *)p->bias + jc : NULL,
                            .accumulate = p->accumulate || pc > 0};
}

/* What is added to A B: C itself, the bias in every row, or nothing if `data` is NULL. */
INLINE matrix addend_of(const matrix_product *p) {
    return p->accumulate ? p->c : (matrix){(void *)p->bias, 0, 1};
}

/* `count` products whose operands lie the given strides apart, and whose results follow each other.
 */
typedef struct {
    size_t count;
    ptrdiff_t a_stride, b_stride;
} product_run;

INLINE void step_to_next_product(matrix_product *p, product_run run) {
    p->a.data = (lane *)p->a.data + run.a_stride;
    p->b.data = (lane *)p->b.data + run.b_stride;
    p->c.data = at(p->c, p->m, 0);
}

#endif
