/* Internal primitives of the convolution family. */
#ifndef RUNTIME_OPS_CONVOLUTION_H
#define RUNTIME_OPS_CONVOLUTION_H

#include "runtime/core/dispatch.h"
#include "runtime/engines/products.h"

typedef struct {
    tn_convolution geometry; /* with its defaults filled in */
    int64_t result_dims[4];  /* of a gradient, whose operands do not determine them */
    int32_t extra[2];        /* of a transposed convolution */
} convolution_attributes;

/* The `run` of OP_conv2d, OP_packed_conv2d and OP_convolve, with an epilogue unless that is NULL.
 * Its blocks see the result as one matrix with a row for each pixel. For halves there is one block,
 * after the last task. */
tn_status run_convolution_then(const op_call *call, tn_tensor *result, product_epilogue *epilogue,
                               void *context);

/* For tn_pack: gives filters that may take Winograd's algorithm their transforms, as the packed
 * tensor's `indices`. The weights are contiguous. */
tn_status transform_packed_filters(thread_state *thread, tn_tensor *packed,
                                   const tn_tensor *weights, const char *function);

/* The derivatives of <gradient, conv2d(x, weights)> in each of its three arguments. */
tn_tensor *convolve(tn_tensor *x, tn_tensor *weights, tn_convolution geometry);
tn_tensor *conv2d_image_gradient(tn_tensor *gradient, tn_tensor *weights, tn_convolution geometry,
                                 tn_shape of_x);
tn_tensor *conv2d_weights_gradient(tn_tensor *x, tn_tensor *gradient, tn_convolution geometry,
                                   tn_shape of_weights);

#endif
