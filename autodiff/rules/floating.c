#include <math.h>

#include "autodiff/rule.h"

static tn_tensor *own(const backward *b) { return b->operand == 0 ? b->x : b->y; }
static tn_tensor *other(const backward *b) { return b->operand == 0 ? b->y : b->x; }

static tn_tensor *log2_gradient(const backward *b) {
    return chain_divide(tn_multiply(b->gradient, tn_num(M_LOG2E)), b->x);
}
static tn_tensor *log10_gradient(const backward *b) {
    return chain_divide(tn_multiply(b->gradient, tn_num(M_LOG10E)), b->x);
}

const rule log2_rule = {{{log2_gradient, READS_X}}};
const rule log10_rule = {{{log10_gradient, READS_X}}};

/* The gradient, or 0 where `x` has that value. */
static tn_tensor *unless_at(const backward *b, tn_tensor *x, double value) {
    return tn_where(tn_equal(x, tn_num(value)), tn_num(0), b->gradient);
}

static tn_tensor *log_add_exp_side(const backward *b) {
    return chain(unless_at(b, own(b), -INFINITY), tn_sigmoid(tn_subtract(own(b), other(b))));
}

const rule log_add_exp_rule = {
    {{log_add_exp_side, READS_X | READS_Y}, {log_add_exp_side, READS_X | READS_Y}}};

static tn_tensor *erfinv_gradient(const backward *b) {
    return chain(b->gradient, tn_divide(tn_exp(tn_square(b->result)), tn_num(M_2_SQRTPI)));
}

const rule erfinv_rule = {{{erfinv_gradient, READS_RESULT}}};

static tn_tensor *hypot_side(const backward *b) {
    return chain(unless_at(b, b->result, 0), tn_divide(own(b), b->result));
}

const rule real_hypot_rule = {
    {{hypot_side, READS_X | READS_RESULT}, {hypot_side, READS_Y | READS_RESULT}}};

static tn_tensor *copysign_gradient(const backward *b) {
    return chain(b->gradient, tn_multiply(tn_sign(b->x), tn_sign(b->result)));
}

static tn_tensor *if_finite(const backward *b) {
    return tn_where(tn_is_finite(b->x), b->gradient, tn_num(0));
}

const rule copysign_rule = {{{copysign_gradient, READS_X | READS_RESULT}, {zero_gradient, 0}}};
const rule sign_bit_rule = NO_GRADIENT;
const rule next_after_rule = {{{pass_through, 0}, {zero_gradient, 0}}};
const rule truncate_rule = {{{zero_gradient, 0}}};
const rule nan_to_num_rule = {{{if_finite, READS_X}}};
