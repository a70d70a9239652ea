#include "autodiff/rule.h"

static tn_tensor *conjugate(const backward *b) { return conjugated(b->gradient); }

const rule conjugate_rule = {{{conjugate, 0}}};
const rule conjugate_real_rule = {{{pass_through, 0}}};
