#include "runtime/ops/elementwise.h"

tn_tensor *tn_real_divide(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_real_divide, x, y); }
tn_tensor *tn_truncate_divide(tn_tensor *x, tn_tensor *y) {
    return apply_binary(OP_truncate_divide, x, y);
}
tn_tensor *tn_floor_divide(tn_tensor *x, tn_tensor *y) {
    return apply_binary(OP_floor_divide, x, y);
}
tn_tensor *tn_mod(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_mod, x, y); }
tn_tensor *tn_truncate_mod(tn_tensor *x, tn_tensor *y) {
    return apply_binary(OP_truncate_mod, x, y);
}
tn_tensor *tn_floor_mod(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_floor_mod, x, y); }
