/* Internal primitives of the hyperbolic family. */
#ifndef RUNTIME_OPS_HYPERBOLIC_H
#define RUNTIME_OPS_HYPERBOLIC_H

#include "runtime/dims.h"

/* chain(gradient, 1 - y^2) in one pass. */
tn_tensor *tanh_backward(tn_tensor *gradient, tn_tensor *y);

#endif
