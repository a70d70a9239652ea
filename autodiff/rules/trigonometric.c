#include "autodiff/rules/around_one.h"

/* The square itself might overflow or underflow. */
static tn_tensor *over_square(tn_tensor *gradient, tn_tensor *root) {
    return chain_divide(chain_divide(gradient, root), root);
}

static tn_tensor *sin_gradient(const backward *b) { return chain(b->gradient, tn_cos(b->x)); }
static tn_tensor *cos_gradient(const backward *b) {
    return chain(b->gradient, tn_negate(tn_sin(b->x)));
}
static tn_tensor *tan_gradient(const backward *b) { return over_square(b->gradient, tn_cos(b->x)); }

const rule sin_rule = {{{sin_gradient, READS_X}}};
const rule cos_rule = {{{cos_gradient, READS_X}}};
const rule tan_rule = {{{tan_gradient, READS_X}}};

/* sqrt(1 - x^2) in factors, which do not cancel near 1. */
static tn_tensor *asin_gradient(const backward *b) {
    tn_tensor *root_below = tn_sqrt(one_minus(b->x));
    tn_tensor *root_above = tn_sqrt(one_plus(b->x));
    return chain_divide(b->gradient, tn_multiply(root_below, root_above));
}
static tn_tensor *acos_gradient(const backward *b) { return tn_negate(asin_gradient(b)); }
static tn_tensor *atan_gradient(const backward *b) {
    return over_square(b->gradient, hypotenuse(b->x, tn_num(1)));
}

const rule asin_rule = {{{asin_gradient, READS_X}}};
const rule acos_rule = {{{acos_gradient, READS_X}}};
const rule atan_rule = {{{atan_gradient, READS_X}}};

/* side / (x^2 + y^2), which tends to 0 at every infinity. The first operand is the ordinate. */
static tn_tensor *over_squared_radius(const backward *b, tn_tensor *side) {
    tn_tensor *radius = hypotenuse(b->x, b->y);
    return over_square(tn_where(tn_is_inf(radius), tn_num(0), side), radius);
}
static tn_tensor *atan2_ordinate(const backward *b) {
    return chain(b->gradient, over_squared_radius(b, b->y));
}
static tn_tensor *atan2_abscissa(const backward *b) {
    return chain(b->gradient, over_squared_radius(b, tn_negate(b->x)));
}

const rule atan2_rule = {
    {{atan2_ordinate, READS_X | READS_Y}, {atan2_abscissa, READS_X | READS_Y}}};

static tn_tensor *hypot_side(const backward *b) {
    return chain(b->gradient, tn_divide(b->operand == 0 ? b->x : b->y, b->result));
}

const rule hypot_rule = {
    {{hypot_side, READS_X | READS_RESULT}, {hypot_side, READS_Y | READS_RESULT}}};
