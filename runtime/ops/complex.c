#include "runtime/elementwise.h"

tn_tensor *tn_conjugate(tn_tensor *x) {
    return apply_unary(x && dtype_in(x->dtype, DTYPES_COMPLEX) ? OP_conjugate : OP_conjugate_real,
                       x);
}
