/* The strategy for a B of one block that is narrow or stays in L1. A row of tiles would be over as
 * soon as it was set up, so one loop runs down C and on through the batch. B is read in place, or
 * from a row-major copy. */
#ifndef KERNELS_MATMUL_NARROW_H
#define KERNELS_MATMUL_NARROW_H

#include "kernels/matmul/packed.h"

/* A tile of one vector needs 8 rows to hide the latency of its multiply-adds. With two vectors and
 * 16 registers, 4 rows leave the processor room to overlap one short tile with the next. */
enum { NARROW_ROWS = VECTOR_REGISTERS / 4, NARROW_WIDTH = 2 * LANES };

INLINE matrix readable_b(const matrix_product *p, lane *scratch, size_t pitch) {
    if (can_leave_b(p)) return p->b;
    const matrix from = p->b, to = {scratch, (ptrdiff_t)pitch, 1};
    if (!HAS_MASKED_LOADS) memset(scratch, 0, p->k * NARROW_WIDTH * sizeof(lane));
    copy_slots[LANE_DTYPE].tile(&to, &from, p->k, p->n);
    return to;
}

/* The last tile overlaps the one before it. Where it cannot, its rows go to the usual ones. */
INLINE void multiply_narrow_with(matrix_product p, product_run run, lane *scratch, lookahead ahead,
                                 tile_shape shape, bool is_wide) {
    const size_t rows = (size_t)shape.rows;
    const size_t whole = p.m >= rows && !p.accumulate ? p.m : p.m - p.m % rows;
    for (size_t i = 0; i < run.count; i++) {
        if (i) step_to_next_product(&p, run);
        if (ahead.turns) aim_past(&ahead, &p, run);
        matrix_product q = p;
        q.b = readable_b(&p, scratch, is_wide ? p.n : NARROW_WIDTH);
        for (size_t top = 0; top < whole; top += rows) {
            tile t = leftmost_tile(&q, smaller(top, whole - rows));
            look_ahead(&ahead);
            microkernel(t, shape);
            for (size_t left = NARROW_WIDTH; is_wide && left < p.n; left += NARROW_WIDTH) {
                step_right(&t, NARROW_WIDTH, NARROW_WIDTH);
                microkernel(t, shape);
            }
        }
        if (whole < p.m) {
            const matrix_product rest = q; /* so that q can stay in registers */
            multiply_block(&rest, whole, NR, NULL, &(lookahead){.turns = 0});
        }
    }
}

/* Each product is a single tile. */
INLINE void multiply_short_with(matrix_product p, product_run run, lane *scratch, int rows) {
    for (size_t i = 0; i < run.count; i++) {
        if (i) step_to_next_product(&p, run);
        tile t = leftmost_tile(&p, 0);
        t.b = readable_b(&p, scratch, NARROW_WIDTH);
        microkernel(t, shape_of(rows, 1, p.n));
    }
}

static __attribute__((noinline)) void multiply_narrow(const matrix_product *p, product_run run,
                                                      lane *scratch) {
    const size_t last = (p->n - 1) % LANES + 1;
    const size_t rows = p->n <= LANES ? MOST_TILE_ROWS : NARROW_ROWS;
    lookahead ahead = {.turns = 0};
    if (p->is_in_large_batch) ahead = plan_lookahead(p, run, (p->m + rows - 1) / rows);
    if (p->n <= LANES && p->m == MR + 1)
        multiply_short_with(*p, run, scratch, MR + 1);
    else if (p->n <= LANES && p->m <= MR) {
        WITH_CONSTANT_ROWS(p->m, MR, multiply_short_with(*p, run, scratch, ROWS))
    } else if (p->n <= LANES)
        multiply_narrow_with(*p, run, scratch, ahead, shape_of(MOST_TILE_ROWS, 1, last), false);
    else if (p->n < NARROW_WIDTH)
        multiply_narrow_with(*p, run, scratch, ahead, shape_of(NARROW_ROWS, 2, last), false);
    else if (p->n == NARROW_WIDTH)
        multiply_narrow_with(*p, run, scratch, ahead, shape_of(NARROW_ROWS, 2, LANES), false);
    else
        multiply_narrow_with(*p, run, scratch, ahead, shape_of(NARROW_ROWS, 2, LANES), true);
}

#endif
