#include "runtime/ops/hyperbolic.h"

#include "runtime/elementwise.h"

tn_tensor *tn_tanh(tn_tensor *x) { return apply_unary(OP_tanh, x); }

tn_tensor *tanh_backward(tn_tensor *gradient, tn_tensor *y) {
    return apply_binary(OP_tanh_backward, gradient, y);
}
