/* Internal primitives of the hyperbolic family. */
#ifndef RUNTIME_OPS_HYPERBOLIC_H
#define RUNTIME_OPS_HYPERBOLIC_H

#include "runtime/base/dims.h"

/* chain(gradient, tanh'(x)) in one pass. */
tn_tensor *tanh_backward(tn_tensor *gradient, tn_tensor *x);

#endif
