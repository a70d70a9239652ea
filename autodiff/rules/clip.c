#include <math.h>

#include "autodiff/rule.h"

/* With r = 2^-shift n, dr/dx = 2^(-2 shift) x / r; and 0 where the norm is 0. */
static tn_tensor *scaled_norm_gradient(const backward *b) {
    const int shift = ((const norm_attributes *)b->attributes)->shift;
    tn_tensor *x = operand_value(b, b->operand);
    if (tn_item(b->result) == 0) return zero_gradient(b);
    tn_tensor *direction = tn_divide(cast_if_needed(x, TN_F64), b->result);
    if (shift) direction = tn_multiply(direction, tn_num(ldexp(1, -2 * shift)));
    return cast_if_needed(chain(b->gradient, direction), x->dtype);
}

const rule scaled_norm_rule = {{{scaled_norm_gradient, READS_OWN | READS_RESULT}}};
