/* Internal primitives of the loss family. */
#ifndef RUNTIME_OPS_LOSS_H
#define RUNTIME_OPS_LOSS_H

#include "runtime/base/dims.h"

/* (softmax(logits) - one_hot(labels)) * gradient, with one gradient for each row, in the
 * computing dtype. */
tn_tensor *row_entropy_backward(tn_tensor *logits, tn_tensor *labels, tn_tensor *gradient);

/* (sigmoid(logits) - targets) * gradient */
tn_tensor *binary_entropy_backward(tn_tensor *gradient, tn_tensor *logits, tn_tensor *targets);

/* clip(predictions - targets, -delta, delta) * gradient */
tn_tensor *huber_backward(tn_tensor *gradient, tn_tensor *predictions, tn_tensor *targets,
                          tn_tensor *delta);

#endif
