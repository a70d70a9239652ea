#include "autodiff/rule.h"

enum { READS_XY = READS_X | READS_Y, READS_XYZ = READS_XY | READS_Z };

static tn_tensor *plus_one(tn_tensor *x) { return tn_add(x, tn_num(1)); }
static tn_tensor *minus_one(tn_tensor *x) { return tn_subtract(x, tn_num(1)); }

static tn_tensor *erf_gradient(const backward *b) { return chain(b->gradient, erf_slope(b->x)); }
static tn_tensor *erfc_gradient(const backward *b) { return tn_negate(erf_gradient(b)); }
static tn_tensor *erf_slope_gradient(const backward *b) {
    return tn_multiply(chain(chain(b->gradient, b->result), b->x), tn_num(-2));
}

const rule erf_rule = {{{erf_gradient, READS_X}}};
const rule erfc_rule = {{{erfc_gradient, READS_X}}};
const rule erf_slope_rule = {{{erf_slope_gradient, READS_X | READS_RESULT}}};

static tn_tensor *log_gamma_gradient(const backward *b) {
    return chain(b->gradient, tn_digamma(b->x));
}
static tn_tensor *digamma_gradient(const backward *b) { return chain(b->gradient, trigamma(b->x)); }
static tn_tensor *trigamma_gradient(const backward *b) {
    return chain(b->gradient, tn_polygamma(tn_num(2), b->x));
}
static tn_tensor *polygamma_gradient(const backward *b) {
    return chain(b->gradient, tn_polygamma(plus_one(b->x), b->y));
}
static tn_tensor *zeta_gradient(const backward *b) {
    tn_tensor *next = tn_zeta(plus_one(b->x), b->y);
    return chain(chain(b->gradient, next), tn_negate(b->x));
}

const rule log_gamma_rule = {{{log_gamma_gradient, READS_X}}};
const rule digamma_rule = {{{digamma_gradient, READS_X}}};
const rule trigamma_rule = {{{trigamma_gradient, READS_X}}};
const rule polygamma_rule = {{{NULL, 0}, {polygamma_gradient, READS_XY}}};
const rule zeta_rule = {{{NULL, 0}, {zeta_gradient, READS_XY}}};

static tn_tensor *igamma_a(const backward *b) {
    return chain(b->gradient, igamma_slope(b->x, b->y));
}
static tn_tensor *igamma_x(const backward *b) {
    return chain(b->gradient, gamma_density(b->x, b->y));
}
static tn_tensor *igammac_a(const backward *b) { return tn_negate(igamma_a(b)); }
static tn_tensor *igammac_x(const backward *b) { return tn_negate(igamma_x(b)); }

const rule igamma_rule = {{{igamma_a, READS_XY}, {igamma_x, READS_XY}}};
const rule igammac_rule = {{{igammac_a, READS_XY}, {igammac_x, READS_XY}}};

/* The derivative of log(x^(a - 1)) in x, which is 0 throughout for a = 1. */
static tn_tensor *log_power_slope(tn_tensor *a, tn_tensor *x) {
    return chain_divide(minus_one(a), x);
}

/* The derivative of igamma in both a and x, in either order. */
static tn_tensor *igamma_mixed(const backward *b) {
    return chain(igamma_x(b), tn_subtract(tn_log(b->y), tn_digamma(b->x)));
}

/* Where a density is 0 at an end of its domain, its logarithm has no slope. There that term of
 * the density's slope is a multiple of the density whose parameter is one less. */
static tn_tensor *vanishes_at(tn_tensor *x, double end, tn_tensor *parameter) {
    return tn_logical_and(tn_equal(x, tn_num(end)), tn_greater(parameter, tn_num(1)));
}

/* Elsewhere it is 1. A parameter of 0 would give NaNs, which higher derivatives let through. */
static tn_tensor *one_less_where(tn_tensor *vanishes, tn_tensor *parameter) {
    return tn_where(vanishes, minus_one(parameter), tn_num(1));
}

static tn_tensor *gamma_density_x(const backward *b) {
    tn_tensor *inside =
        chain(chain(b->gradient, b->result), minus_one(log_power_slope(b->x, b->y)));
    tn_tensor *vanishes = vanishes_at(b->y, 0, b->x);
    tn_tensor *lower = gamma_density(one_less_where(vanishes, b->x), b->y);
    return tn_where(vanishes, chain(b->gradient, tn_subtract(lower, b->result)), inside);
}

const rule igamma_slope_rule = {{{NULL, 0}, {igamma_mixed, READS_XY}}};
const rule gamma_density_rule = {
    {{igamma_mixed, READS_XY}, {gamma_density_x, READS_XY | READS_RESULT}}};

static tn_tensor *incomplete_beta_x(const backward *b) {
    return chain(b->gradient, beta_density(b->x, b->y, b->z));
}
static tn_tensor *beta_density_x(const backward *b) {
    tn_tensor *rising = log_power_slope(b->x, b->z);
    tn_tensor *falling = log_power_slope(b->y, tn_subtract(tn_num(1), b->z));
    tn_tensor *weighted = chain(b->gradient, b->result);
    tn_tensor *inside = chain(weighted, tn_subtract(rising, falling));
    tn_tensor *scaled = chain(b->gradient, minus_one(tn_add(b->x, b->y)));
    tn_tensor *is_start = vanishes_at(b->z, 0, b->x), *is_end = vanishes_at(b->z, 1, b->y);
    tn_tensor *lower_a = beta_density(one_less_where(is_start, b->x), b->y, b->z);
    tn_tensor *lower_b = beta_density(b->x, one_less_where(is_end, b->y), b->z);
    tn_tensor *at_zero = tn_subtract(chain(scaled, lower_a), chain(weighted, falling));
    tn_tensor *at_one = tn_subtract(chain(weighted, rising), chain(scaled, lower_b));
    return tn_where(is_start, at_zero, tn_where(is_end, at_one, inside));
}

const rule incomplete_beta_rule = {{{NULL, 0}, {NULL, 0}, {incomplete_beta_x, READS_XYZ}}};
const rule beta_density_rule = {{{NULL, 0}, {NULL, 0}, {beta_density_x, READS_XYZ | READS_RESULT}}};
