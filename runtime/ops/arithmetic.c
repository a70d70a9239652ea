#include "runtime/ops/arithmetic.h"

#include "runtime/elementwise.h"

tn_tensor *tn_add(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_add, x, y); }
tn_tensor *tn_subtract(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_subtract, x, y); }
tn_tensor *tn_multiply(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_multiply, x, y); }
tn_tensor *tn_divide(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_divide, x, y); }
tn_tensor *tn_negate(tn_tensor *x) { return apply_unary(OP_negate, x); }

tn_tensor *chain(tn_tensor *gradient, tn_tensor *derivative) {
    return apply_binary(OP_chain, gradient, derivative);
}
tn_tensor *chain_divide(tn_tensor *gradient, tn_tensor *divisor) {
    return apply_binary(OP_chain_divide, gradient, divisor);
}
tn_tensor *scale(tn_tensor *x, tn_tensor *factor) { return apply_binary(OP_scale, x, factor); }
