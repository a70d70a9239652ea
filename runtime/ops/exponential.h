/* Internal primitives of the exponential family. */
#ifndef RUNTIME_OPS_EXPONENTIAL_H
#define RUNTIME_OPS_EXPONENTIAL_H

#include "runtime/base/dims.h"

/* chain(gradient, sigmoid'(x)) in one pass. */
tn_tensor *sigmoid_backward(tn_tensor *gradient, tn_tensor *x);

#endif
