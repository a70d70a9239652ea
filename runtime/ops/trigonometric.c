#include "runtime/elementwise.h"

tn_tensor *tn_sin(tn_tensor *x) { return apply_unary(OP_sin, x); }
tn_tensor *tn_cos(tn_tensor *x) { return apply_unary(OP_cos, x); }
