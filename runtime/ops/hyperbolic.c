#include "runtime/ops/hyperbolic.h"

#include "runtime/ops/elementwise.h"

tn_tensor *tn_sinh(tn_tensor *x) { return apply_unary(OP_sinh, x); }
tn_tensor *tn_cosh(tn_tensor *x) { return apply_unary(OP_cosh, x); }
tn_tensor *tn_tanh(tn_tensor *x) { return apply_unary(OP_tanh, x); }
tn_tensor *tn_asinh(tn_tensor *x) { return apply_unary(OP_asinh, x); }
tn_tensor *tn_acosh(tn_tensor *x) { return apply_unary(OP_acosh, x); }
tn_tensor *tn_atanh(tn_tensor *x) { return apply_unary(OP_atanh, x); }

tn_tensor *tanh_backward(tn_tensor *gradient, tn_tensor *x) {
    return apply_binary(OP_tanh_backward, gradient, x);
}
