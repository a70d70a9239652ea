#include "runtime/ops/elementwise.h"

tn_tensor *tn_logical_not(tn_tensor *x) { return apply_unary(OP_logical_not, x); }
tn_tensor *tn_logical_and(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_logical_and, x, y); }
tn_tensor *tn_logical_or(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_logical_or, x, y); }
tn_tensor *tn_logical_xor(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_logical_xor, x, y); }

tn_tensor *tn_bitwise_invert(tn_tensor *x) { return apply_unary(OP_bitwise_invert, x); }
tn_tensor *tn_bitwise_and(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_bitwise_and, x, y); }
tn_tensor *tn_bitwise_or(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_bitwise_or, x, y); }
tn_tensor *tn_bitwise_xor(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_bitwise_xor, x, y); }

tn_tensor *tn_left_shift(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_left_shift, x, y); }
tn_tensor *tn_right_shift(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_right_shift, x, y); }
tn_tensor *tn_population_count(tn_tensor *x) { return apply_unary(OP_population_count, x); }
