#include "runtime/ops/elementwise.h"

tn_tensor *tn_copy(tn_tensor *x) { return apply_unary(OP_copy, x); }
