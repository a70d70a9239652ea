/* The broadcast and stride iterator: runs an elementwise kernel over operands of any layout. */
#ifndef RUNTIME_ENGINES_ITERATOR_H
#define RUNTIME_ENGINES_ITERATOR_H

#include "runtime/core/tensor.h"
#include "runtime/engines/staging.h"

enum { MAX_OPERANDS = 1 + MAP_MAX_INPUTS };

/* Elements anywhere in memory: a tensor, or a part of one. */
typedef struct {
    void *data;
    const tn_shape *shape;
    const int64_t *strides;
    bool contiguous;
    staging staging;
} iterator_operand;

typedef struct {
    map_kernel *kernel;
    const void *attributes;
    int cost;  /* of one f32 element, in the pool's units */
    int count; /* of operands */
    /* The output, then the inputs, which broadcast to it. An input either is the output or does not
     * overlap it. */
    iterator_operand operands[MAX_OPERANDS];
} iteration;

static inline iterator_operand whole_tensor(const tn_tensor *x, staging how) {
    return (iterator_operand){x->data, &x->shape, x->strides, x->contiguous, how};
}

/* Returns NULL, or the kernel's reason for refusing a value. */
const char *iterate(const iteration *job);

/* What a map_run's `fetch_result` should be, in a pass over so much memory. */
bool should_fetch_result(int64_t bytes_per_thread);

/* How many parts of each input to read at once, for about MEMORY_STREAMS streams in all. */
static inline int64_t streams_for(int inputs) {
    return most(MEMORY_STREAMS + 1 - most(inputs, 1), 2);
}

/* What a map_run's `gap` should be, for `count` elements of `size` bytes. */
size_t stream_gap(int64_t count, int64_t size, int64_t streams);

#endif
