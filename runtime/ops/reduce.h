/* Attributes and internal primitives of the reduce family. */
#ifndef RUNTIME_OPS_REDUCE_H
#define RUNTIME_OPS_REDUCE_H

#include "runtime/base/dims.h"

typedef struct {
    tn_axes axes;
    unsigned flags;
} reduce_attributes;

/* 1 where `x` is its `extreme`, and 0 elsewhere. Where that is NaN, the NaNs are the ties. */
tn_tensor *ties_with(tn_tensor *x, tn_tensor *extreme);

/* exp(x - greatest), but 0 where `x` is -inf and 1 where it is +inf. `greatest` counts as a
 * constant. */
tn_tensor *relative_exp(tn_tensor *x, tn_tensor *greatest);

#endif
