#include "autodiff/rule.h"

static tn_tensor *negated(const backward *b) { return tn_negate(b->gradient); }
static tn_tensor *times_x(const backward *b) { return chain(b->gradient, b->x); }
static tn_tensor *times_y(const backward *b) { return chain(b->gradient, b->y); }
static tn_tensor *over_y(const backward *b) { return chain_divide(b->gradient, b->y); }

/* d(x / y) / dy = -(x / y) / y, which overflows only where it must. */
static tn_tensor *divisor(const backward *b) {
    return tn_negate(chain(chain_divide(b->gradient, b->y), b->result));
}

const rule add_rule = {{{pass_through, 0}, {pass_through, 0}}};
const rule subtract_rule = {{{pass_through, 0}, {negated, 0}}};
const rule multiply_rule = {{{times_y, READS_Y}, {times_x, READS_X}}};
const rule divide_rule = {{{over_y, READS_Y}, {divisor, READS_Y | READS_RESULT}}};
const rule negate_rule = {{{negated, 0}}};

static tn_tensor *scaled(const backward *b) {
    return operand_dtype(b, 0) == operand_dtype(b, 1) ? times_y(b) : scale(b->gradient, b->y);
}
static tn_tensor *factor(const backward *b) { return chain(widened(b->gradient), widened(b->x)); }

const rule scale_rule = {{{scaled, READS_Y}, {factor, READS_X}}};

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
