/* Internal primitives of the nn family. */
#ifndef RUNTIME_OPS_NN_H
#define RUNTIME_OPS_NN_H

#include "runtime/dims.h"

/* The gradient where y is positive or NaN, and 0 elsewhere. */
tn_tensor *relu_backward(tn_tensor *gradient, tn_tensor *y);

/* (softmax(logits) - one_hot(labels)) * gradient, with one gradient for each row. */
tn_tensor *row_entropy_backward(tn_tensor *logits, tn_tensor *labels, tn_tensor *gradient);

#endif
