#include "runtime/ops/elementwise.h"

tn_tensor *tn_conjugate(tn_tensor *x) {
    return apply_unary(x && dtype_in(x->dtype, DTYPES_COMPLEX) ? OP_conjugate : OP_conjugate_real,
                       x);
}

tn_tensor *tn_complex(tn_tensor *real, tn_tensor *imag) {
    return apply_binary(OP_from_parts, real, imag);
}
tn_tensor *tn_real(tn_tensor *x) { return apply_unary(OP_real, x); }
tn_tensor *tn_imag(tn_tensor *x) { return apply_unary(OP_imag, x); }
tn_tensor *tn_magnitude(tn_tensor *x) { return apply_unary(OP_magnitude, x); }
tn_tensor *tn_angle(tn_tensor *x) { return apply_unary(OP_angle, x); }
