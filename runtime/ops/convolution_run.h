/* What the forms of the convolution family run. */
#ifndef RUNTIME_OPS_CONVOLUTION_RUN_H
#define RUNTIME_OPS_CONVOLUTION_RUN_H

#include "runtime/engines/sliding_windows.h"
#include "runtime/ops/convolution.h"

static inline const convolution_attributes *attributes_of(const op_call *call) {
    return call->attributes;
}

/* `axis` is 0 for down and 1 for across. */
static inline window_axis windows_along(const op_call *call, const tn_tensor *x,
                                        const tn_tensor *weights, int axis) {
    const tn_convolution *g = &attributes_of(call)->geometry;
    return count_windows((window_axis){.size = x->shape.dims[IMAGE_HEIGHT + axis],
                                       .taps = weights->shape.dims[WEIGHT_ROWS + axis],
                                       .stride = g->stride[axis],
                                       .dilation = g->dilation[axis],
                                       .padding = g->padding[axis]},
                         false);
}

tn_status run_convolution(const op_call *call, tn_tensor *result);
tn_status run_image_gradient(const op_call *call, tn_tensor *result);
tn_status run_weights_gradient(const op_call *call, tn_tensor *result);

#endif
