#include "runtime/ops/elementwise.h"

tn_tensor *tn_floor(tn_tensor *x) { return apply_unary(OP_floor, x); }
tn_tensor *tn_ceil(tn_tensor *x) { return apply_unary(OP_ceil, x); }
tn_tensor *tn_round_int(tn_tensor *x) { return apply_unary(OP_round_int, x); }

tn_tensor *tn_round(tn_tensor *x) {
    return apply_unary(x && dtype_in(x->dtype, DTYPES_FLOAT) ? OP_round : OP_round_whole, x);
}
