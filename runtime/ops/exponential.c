#include "runtime/elementwise.h"

tn_tensor *tn_exp(tn_tensor *x) { return apply_unary(OP_exp, x); }
tn_tensor *tn_log(tn_tensor *x) { return apply_unary(OP_log, x); }
