/* Internal primitives of the loss family. */
#ifndef RUNTIME_OPS_LOSS_H
#define RUNTIME_OPS_LOSS_H

#include "runtime/base/dims.h"

/* Of cross entropy. Its operands are the logits and the labels; going backward, a gradient for each
 * row; and last the class weights, if there are any. Those two have the computing dtype. */
typedef struct {
    double smoothing;
    bool skips; /* rows with a negative label */
} entropy_attributes;

/* (total softmax(logits) - target) * gradient, where the target has that total. `weights` may be
 * NULL. */
tn_tensor *row_entropy_backward(tn_tensor *logits, tn_tensor *labels, tn_tensor *gradient,
                                tn_tensor *weights, const entropy_attributes *how);

/* Each label's class weight in `dtype`: 1 if `weights` is NULL, and 0 for a negative label. */
tn_tensor *weights_of_labels(tn_tensor *labels, tn_tensor *weights, tn_dtype dtype);

/* (sigmoid(logits) - targets) * gradient */
tn_tensor *binary_entropy_backward(tn_tensor *gradient, tn_tensor *logits, tn_tensor *targets);

/* clip(predictions - targets, -delta, delta) * gradient */
tn_tensor *huber_backward(tn_tensor *gradient, tn_tensor *predictions, tn_tensor *targets,
                          tn_tensor *delta);

#endif
