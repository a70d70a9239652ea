#include "autodiff/rule.h"

static tn_tensor *exp_gradient(const backward *b) { return chain(b->gradient, b->result); }
static tn_tensor *log_gradient(const backward *b) { return chain_divide(b->gradient, b->x); }

const rule exp_rule = {{{exp_gradient, READS_RESULT}}};
const rule log_rule = {{{log_gradient, READS_X}}};
