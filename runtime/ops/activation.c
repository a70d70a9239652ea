#include "runtime/ops/activation.h"

#include <float.h>
#include <math.h>

#include "runtime/ops/elementwise.h"

tn_tensor *tn_relu(tn_tensor *x) { return apply_unary(OP_relu, x); }
tn_tensor *tn_relu6(tn_tensor *x) { return apply_unary(OP_relu6, x); }
tn_tensor *tn_gelu(tn_tensor *x) { return apply_unary(OP_gelu, x); }
tn_tensor *tn_gelu_tanh(tn_tensor *x) { return apply_unary(OP_gelu_tanh, x); }
tn_tensor *tn_silu(tn_tensor *x) { return apply_unary(OP_silu, x); }
tn_tensor *tn_softplus(tn_tensor *x) { return apply_unary(OP_softplus, x); }

tn_tensor *relu_backward(tn_tensor *gradient, tn_tensor *y) {
    return apply_binary(OP_relu_backward, gradient, y);
}
tn_tensor *relu6_backward(tn_tensor *gradient, tn_tensor *x) {
    return apply_binary(OP_relu6_backward, gradient, x);
}
tn_tensor *gelu_backward(tn_tensor *gradient, tn_tensor *x) {
    return apply_binary(OP_gelu_backward, gradient, x);
}
tn_tensor *gelu_tanh_backward(tn_tensor *gradient, tn_tensor *x) {
    return apply_binary(OP_gelu_tanh_backward, gradient, x);
}
tn_tensor *silu_backward(tn_tensor *gradient, tn_tensor *x) {
    return apply_binary(OP_silu_backward, gradient, x);
}
tn_tensor *softplus_backward(tn_tensor *gradient, tn_tensor *x) {
    return apply_binary(OP_softplus_backward, gradient, x);
}

const op_form leaky_form = {BY_ELEMENT, .run = run_elementwise, .attribute_bytes = sizeof(double)};

tn_tensor *tn_leaky_relu(tn_tensor *x, double slope) {
    STANDARD_FLOAT_MODE;
    if (x && !(fabs(slope) <= FLT_MAX))
        return REFUSE("leaky_relu", TN_ERROR_RANGE, "the slope %g is not finite in f32", slope);
    return DISPATCH(OP_leaky_relu, &slope, x);
}

tn_tensor *leaky_relu_backward(tn_tensor *gradient, tn_tensor *x, double slope) {
    return DISPATCH(OP_leaky_relu_backward, &slope, gradient, x);
}
