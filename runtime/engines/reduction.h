/* Runs a reducer over any axes of a tensor of any layout. How the work is cut depends on shape and
 * strides alone, so the thread count never changes a bit. */
#ifndef RUNTIME_ENGINES_REDUCTION_H
#define RUNTIME_ENGINES_REDUCTION_H

#include "runtime/core/tensor.h"
#include "runtime/engines/staging.h"

typedef struct reduction {
    const reducer *reducer; /* of the computing dtype */
    const tn_tensor *x;
    axis_set axes;
    bool by_parts;  /* complex numbers are pairs of reals, and the reducer is that of the parts */
    void *out;      /* contiguous */
    staging result; /* from what the reducer finishes with */
    int cost;       /* of one f32 element, in the pool's units */
} reduction;

typedef struct {
    bool likes_thin_blocks;       /* it takes short rows and narrow columns untransposed */
    bool likes_short_rows;        /* likewise rows of a few vectors */
    const stack_reducer *stacked; /* NULL, or the same reduction for a few rows */
    bool *is_finite;              /* NULL, or set to true if all results are known to be finite */
    const staging *input;         /* if not the usual one, to the computing dtype */
} reduce_options;

tn_status reduce_with(thread_state *thread, const reduction *job, const reduce_options *options,
                      const char *function);

static inline tn_status reduce(thread_state *thread, const reduction *job, const char *function) {
    return reduce_with(thread, job, &(reduce_options){.input = NULL}, function);
}

#endif
