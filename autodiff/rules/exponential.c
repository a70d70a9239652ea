#include "autodiff/rules/around_one.h"

static tn_tensor *exp_gradient(const backward *b) { return chain(b->gradient, b->result); }
static tn_tensor *expm1_gradient(const backward *b) { return chain(b->gradient, tn_exp(b->x)); }
static tn_tensor *log_gradient(const backward *b) { return chain_divide(b->gradient, b->x); }
static tn_tensor *log1p_gradient(const backward *b) {
    return chain_divide(b->gradient, one_plus(b->x));
}

const rule exp_rule = {{{exp_gradient, READS_RESULT}}};
const rule expm1_rule = {{{expm1_gradient, READS_X}}};
const rule log_rule = {{{log_gradient, READS_X}}};
const rule log1p_rule = {{{log1p_gradient, READS_X}}};

/* The product is 0 wherever the factor is, and where a real power vanishes against an infinite
 * factor, since the power gets there faster. */
static tn_tensor *times_power(tn_tensor *factor, tn_tensor *power) {
    if (!factor || !power) return NULL;
    if (dtype_in(power->dtype, DTYPES_FLOAT)) {
        tn_tensor *vanishes = tn_logical_and(tn_is_inf(factor), tn_equal(power, tn_num(0)));
        factor = tn_where(vanishes, power, factor);
    }
    return chain(factor, conjugated(power));
}

static tn_tensor *pow_base(const backward *b) {
    tn_tensor *power = tn_pow(b->x, tn_subtract(b->y, tn_num(1)));
    return chain(b->gradient, times_power(b->y, power));
}

/* A base without a logarithm counts as 1. */
static tn_tensor *pow_exponent(const backward *b) {
    bool is_complex = dtype_in(operand_dtype(b, 0), DTYPES_COMPLEX);
    tn_tensor *lacks_log = (is_complex ? tn_equal : tn_less_equal)(b->x, tn_num(0));
    tn_tensor *logarithm = tn_log(tn_where(lacks_log, tn_num(1), b->x));
    return chain(b->gradient, times_power(logarithm, b->result));
}

const rule pow_rule = {{{pow_base, READS_X | READS_Y}, {pow_exponent, READS_X | READS_RESULT}}};

/* From x, since the result has rounded to 1 long before the slope vanishes. */
static tn_tensor *sigmoid_gradient(const backward *b) {
    return times_slope(sigmoid_backward, b->gradient, b->x);
}
static tn_tensor *log_sigmoid_gradient(const backward *b) {
    return chain(b->gradient, tn_sigmoid(tn_negate(b->x)));
}

const rule sigmoid_rule = {{{sigmoid_gradient, READS_X}}};
const rule log_sigmoid_rule = {{{log_sigmoid_gradient, READS_X}}};

/* The rules of x conj(sigmoid'(y)), where sigmoid''(y) = sigmoid'(y) tanh(-y / 2). */
static tn_tensor *sigmoid_backward_x(const backward *b) {
    return sigmoid_backward(b->gradient, conjugated(b->y));
}
static tn_tensor *sigmoid_backward_y(const backward *b) {
    return chain(conjugated(chain(b->gradient, b->result)),
                 tn_tanh(tn_multiply(b->y, tn_num(-0.5))));
}

const rule sigmoid_backward_rule = {
    {{sigmoid_backward_x, READS_Y}, {sigmoid_backward_y, READS_Y | READS_RESULT}}};
