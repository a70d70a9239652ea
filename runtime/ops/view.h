/* Attributes and internal primitives of the view family. */
#ifndef RUNTIME_OPS_VIEW_H
#define RUNTIME_OPS_VIEW_H

#include "runtime/base/dims.h"

/* Python's start:stop:step along one axis. */
typedef struct {
    int axis;
    int64_t start, stop, step;
} slice_attributes;

typedef struct {
    slice_attributes slice;
    int64_t size;
} unslice_attributes;

/* The same elements under a new identity, which passes gradients back. */
tn_tensor *alias(tn_tensor *x);

/* `x` itself, or a copy if it is not contiguous. NULL passes through. */
tn_tensor *made_contiguous(tn_tensor *x);

/* Zeros whose axis has `size`, with `x` in the place that the slice would take it from. */
tn_tensor *unslice(tn_tensor *x, const slice_attributes *slice, int64_t size);

#endif
