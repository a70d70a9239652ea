/* Products with a narrow b. A strip across it would be over as soon as it was set up, and one
 * vector gives its six rows too few chains, so other tiles run down it, and on through a batch.
 * They add in the same order as a strip does. */
#ifndef KERNELS_MATMUL_NARROW_H
#define KERNELS_MATMUL_NARROW_H

#include "kernels/matmul/slots.h"
#include "kernels/matmul/tile.h"
#include "kernels/simd/group.h"

enum {
    NARROW_ROWS = HAS_WIDE_VECTORS ? 8 : 4,
    NARROW_VECTORS = 2,
    NARROW_WIDTH = NARROW_VECTORS * LANES,
    NARROW_STEP = HAS_WIDE_VECTORS ? 2 : 4
};

/* Whether these tiles beat strips on a product of at most one block's depth. */
INLINE bool is_narrow(const matrix_product *p) {
    if (!LANE_IS_FLOAT || p->b.column_stride != 1) return false;
    if (HAS_MASKED_ACCESS)
        return p->n <= NARROW_WIDTH && p->m >= NARROW_ROWS &&
               (p->a.column_stride == 1 || p->a.row_stride == 1);
    return p->n % NARROW_WIDTH == 0 && p->whole_n <= 2 * NARROW_WIDTH && p->m % NARROW_ROWS == 0 &&
           p->k <= (p->m <= 32 ? 64 : 32);
}

typedef struct {
    vec sums[NARROW_ROWS][NARROW_VECTORS];
    const lane *a, *b;
} narrow_tile;

/* Prefetches `offset` elements on from `near`, and `step` further for every NARROW_STEP steps. */
typedef struct {
    const lane *near;
    size_t offset, step;
} fetcher;

/* A row is `vectors` wide, and the last of them has `last` lanes. */
typedef struct {
    int vectors;
    size_t last;
    bool along_rows;  /* for one vector: whether a is contiguous along its rows, or else down */
    bool may_overlap; /* the last tile, with the one before; or else whole tiles fill m */
} narrow_row;

INLINE vec load_narrow(const lane *from, narrow_row row, ptrdiff_t j) {
    if (!HAS_MASKED_ACCESS || j < row.vectors - 1) return load(from + j * LANES);
    return (vec)load_partial(from + j * LANES, row.last, sizeof(lane));
}

INLINE void narrow_step(const matrix_product *p, narrow_row row, narrow_tile *t) {
    vec terms[NARROW_VECTORS];
    UNROLLED for (int j = 0; j < row.vectors; j++) terms[j] = opaque(load_narrow(t->b, row, j));
    UNROLLED for (ptrdiff_t i = 0; i < NARROW_ROWS; i++) {
        const vec factor = splat(t->a[i * p->a.row_stride]);
        UNROLLED for (int j = 0; j < row.vectors; j++) t->sums[i][j] =
            multiply_add_in_turn(factor, terms[j], t->sums[i][j]);
    }
    t->a = opaque_pointer(t->a + p->a.column_stride);
    t->b = opaque_pointer(t->b + p->b.row_stride);
}

/* With one vector, each factor serves one multiply-add, and loads would set the pace. So the lower
 * rows take theirs from groups. This is a square of steps, as many as a group has lanes. */
INLINE void narrow_square(const matrix_product *p, narrow_row row, narrow_tile *t) {
    enum { UPPER = NARROW_ROWS / 2, SIDE = GROUP_LANES };
    const lane *rows[NARROW_ROWS];
    UNROLLED for (ptrdiff_t i = 0; i < NARROW_ROWS; i++) rows[i] =
        row.along_rows && i ? opaque_pointer(rows[i - 1] + p->a.row_stride) : t->a + i;
    vec groups[NARROW_ROWS];
    UNROLLED for (ptrdiff_t i = UPPER; i < NARROW_ROWS; i++) groups[i] = load_group(
        row.along_rows ? rows[i] : rows[i / SIDE * SIDE] + i % SIDE * p->a.column_stride);
    UNROLLED for (int k = 0; k < SIDE; k++) {
        const vec term = opaque(load_narrow(t->b, row, 0));
        UNROLLED for (int i = 0; i < NARROW_ROWS; i++) {
            const vec factor = i < UPPER ? splat(rows[i][k * p->a.column_stride])
                               : row.along_rows
                                   ? splat_from_group(groups[i], k)
                                   : splat_from_group(groups[i / SIDE * SIDE + k], i % SIDE);
            t->sums[i][0] = multiply_add(factor, term, t->sums[i][0]);
        }
        t->b = opaque_pointer(t->b + p->b.row_stride);
    }
    t->a = opaque_pointer(t->a + SIDE * p->a.column_stride);
}

/* The first `done` rows of c are left as they are. Short rows are fetched a few tiles ahead. There
 * are no `fetchers`, or one each for a and b. */
INLINE void multiply_narrow_rows(const matrix_product *p, narrow_row row, narrow_tile t, lane *c,
                                 const lane *bias, ptrdiff_t done, fetcher *fetchers) {
    const lane *first_row = t.a;
    const size_t step = row.vectors == 1 ? GROUP_LANES : NARROW_STEP;
    for (size_t left = p->k / step; left > 0; left--) {
        UNROLLED for (int i = 0; i < 2; i++) if (fetchers) {
            prefetch(fetchers[i].near, (ptrdiff_t)fetchers[i].offset);
            fetchers[i].offset += fetchers[i].step;
        }
        if (row.vectors == 1) narrow_square(p, row, &t);
        UNROLLED for (int k = 0; k < NARROW_STEP; k++) if (row.vectors > 1) narrow_step(p, row, &t);
    }
    _Pragma("GCC unroll 1") for (size_t left = p->k % step; left > 0; left--)
        narrow_step(p, row, &t);
    if (p->accumulate || bias) {
        UNROLLED for (ptrdiff_t i = 0; i < NARROW_ROWS; i++) {
            const lane *addend = p->accumulate ? c + i * p->c.row_stride : bias;
            UNROLLED for (int j = 0; j < row.vectors; j++) t.sums[i][j] +=
                load_narrow(addend, row, j);
        }
    }
    UNROLLED for (ptrdiff_t i = 0; i < NARROW_ROWS; i++, c += p->c.row_stride) {
        if (RARELY(i < done)) continue;
        if (row.along_rows) {
            prefetch(first_row, (4 * NARROW_ROWS + i) * p->a.row_stride);
            prefetch(c, 2 * NARROW_ROWS * p->c.row_stride);
        }
        UNROLLED for (ptrdiff_t j = 0; j < row.vectors; j++)
            store_first(c + j * LANES, t.sums[i][j], j < row.vectors - 1 ? LANES : row.last);
    }
}

INLINE void multiply_narrow_batch(matrix_product p, narrow_row row, size_t count,
                                  ptrdiff_t a_stride, ptrdiff_t b_stride, fetcher *fetchers) {
    const ptrdiff_t m = (ptrdiff_t)p.m;
    const size_t columns = HAS_MASKED_ACCESS ? NARROW_WIDTH : p.n; /* masked tiles span all of b */
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        const lane *a = (const lane *)p.a.data + i * a_stride;
        const lane *b = (const lane *)p.b.data + i * b_stride;
        lane *c = (lane *)p.c.data + i * m * p.c.row_stride;
        for (ptrdiff_t done = 0; done < m; done += NARROW_ROWS) {
            const ptrdiff_t top =
                row.may_overlap && done + NARROW_ROWS > m ? m - NARROW_ROWS : done;
            for (size_t left = 0; left < columns; left += NARROW_WIDTH)
                multiply_narrow_rows(
                    &p, row, (narrow_tile){.a = a + top * p.a.row_stride, .b = b + left},
                    c + top * p.c.row_stride + left, p.bias ? (const lane *)p.bias + left : NULL,
                    done - top, fetchers);
        }
    }
}

/* `count` products, as multiply_batch takes them. */
static __attribute__((noinline)) void multiply_narrow(const matrix_product *first, size_t count,
                                                      ptrdiff_t a_stride, ptrdiff_t b_stride) {
    const size_t last = HAS_MASKED_ACCESS ? (first->n - 1) % LANES + 1 : LANES;
    const bool is_single = HAS_MASKED_ACCESS && LANE_IS_FLOAT && first->n <= LANES;
    matrix_product p = *first;
    /* The assignments make a constant of a stride that is_narrow has checked, or of the width. */
    if (is_single && p.a.column_stride == 1) {
        p.a.column_stride = 1;
        multiply_narrow_batch(p, (narrow_row){1, last, true, true}, count, a_stride, b_stride,
                              NULL);
    } else if (is_single) {
        p.a.row_stride = 1;
        multiply_narrow_batch(p, (narrow_row){1, last, false, true}, count, a_stride, b_stride,
                              NULL);
    } else if (HAS_TIGHT_TILES && p.n == NARROW_WIDTH) {
        p.n = NARROW_WIDTH;
        multiply_narrow_batch(p, (narrow_row){NARROW_VECTORS, LANES, false, false}, count, a_stride,
                              b_stride, NULL);
    } else {
        multiply_narrow_batch(p, (narrow_row){NARROW_VECTORS, last, false, HAS_MASKED_ACCESS},
                              count, a_stride, b_stride, NULL);
    }
}

#endif
