/* Internal primitives of the activation family. */
#ifndef RUNTIME_OPS_ACTIVATION_H
#define RUNTIME_OPS_ACTIVATION_H

#include "runtime/dims.h"

/* The gradient where y is positive or NaN, and 0 elsewhere. */
tn_tensor *relu_backward(tn_tensor *gradient, tn_tensor *y);

#endif
