#ifndef KERNELS_ATTENTION_SLOTS_H
#define KERNELS_ATTENTION_SLOTS_H

#include "kernels/matmul/slots.h"

/* Queries go at most this many at a time. */
enum { QUERY_BLOCK = 64 };

/* One head. No size is 0. The inputs have any strides, and the outputs are contiguous. */
typedef struct {
    size_t query_count, key_count, depth, width;
    size_t first, end; /* the queries to take: from a multiple of QUERY_BLOCK; backward, all */
    bool causal;
    matrix queries, keys, values;
    matrix gradient; /* backward only */
    void *out;       /* the result; going backward, the gradient of the queries */
    void *key_gradient, *value_gradient;
} attention_head;

/* Aligned scratch memory: a product's, and then QUERY_BLOCK elements for each of these rows. */
static inline size_t attention_scratch_rows(const attention_head *head) {
    return 2 * head->key_count + head->depth + head->width;
}

typedef void attention_kernel(const attention_head *head, void *scratch);

typedef struct {
    attention_kernel *forward, *backward;
} attention_kernels;

extern attention_kernels attention_slots[DTYPE_COUNT];

#endif
