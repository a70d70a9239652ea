#include "autodiff/rule.h"

static tn_tensor *negated(const backward *b) { return tn_negate(b->gradient); }
static tn_tensor *times_x(const backward *b) { return chain(b->gradient, b->x); }
static tn_tensor *times_y(const backward *b) { return chain(b->gradient, b->y); }
static tn_tensor *over_y(const backward *b) { return chain_divide(b->gradient, b->y); }

/* d(x / y) / dy = -(x / y) / y, which overflows only where it must. */
static tn_tensor *divisor(const backward *b) { return tn_negate(chain(over_y(b), b->result)); }

const rule add_rule = {{{pass_through, 0}, {pass_through, 0}}};
const rule subtract_rule = {{{pass_through, 0}, {negated, 0}}};
const rule multiply_rule = {{{times_y, READS_Y}, {times_x, READS_X}}};
const rule divide_rule = {{{over_y, READS_Y}, {divisor, READS_Y | READS_RESULT}}};
const rule real_divide_rule = {{{over_y, READS_Y}, {divisor, READS_Y | READS_RESULT}}};
const rule add_n_rule = {{{pass_through, 0}}};
const rule negate_rule = {{{negated, 0}}};

/* The guard is no part of the function: these are the rules of x conj(y) and x / conj(y). A `where`
 * on x would lose the second derivative wherever the first is 0. */
static tn_tensor *chain_x(const backward *b) { return chain(b->gradient, conjugated(b->y)); }
static tn_tensor *chain_y(const backward *b) { return conjugated(times_x(b)); }
static tn_tensor *chain_divide_x(const backward *b) {
    return chain_divide(b->gradient, conjugated(b->y));
}
static tn_tensor *chain_divide_y(const backward *b) {
    return tn_negate(chain_divide(conjugated(chain(b->gradient, b->result)), b->y));
}

const rule chain_rule = {{{chain_x, READS_Y}, {chain_y, READS_X}}};
const rule chain_divide_rule = {
    {{chain_divide_x, READS_Y}, {chain_divide_y, READS_Y | READS_RESULT}}};

static tn_tensor *doubled(tn_tensor *x) { return tn_add(x, x); }

static tn_tensor *square_gradient(const backward *b) { return doubled(times_x(b)); }
static tn_tensor *reciprocal_gradient(const backward *b) {
    return tn_negate(chain(chain(b->gradient, b->result), b->result));
}
static tn_tensor *sqrt_gradient(const backward *b) {
    return chain_divide(b->gradient, doubled(b->result));
}
static tn_tensor *rsqrt_gradient(const backward *b) {
    tn_tensor *factor = tn_multiply(b->result, tn_num(-0.5));
    return chain_divide(chain(b->gradient, factor), b->x);
}

const rule square_rule = {{{square_gradient, READS_X}}};
const rule reciprocal_rule = {{{reciprocal_gradient, READS_RESULT}}};
const rule sqrt_rule = {{{sqrt_gradient, READS_RESULT}}};
const rule rsqrt_rule = {{{rsqrt_gradient, READS_X | READS_RESULT}}};

static tn_tensor *abs_gradient(const backward *b) {
    tn_tensor *direction = conjugated(tn_sign(b->x));
    return chain(cast_if_needed(b->gradient, operand_dtype(b, 0)), direction);
}

/* Only a step across the direction s = x / |x| turns it: i s Im(g conj(s)) / |x|. */
static tn_tensor *complex_sign_gradient(const backward *b) {
    tn_tensor *turn = chain_divide(tn_imag(chain(b->gradient, b->result)), tn_abs(b->x));
    return chain(tn_complex(tn_num(0), turn), tn_conjugate(b->result));
}

const rule abs_rule = {{{abs_gradient, READS_X}}};
const rule magnitude_rule = {{{abs_gradient, READS_X}}};
const rule sign_rule = {{{zero_gradient, 0}}};
const rule complex_sign_rule = {{{complex_sign_gradient, READS_X | READS_RESULT}}};

/* 2 Re(g) (own - other) */
static tn_tensor *distance_gradient(const backward *b) {
    tn_tensor *difference = b->operand == 0 ? tn_subtract(b->x, b->y) : tn_subtract(b->y, b->x);
    tn_tensor *twice_real = tn_add(b->gradient, conjugated(b->gradient));
    return chain(twice_real, conjugated(difference));
}

const rule squared_difference_rule = {
    {{distance_gradient, READS_X | READS_Y}, {distance_gradient, READS_X | READS_Y}}};

/* A tie goes to x, and a NaN to y. */
static tn_tensor *if_greater(const backward *b) {
    return (b->operand == 0 ? if_at_least : unless_at_least)(b->gradient, b->x, b->y);
}
static tn_tensor *if_less(const backward *b) {
    return (b->operand == 0 ? if_at_least : unless_at_least)(b->gradient, b->y, b->x);
}

const rule maximum_rule = {{{if_greater, READS_X | READS_Y}, {if_greater, READS_X | READS_Y}}};
const rule minimum_rule = {{{if_less, READS_X | READS_Y}, {if_less, READS_X | READS_Y}}};

static tn_tensor *still_at_least(const backward *b) { return if_at_least(b->gradient, b->y, b->z); }
static tn_tensor *still_not(const backward *b) { return unless_at_least(b->gradient, b->y, b->z); }

const rule if_at_least_rule = {
    {{still_at_least, READS_Y | READS_Z}, {zero_gradient, 0}, {zero_gradient, 0}}};
const rule unless_at_least_rule = {
    {{still_not, READS_Y | READS_Z}, {zero_gradient, 0}, {zero_gradient, 0}}};
