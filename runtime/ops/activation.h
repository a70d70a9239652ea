/* Attributes and internal primitives of the activation family. */
#ifndef RUNTIME_OPS_ACTIVATION_H
#define RUNTIME_OPS_ACTIVATION_H

#include "runtime/base/dims.h"

typedef struct {
    tn_rng rng; /* before the draw */
    double probability;
    bool repeats; /* the choices in the second operand. Otherwise it fills that, if there is one */
} dropout_attributes;

tn_tensor *repeat_dropout(tn_tensor *x, tn_tensor *choices, double probability);

/* The gradient of each function's operand, from that operand `x` or from the result `y`. */
tn_tensor *relu_backward(tn_tensor *gradient, tn_tensor *y);
tn_tensor *relu6_backward(tn_tensor *gradient, tn_tensor *x);
tn_tensor *leaky_relu_backward(tn_tensor *gradient, tn_tensor *x, double slope);
tn_tensor *gelu_backward(tn_tensor *gradient, tn_tensor *x);
tn_tensor *gelu_tanh_backward(tn_tensor *gradient, tn_tensor *x);
tn_tensor *silu_backward(tn_tensor *gradient, tn_tensor *x);
tn_tensor *softplus_backward(tn_tensor *gradient, tn_tensor *x);

/* These do not broadcast. */
tn_tensor *softmax_backward(tn_tensor *gradient, tn_tensor *y, int axis);
tn_tensor *log_softmax_backward(tn_tensor *gradient, tn_tensor *y, int axis);

#endif
