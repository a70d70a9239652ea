/* A product of a batch may be over before the hardware's prefetching has started. So the
 * tiles of one share out the prefetching of the next. */
#ifndef KERNELS_MATMUL_LOOKAHEAD_H
#define KERNELS_MATMUL_LOOKAHEAD_H

#include "kernels/matmul/microkernel.h"
#include "kernels/tuning.h"

/* After each tile, `turns` times, it prefetches in A, B and C and takes a step in each. */
typedef struct {
    uintptr_t at[3];
    uint32_t step[3], turns;
} lookahead;

/* The bytes that a matrix spans, or 0 if most of them belong to others. */
INLINE size_t compact_bytes(matrix x, size_t rows, size_t columns) {
    const size_t span =
        (rows - 1) * (size_t)x.row_stride + (columns - 1) * (size_t)x.column_stride + 1;
    return x.row_stride > 0 && x.column_stride > 0 && span <= 2 * rows * columns
               ? span * sizeof(lane)
               : 0;
}

/* For each product of a run alike, but for the addresses. */
static lookahead plan_lookahead(const matrix_product *p, product_run run, size_t tiles) {
    lookahead ahead = {.turns = 0};
    if (!LANE_IS_FLOAT || !p->is_in_large_batch) return ahead;
    const size_t bytes[] = {run.a_stride ? compact_bytes(p->a, p->m, p->k) : 0,
                            run.b_stride ? compact_bytes(p->b, p->k, p->n) : 0,
                            compact_bytes(p->c, p->m, p->n)};
    size_t longest = 0;
    for (int i = 0; i < 3; i++) longest = bytes[i] > longest ? bytes[i] : longest;
    if (longest < tuned_gemm_lookahead_least_bytes || longest > tuned_gemm_lookahead_most_bytes)
        return ahead;
    ahead.turns = (uint32_t)((longest / LINE_BYTES + tiles) / tiles);
    for (int i = 0; i < 3; i++) ahead.step[i] = (uint32_t)(bytes[i] / (tiles * ahead.turns));
    return ahead;
}

INLINE void aim_past(lookahead *ahead, const matrix_product *p, product_run run) {
    ahead->at[0] = (uintptr_t)p->a.data + (uintptr_t)run.a_stride * sizeof(lane);
    ahead->at[1] = (uintptr_t)p->b.data + (uintptr_t)run.b_stride * sizeof(lane);
    ahead->at[2] = (uintptr_t)p->c.data + p->m * (uintptr_t)p->c.row_stride * sizeof(lane);
}

INLINE void look_ahead(lookahead *ahead) {
    if (!LANE_IS_FLOAT || !ahead->turns) return;
    lookahead now = *ahead;
    for (uint32_t turn = now.turns; turn > 0; turn--) {
        UNROLLED for (int i = 0; i < 3; i++) {
            __builtin_prefetch((const void *)now.at[i]); /* NOLINT(performance-no-int-to-ptr) */
            now.at[i] += now.step[i];
        }
    }
    UNROLLED for (int i = 0; i < 3; i++) ahead->at[i] = now.at[i];
}

#endif
