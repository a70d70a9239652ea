#include "autodiff/rules/around_one.h"

static tn_tensor *sinh_gradient(const backward *b) { return chain(b->gradient, tn_cosh(b->x)); }
static tn_tensor *cosh_gradient(const backward *b) { return chain(b->gradient, tn_sinh(b->x)); }

/* From x, since the result has rounded to 1 long before the slope vanishes. */
static tn_tensor *tanh_gradient(const backward *b) {
    return times_slope(tanh_backward, b->gradient, b->x);
}

const rule sinh_rule = {{{sinh_gradient, READS_X}}};
const rule cosh_rule = {{{cosh_gradient, READS_X}}};
const rule tanh_rule = {{{tanh_gradient, READS_X}}};

/* None of these forms x^2, which would overflow far out, and cancel against 1 near it. */
static tn_tensor *asinh_gradient(const backward *b) {
    return chain_divide(b->gradient, hypotenuse(b->x, tn_num(1)));
}
static tn_tensor *acosh_gradient(const backward *b) {
    tn_tensor *root_below = tn_sqrt(tn_subtract(b->x, tn_num(1)));
    tn_tensor *root_above = tn_sqrt(one_plus(b->x));
    return chain_divide(chain_divide(b->gradient, root_below), root_above);
}
static tn_tensor *atanh_gradient(const backward *b) {
    return chain_divide(chain_divide(b->gradient, one_minus(b->x)), one_plus(b->x));
}

const rule asinh_rule = {{{asinh_gradient, READS_X}}};
const rule acosh_rule = {{{acosh_gradient, READS_X}}};
const rule atanh_rule = {{{atanh_gradient, READS_X}}};

/* The rules of x conj(tanh'(y)), where tanh''(y) = -2 tanh'(y) tanh(y). */
static tn_tensor *tanh_backward_x(const backward *b) {
    return tanh_backward(b->gradient, conjugated(b->y));
}
static tn_tensor *tanh_backward_y(const backward *b) {
    return chain(conjugated(chain(b->gradient, b->result)), tn_multiply(tn_tanh(b->y), tn_num(-2)));
}

const rule tanh_backward_rule = {
    {{tanh_backward_x, READS_Y}, {tanh_backward_y, READS_Y | READS_RESULT}}};
