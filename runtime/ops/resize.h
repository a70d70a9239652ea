/* Internals of the resize family. */
#ifndef RUNTIME_OPS_RESIZE_H
#define RUNTIME_OPS_RESIZE_H

#include "runtime/base/dims.h"

typedef struct {
    int64_t height, width; /* of the result */
    tn_resize_mode mode;
    bool is_transposed; /* apply the transpose of resizing the other way, which is its gradient */
} resize_attributes;

tn_tensor *resample(tn_tensor *x, resize_attributes attributes);

#endif
