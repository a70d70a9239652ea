/* Runs a batch of matrix products. Threads share out tiles of the results, in which the order of
 * additions does not depend on the tiling. */
#ifndef RUNTIME_ENGINES_PRODUCTS_H
#define RUNTIME_ENGINES_PRODUCTS_H

#include "runtime/core/tensor.h"

typedef struct {
    int64_t size, a_stride, b_stride;
} batch_axis;

/* A part of one of the results, which are [matrices, first.m, first.n] and row-major. */
typedef struct result_block {
    int64_t matrix, first_row, rows, first_column, columns;
} result_block;

/* Runs in a task of the pool, on a finished block while that is in cache, and may overwrite it. The
 * blocks cover the results once, in cuts that depend on the thread count. */
typedef void product_epilogue(void *context, const result_block *block, int worker);

typedef struct {
    tn_dtype dtype;
    /* The first product; the results of the others follow it without gaps. No size is 0. The bias
     * has the computing dtype. */
    matrix_product first;
    bool conjugate_a, conjugate_b;
    product_epilogue *epilogue; /* or NULL */
    void *epilogue_context;
    int batch_rank;
    batch_axis batch[TN_MAX_RANK];
} product_batch;

tn_status run_products(thread_state *thread, const product_batch *job, const char *function);

/* Runs a real product with no side over SMALL_SIDE at once, as run_products would. Otherwise false.
 */
enum { SMALL_SIDE = 32 };

static inline bool run_if_small(tn_dtype dtype, const matrix_product *p) {
    if (((p->m - 1) | (p->n - 1) | (p->k - 1)) >= SMALL_SIDE ||
        dtype_in(dtype, DTYPES_HALF | DTYPES_COMPLEX))
        return false;
    /* The most that product_scratch_bytes gives. */
    _Alignas(MEMORY_ALIGNMENT) char scratch[SMALL_SIDE * (SMALL_SIDE * sizeof(double) + 8 * 64)];
    matmul_slots[dtype].multiply_batch(p, 1, 0, 0, scratch);
    return true;
}

#endif
