#include "runtime/ops/exponential.h"

#include "runtime/ops/elementwise.h"

tn_tensor *tn_exp(tn_tensor *x) { return apply_unary(OP_exp, x); }
tn_tensor *tn_expm1(tn_tensor *x) { return apply_unary(OP_expm1, x); }
tn_tensor *tn_log(tn_tensor *x) { return apply_unary(OP_log, x); }
tn_tensor *tn_log1p(tn_tensor *x) { return apply_unary(OP_log1p, x); }
tn_tensor *tn_pow(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_pow, x, y); }
tn_tensor *tn_sigmoid(tn_tensor *x) { return apply_unary(OP_sigmoid, x); }
tn_tensor *tn_log_sigmoid(tn_tensor *x) { return apply_unary(OP_log_sigmoid, x); }

tn_tensor *sigmoid_backward(tn_tensor *gradient, tn_tensor *x) {
    return apply_binary(OP_sigmoid_backward, gradient, x);
}
