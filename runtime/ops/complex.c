#include "runtime/elementwise.h"

tn_tensor *tn_conjugate(tn_tensor *x) { return apply_unary(OP_conjugate, x); }
