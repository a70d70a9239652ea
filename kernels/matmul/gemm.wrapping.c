/* GEMM for operands of any strides. `choose_strategy` picks one of five strategies by shape and
 * layout, with the thresholds of kernels/tuning.def. Each has a header of its name.
 *
 * A product may be one tile of a larger one, cut to suit the thread count, and that must change no
 * bit. Tiny, narrow and packed add in one order, so the tile's own sizes may choose among them.
 * Dots and few rows add in other orders, so only the whole product's sizes choose those. */
#include "kernels/matmul/dots.h"
#include "kernels/matmul/few_rows.h"
#include "kernels/matmul/narrow.h"
#include "kernels/matmul/packed.h"
#include "kernels/matmul/tiny.h"

/* C' = B' A', without the bias. */
INLINE matrix_product transposed_product(const matrix_product *p) {
    return (matrix_product){p->n,
                            p->m,
                            p->k,
                            transposed(p->b),
                            transposed(p->a),
                            transposed(p->c),
                            NULL,
                            p->accumulate,
                            p->whole_n,
                            p->whole_m,
                            false};
}

/* Whether C is a column that is better seen as a row, so that vectors run down A. */
INLINE bool is_column_gemv(const matrix_product *p) {
    return p->whole_n == 1 && p->c.row_stride == 1 && !p->bias &&
           (p->a.row_stride == 1 || (p->k < LANES && p->whole_m > 32 * LANES));
}

/* Whether the strategy gives the right answer. */
INLINE bool can_run(gemm_strategy strategy, const matrix_product *p) {
    switch (strategy) {
    case GEMM_DOTS: return p->a.column_stride == 1 && p->b.row_stride == 1 && p->k >= LANES;
    case GEMM_FEW_ROWS: /* a small B comes with too little scratch memory */
        return p->b.column_stride == 1 && p->whole_m <= MOST_FEW_ROWS && !has_small_b(p);
    case GEMM_TINY: return HAS_TINY && p->n < LANES && p->k <= 8 && !p->accumulate;
    case GEMM_NARROW:
        return LANE_IS_FLOAT && p->k <= tuned_gemm_kc &&
               (p->n <= NARROW_WIDTH || (p->n % NARROW_WIDTH == 0 && has_small_b(p)));
    default: return strategy == GEMM_PACKED;
    }
}

/* Whether a long product's few rows or columns would leave under a third of the lanes idle. */
INLINE bool fills_vectors(const matrix_product *p, size_t few) {
    return LANE_IS_FLOAT && few > LANES && 2 * ((0 - few) % LANES) < few && p->k > 64 &&
           p->whole_m + p->whole_n >= 4 * few;
}

/* Whether transposing all of B costs less than summing the lanes of so short dot products. */
INLINE bool is_minute(const matrix_product *p, size_t few) {
    return LANE_IS_FLOAT && few > 1 && p->whole_m + p->whole_n <= 24 && p->k <= 16;
}

INLINE gemm_strategy choose_strategy(const matrix_product *p) {
    /* Tests force a strategy through the tuning table. */
    if (RARELY(can_run((gemm_strategy)tuned_gemm_strategy, p)))
        return (gemm_strategy)tuned_gemm_strategy;
    /* Longer dot products spread the cost of summing their lanes, and so pay for more of them. */
    const size_t few = smaller(p->whole_m, p->whole_n);
    if (can_run(GEMM_DOTS, p) && few <= tuned_gemm_dots_most && !fills_vectors(p, few) &&
        !is_minute(p, few) && few <= 4 + p->k / (tuned_gemm_dots_vectors_each * LANES))
        return GEMM_DOTS;
    /* Streaming needs long rows of B, the more so the more arithmetic waits on each. */
    if (can_run(GEMM_FEW_ROWS, p) && p->whole_m <= tuned_gemm_few_rows_most &&
        p->whole_n >= 4 * NR && p->whole_n * sizeof(lane) >= 2 * LINE_BYTES * p->whole_m)
        return GEMM_FEW_ROWS;
    if (can_run(GEMM_TINY, p) &&
        p->m * p->k * (p->b.column_stride == 1 ? 1 : 2 * p->n) <= tuned_gemm_tiny_most_steps)
        return GEMM_TINY;
    if (can_run(GEMM_NARROW, p) && p->n <= tuned_gemm_narrow_most_vectors * LANES)
        return GEMM_NARROW;
    return GEMM_PACKED;
}

/* The strategies that take a product at a time. */
static __attribute__((noinline)) void multiply_each(gemm_strategy strategy, matrix_product p,
                                                    product_run run, void *scratch) {
    lookahead ahead = plan_lookahead(&p, run, (p.m + MR - 1) / MR * ((p.n + NR - 1) / NR));
    for (size_t i = 0; i < run.count; i++) {
        if (i) step_to_next_product(&p, run);
        aim_past(&ahead, &p, run);
        const matrix_product flipped = transposed_product(&p);
        if (strategy == GEMM_DOTS && p.whole_m <= p.whole_n)
            multiply_by_dots(&p, addend_of(&p));
        else if (strategy == GEMM_DOTS) /* few columns are few rows of the transpose */
            multiply_by_dots(&flipped, transposed(addend_of(&p)));
        else if (strategy == GEMM_FEW_ROWS)
            multiply_few_rows(&p, scratch);
        else
            multiply_packed(&p, scratch, &ahead);
    }
}

static void multiply_batch(const matrix_product *first, size_t count, ptrdiff_t a_stride,
                           ptrdiff_t b_stride, void *scratch) {
    product_run run = {count, a_stride, b_stride};
    matrix_product row;
    if (RARELY(is_column_gemv(first)) && !can_run(GEMM_DOTS, first)) {
        row = transposed_product(first);
        row.c = (matrix){row.c.data, (ptrdiff_t)row.n, 1};
        run = (product_run){count, b_stride, a_stride};
        first = &row;
    }
    const gemm_strategy strategy = choose_strategy(first);
    if (HAS_TINY && strategy == GEMM_TINY)
        multiply_tiny(*first, run);
    else if (LANE_IS_FLOAT && strategy == GEMM_NARROW)
        multiply_narrow(first, run, scratch);
    else
        multiply_each(strategy, *first, run, scratch);
}

static void multiply(const matrix_product *p, void *scratch) {
    multiply_batch(p, 1, 0, 0, scratch);
}

PROVIDE_KERNELS(dtype) {
    matmul_slots[dtype].multiply = multiply;
    matmul_slots[dtype].multiply_batch = multiply_batch;
}
