#include "runtime/ops/arithmetic.h"

#include "runtime/ops/elementwise.h"
#include "runtime/ops/layouts.h"

tn_tensor *tn_add(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_add, x, y); }
tn_tensor *tn_subtract(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_subtract, x, y); }
tn_tensor *tn_multiply(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_multiply, x, y); }
tn_tensor *tn_divide(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_divide, x, y); }
tn_tensor *tn_negate(tn_tensor *x) { return apply_unary(OP_negate, x); }
tn_tensor *tn_square(tn_tensor *x) { return apply_unary(OP_square, x); }
tn_tensor *tn_abs(tn_tensor *x) { return apply_unary(OP_abs, x); }
tn_tensor *tn_reciprocal(tn_tensor *x) { return apply_unary(OP_reciprocal, x); }
tn_tensor *tn_sqrt(tn_tensor *x) { return apply_unary(OP_sqrt, x); }
tn_tensor *tn_rsqrt(tn_tensor *x) { return apply_unary(OP_rsqrt, x); }
tn_tensor *tn_maximum(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_maximum, x, y); }
tn_tensor *tn_minimum(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_minimum, x, y); }
tn_tensor *tn_squared_difference(tn_tensor *x, tn_tensor *y) {
    return apply_binary(OP_squared_difference, x, y);
}

tn_tensor *tn_sign(tn_tensor *x) {
    return apply_unary(x && dtype_in(x->dtype, DTYPES_COMPLEX) ? OP_complex_sign : OP_sign, x);
}

tn_tensor *tn_scalar_mul(tn_tensor *scalar, tn_tensor *x) {
    if (scalar && x && scalar->shape.rank != 0)
        return REFUSE("scalar_mul", TN_ERROR_SHAPE, "the scalar has the shape %s",
                      SHAPE_TEXT(scalar->shape));
    composite c;
    composite_begin_fusable(&c, "scalar_mul");
    x = merge_repeats(x);
    return composite_end(&c, with_values(x, tn_multiply(stored_values(x), scalar)));
}

tn_tensor *chain(tn_tensor *gradient, tn_tensor *derivative) {
    return apply_binary(OP_chain, gradient, derivative);
}
tn_tensor *chain_divide(tn_tensor *gradient, tn_tensor *divisor) {
    return apply_binary(OP_chain_divide, gradient, divisor);
}

tn_tensor *if_at_least(tn_tensor *gradient, tn_tensor *x, tn_tensor *y) {
    return DISPATCH(OP_if_at_least, NULL, gradient, x, y);
}
tn_tensor *unless_at_least(tn_tensor *gradient, tn_tensor *x, tn_tensor *y) {
    return DISPATCH(OP_unless_at_least, NULL, gradient, x, y);
}
