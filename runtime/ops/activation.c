#include "runtime/ops/activation.h"

#include "runtime/elementwise.h"

tn_tensor *tn_relu(tn_tensor *x) { return apply_unary(OP_relu, x); }
tn_tensor *relu_backward(tn_tensor *gradient, tn_tensor *y) {
    return apply_binary(OP_relu_backward, gradient, y);
}
