/* Attributes and internal primitives of the view family. */
#ifndef RUNTIME_OPS_VIEW_H
#define RUNTIME_OPS_VIEW_H

#include "runtime/dims.h"

/* Python's start:stop:step along one axis. */
typedef struct {
    int axis;
    int64_t start, stop, step;
} slice_attributes;

typedef struct {
    slice_attributes slice;
    int64_t size;
} unslice_attributes;

/* Zeros whose axis has `size`, with `x` in the place that the slice would take it from. */
tn_tensor *unslice(tn_tensor *x, const slice_attributes *slice, int64_t size);

#endif
