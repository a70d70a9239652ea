/* Shallow products with a narrow b. A strip across it would be over as soon as it was set up, so
 * small tiles run down it, and on through a batch. They add in the same order as a strip does. */
#ifndef KERNELS_MATMUL_NARROW_H
#define KERNELS_MATMUL_NARROW_H

#include "kernels/matmul/slots.h"
#include "kernels/matmul/tile.h"
#include "kernels/simd/opaque.h"

enum { NARROW_ROWS = 4, NARROW_VECTORS = 2, NARROW_WIDTH = NARROW_VECTORS * LANES };
enum { NARROW_STEP = 4 };

/* Whether setting up strips would cost more than their taller tiles save. */
INLINE bool is_narrow(const matrix_product *p) {
    return LANE_IS_FLOAT && p->n % NARROW_WIDTH == 0 && p->whole_n <= 2 * NARROW_WIDTH &&
           p->m % NARROW_ROWS == 0 && p->b.column_stride == 1 && p->b.row_stride != 1 &&
           p->k <= (p->m <= 32 ? 64 : 32);
}

typedef struct {
    vec sums[NARROW_ROWS][NARROW_VECTORS];
    const lane *a, *b;
} narrow_tile;

INLINE void narrow_step(const matrix_product *p, narrow_tile *t) {
    const vec row[] = {opaque(load(t->b)), opaque(load(t->b + LANES))};
    UNROLLED for (ptrdiff_t i = 0; i < NARROW_ROWS; i++) {
        const vec factor = splat(t->a[i * p->a.row_stride]);
        UNROLLED for (int j = 0; j < NARROW_VECTORS; j++) t->sums[i][j] =
            multiply_add(factor, row[j], t->sums[i][j]);
    }
    t->a = opaque_pointer(t->a + p->a.column_stride);
    t->b = opaque_pointer(t->b + p->b.row_stride);
}

INLINE void multiply_narrow_rows(const matrix_product *p, const lane *a, const lane *b, lane *c,
                                 const lane *bias) {
    narrow_tile t = {{{{0}}}, a, b};
    for (size_t left = p->k / NARROW_STEP; left > 0; left--) {
        UNROLLED for (int k = 0; k < NARROW_STEP; k++) narrow_step(p, &t);
    }
    _Pragma("GCC unroll 1") for (size_t left = p->k % NARROW_STEP; left > 0; left--)
        narrow_step(p, &t);
    if (p->accumulate || bias) {
        UNROLLED for (ptrdiff_t i = 0; i < NARROW_ROWS; i++) {
            const lane *addend = p->accumulate ? c + i * p->c.row_stride : bias;
            UNROLLED for (ptrdiff_t j = 0; j < NARROW_VECTORS; j++) t.sums[i][j] +=
                load(addend + j * LANES);
        }
    }
    UNROLLED for (ptrdiff_t i = 0; i < NARROW_ROWS; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < NARROW_VECTORS; j++)
            store(c + i * p->c.row_stride + j * LANES, t.sums[i][j]);
    }
}

/* `count` products, as multiply_batch takes them. */
static __attribute__((noinline)) void multiply_narrow(const matrix_product *first, size_t count,
                                                      ptrdiff_t a_stride, ptrdiff_t b_stride) {
    const matrix_product p = *first;
    const ptrdiff_t m = (ptrdiff_t)p.m;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        for (size_t left = 0; left < p.n; left += NARROW_WIDTH) {
            const lane *a = (const lane *)p.a.data + i * a_stride;
            const lane *b = (const lane *)p.b.data + i * b_stride + left;
            const lane *bias = p.bias ? (const lane *)p.bias + left : NULL;
            lane *c = (lane *)p.c.data + i * m * p.c.row_stride + left;
            for (ptrdiff_t top = 0; top < m; top += NARROW_ROWS)
                multiply_narrow_rows(&p, a + top * p.a.row_stride, b, c + top * p.c.row_stride,
                                     bias);
        }
    }
}

#endif
