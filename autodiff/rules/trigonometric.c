#include "autodiff/rule.h"

static tn_tensor *sin_gradient(const backward *b) { return chain(b->gradient, tn_cos(b->x)); }
static tn_tensor *cos_gradient(const backward *b) {
    return chain(b->gradient, tn_negate(tn_sin(b->x)));
}

const rule sin_rule = {{{sin_gradient, READS_X}}};
const rule cos_rule = {{{cos_gradient, READS_X}}};
