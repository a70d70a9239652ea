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

#endif
