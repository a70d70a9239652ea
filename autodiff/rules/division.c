/* The rule of real_divide stands beside that of divide. */
#include "autodiff/rule.h"

const rule truncate_divide_rule = {{{zero_gradient, 0}, {zero_gradient, 0}}};
const rule floor_divide_rule = {{{zero_gradient, 0}, {zero_gradient, 0}}};

/* A remainder is x - n y, where the quotient n is stepwise, and may overflow a half. */
static tn_tensor *modulus(const backward *b, tn_tensor *(*quotient)(tn_tensor *, tn_tensor *)) {
    tn_tensor *steps = quotient(widened(b->x), widened(b->y));
    return tn_negate(chain(widened(b->gradient), steps));
}
static tn_tensor *truncated(const backward *b) { return modulus(b, tn_truncate_divide); }
static tn_tensor *floored(const backward *b) { return modulus(b, tn_floor_divide); }

const rule mod_rule = {{{pass_through, 0}, {truncated, READS_X | READS_Y}}};
const rule truncate_mod_rule = {{{pass_through, 0}, {truncated, READS_X | READS_Y}}};
const rule floor_mod_rule = {{{pass_through, 0}, {floored, READS_X | READS_Y}}};
