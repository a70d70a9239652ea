#ifndef KERNELS_ATTENTION_SLOTS_H
#define KERNELS_ATTENTION_SLOTS_H

#include "kernels/matmul/slots.h"

/* Queries go at most this many at a time. */
enum { QUERY_BLOCK = 64 };

/* A run of one head's queries; backward, all. No size is 0. The inputs have any strides, and the
 * outputs are contiguous. */
typedef struct {
    size_t query_count, key_count, depth, width; /* of the head */
    size_t first,
        end; /* the run, from a multiple of QUERY_BLOCK; `queries` and `out` start there */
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
