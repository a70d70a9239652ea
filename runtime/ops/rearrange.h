/* Attributes of the rearrange family, and helpers for composites. */
#ifndef RUNTIME_OPS_REARRANGE_H
#define RUNTIME_OPS_REARRANGE_H

#include "runtime/base/dims.h"

typedef struct {
    int axis;
    int64_t size, step;
} unfold_attributes;

/* tn_fold along a resolved axis, into `length` elements that may go on past the last window. */
tn_tensor *fold_into(tn_tensor *windows, int axis, int64_t step, int64_t length);

/* The i64 values 0, step, 2 step and so on, along one axis of `shape`. The others have size 1. */
tn_tensor *counting_along(const tn_shape *shape, int axis, int64_t step);

#endif
