#include "autodiff/rule.h"

const rule floor_rule = {{{zero_gradient, 0}}};
const rule ceil_rule = {{{zero_gradient, 0}}};
const rule round_rule = {{{zero_gradient, 0}}};
const rule round_int_rule = {{{zero_gradient, 0}}};
const rule round_whole_rule = NO_GRADIENT;
