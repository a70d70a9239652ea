#include "autodiff/rule.h"

const rule logical_not_rule = NO_GRADIENT;
const rule logical_and_rule = NO_GRADIENT;
const rule logical_or_rule = NO_GRADIENT;
const rule logical_xor_rule = NO_GRADIENT;
const rule bitwise_invert_rule = NO_GRADIENT;
const rule bitwise_and_rule = NO_GRADIENT;
const rule bitwise_or_rule = NO_GRADIENT;
const rule bitwise_xor_rule = NO_GRADIENT;
const rule left_shift_rule = NO_GRADIENT;
const rule right_shift_rule = NO_GRADIENT;
const rule population_count_rule = NO_GRADIENT;
