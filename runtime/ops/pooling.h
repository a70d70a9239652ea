/* Internal primitives of the pooling family. Each is linear in its first operand. */
#ifndef RUNTIME_OPS_POOLING_H
#define RUNTIME_OPS_POOLING_H

#include "runtime/base/dims.h"

typedef struct {
    tn_pooling geometry;   /* with its defaults filled in */
    int64_t height, width; /* going backward, of the result */
} pooling_attributes;

/* The elements of `values` at the places where max pooling takes those of x; and its transpose. */
tn_tensor *max_pool_pick(tn_tensor *values, tn_tensor *x, tn_pooling geometry);
tn_tensor *max_pool_backward(tn_tensor *gradient, tn_tensor *x, tn_pooling geometry);

tn_tensor *average_pool_backward(tn_tensor *gradient, tn_shape of_x, tn_pooling geometry);

#endif
