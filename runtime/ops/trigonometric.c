#include "runtime/ops/trigonometric.h"

#include "runtime/ops/elementwise.h"

tn_tensor *tn_sin(tn_tensor *x) { return apply_unary(OP_sin, x); }
tn_tensor *tn_cos(tn_tensor *x) { return apply_unary(OP_cos, x); }
tn_tensor *tn_tan(tn_tensor *x) { return apply_unary(OP_tan, x); }
tn_tensor *tn_asin(tn_tensor *x) { return apply_unary(OP_asin, x); }
tn_tensor *tn_acos(tn_tensor *x) { return apply_unary(OP_acos, x); }
tn_tensor *tn_atan(tn_tensor *x) { return apply_unary(OP_atan, x); }
tn_tensor *tn_atan2(tn_tensor *y, tn_tensor *x) { return apply_binary(OP_atan2, y, x); }

tn_tensor *hypotenuse(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_hypot, x, y); }
