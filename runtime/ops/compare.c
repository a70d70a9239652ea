#include "runtime/elementwise.h"

tn_tensor *tn_equal(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_equal, x, y); }
tn_tensor *tn_not_equal(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_not_equal, x, y); }
tn_tensor *tn_less(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_less, x, y); }
tn_tensor *tn_less_equal(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_less_equal, x, y); }
tn_tensor *tn_greater(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_greater, x, y); }
tn_tensor *tn_greater_equal(tn_tensor *x, tn_tensor *y) {
    return apply_binary(OP_greater_equal, x, y);
}

tn_tensor *tn_where(tn_tensor *condition, tn_tensor *x, tn_tensor *y) {
    return DISPATCH(OP_where, NULL, condition, x, y);
}
