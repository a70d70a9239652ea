#include "autodiff/rule.h"

const rule equal_rule = NO_GRADIENT;
const rule not_equal_rule = NO_GRADIENT;
const rule less_rule = NO_GRADIENT;
const rule less_equal_rule = NO_GRADIENT;
const rule greater_rule = NO_GRADIENT;
const rule greater_equal_rule = NO_GRADIENT;
const rule approximately_equal_rule = NO_GRADIENT;
const rule is_nan_rule = NO_GRADIENT;
const rule is_inf_rule = NO_GRADIENT;
const rule is_finite_rule = NO_GRADIENT;

static tn_tensor *where_true(const backward *b) { return tn_where(b->x, b->gradient, tn_num(0)); }
static tn_tensor *where_false(const backward *b) { return tn_where(b->x, tn_num(0), b->gradient); }

const rule where_rule = {{{NULL, 0}, {where_true, READS_X}, {where_false, READS_X}}};
