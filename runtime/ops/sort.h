/* Attributes and internal primitives of the sort family. */
#ifndef RUNTIME_OPS_SORT_H
#define RUNTIME_OPS_SORT_H

#include "runtime/base/dims.h"

typedef struct {
    int axis;
    unsigned flags;
    int64_t size; /* of the result along the axis, where the operands do not tell */
} sort_attributes;

/* Element i along the axis is element indices[i] of `x`. The indices come from a sort of a tensor
 * of that shape, and are not checked. */
tn_tensor *take_along(tn_tensor *x, tn_tensor *indices, int axis);

/* Zeros whose axis has `size`, with `x` in the places that take_along would take it from. */
tn_tensor *put_along(tn_tensor *x, tn_tensor *indices, int axis, int64_t size);

#endif
