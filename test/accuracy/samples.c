/* Where the sweep looks. */
#include <math.h>

#include "accuracy.h"

/* SplitMix64 */
static uint64_t draw_bits(Sampler *s) {
    uint64_t z = s->state += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

static int draw_below(Sampler *s, int limit) { return (int)(draw_bits(s) % (uint64_t)limit); }
static Real draw_sign(Sampler *s) { return draw_below(s, 2) ? 1 : -1; }

static Real uniform(Sampler *s, Real low, Real high) {
    return low + (high - low) * 0x1p-64L * draw_bits(s);
}

static Real log_uniform(Sampler *s, double low, double high) {
    return exp((double)uniform(s, log(low), log(high))) * uniform(s, 0.999, 1.001);
}

static Real rounded(const Sampler *s, Real x) { return creall(round_in(s->dtype, x)); }

Real value_of_bits(tn_dtype dtype, uint64_t bits) {
    const uint16_t half = (uint16_t)bits;
    const uint32_t single = (uint32_t)bits;
    const void *element = dtype == TN_F64 ? (const void *)&bits : &single;
    return creall(decode_value(dtype, among(dtype, HALVES) ? &half : element));
}

static Real any_pattern(Sampler *s) { return value_of_bits(s->dtype, draw_bits(s)); }

/* At a relative distance from 1/2 down to none at all. */
static Real close_to(Sampler *s, Real centre) {
    const int closeness = 1 + draw_below(s, 3 - ilogbl(ulp_in(s->dtype, 1)));
    return centre * (1 + ldexpl(uniform(s, -1, 1), -closeness));
}

/* Where results overflow or underflow, squares do, methods change, functions have roots, or SLEEF
 * goes wrong. */
static Real landmark(Sampler *s) {
    const Real top = highest_in(s->dtype), least = ulp_in(s->dtype, 0);
    const Real normal = least / ulp_in(s->dtype, 1), right_angle = 1.57079632679489661923L;
    const Real ends[] = {top, 2 * top, normal, least, least / 2, ulp_in(s->dtype, 1)};
    const Real fixed[] = {
        0,    0.5,   0.625,   1,     2,        3,       1.46163214496836, 2.4570247382208,
        1e38, 1e307, 4.04e36, 2e305, 2.55e305, INFINITY};
    const Real end = ends[draw_below(s, COUNT_OF(ends))];
    switch (draw_below(s, 8)) {
    case 0: return draw_below(s, 2) ? end : 1 / end;
    case 1: return sqrtl(end);
    case 2:
    case 3: return logl(end);
    case 4: return sqrtl(fabsl(logl(end))) - uniform(s, 0, 0.2); /* erfc */
    case 5: return floorl(log_uniform(s, 1, 1e9)) * (draw_below(s, 4) ? right_angle : 1);
    default: return fixed[draw_below(s, COUNT_OF(fixed))];
    }
}

static Real signed_at_random(Sampler *s, Real x) { return draw_sign(s) * x; }

Real draw_anywhere(Sampler *s, Real low, Real high) {
    switch (draw_below(s, 4)) {
    case 0: return any_pattern(s);
    case 1: return uniform(s, low, high);
    case 2: return signed_at_random(s, log_uniform(s, 1e-6, 1e6));
    default: return signed_at_random(s, close_to(s, landmark(s)));
    }
}

/* Most exponents aim at a result within the range, or at its ends. */
void draw_pow(Sampler *s, Real *x) {
    x[0] = rounded(s, draw_anywhere(s, 0, 10));
    const Real lowest = logl(ulp_in(s->dtype, 0)), highest = logl(highest_in(s->dtype));
    switch (draw_below(s, 4)) {
    case 0: x[1] = draw_anywhere(s, -10, 10); break;
    case 1: x[1] = close_to(s, draw_below(s, 2) ? lowest : highest) / logl(fabsl(x[0])); break;
    default: x[1] = uniform(s, lowest, highest) / logl(fabsl(x[0]));
    }
    if (x[0] < 0 && draw_below(s, 8)) x[1] = roundl(x[1]);
}

void draw_atan2(Sampler *s, Real *x) {
    x[0] = draw_anywhere(s, -4, 4);
    x[1] = draw_below(s, 2) ? draw_anywhere(s, -4, 4) : x[0] * uniform(s, -4, 4);
}

/* High orders have a result in range only where x is close to n / e. */
void draw_polygamma(Sampler *s, Real *x) {
    const bool is_high = draw_below(s, 4) == 0;
    x[0] = rounded(s, floorl(is_high ? log_uniform(s, 10, 1e5) : uniform(s, 0, 10)));
    x[1] = is_high ? x[0] * expl(uniform(s, -80, 80) / x[0] - 1) : draw_anywhere(s, -10, 20);
}

void draw_zeta(Sampler *s, Real *x) {
    x[0] = draw_below(s, 2) ? 1 + log_uniform(s, 1e-6, 1e3) : floorl(log_uniform(s, 1, 100));
    if (draw_below(s, 8) == 0) x[0] = draw_anywhere(s, 0, 10);
    x[1] = draw_anywhere(s, -10, 20);
}

/* Large parameters are few, since their references are slow. */
static Real draw_parameter(Sampler *s) {
    const int kind = draw_below(s, 32);
    return rounded(s, kind == 0   ? log_uniform(s, 1e3, 1e7)
                      : kind < 4  ? log_uniform(s, (double)ulp_in(s->dtype, 0), 1)
                      : kind < 12 ? log_uniform(s, 20, 3e3)
                      : kind < 20 ? log_uniform(s, 1e-4, 2)
                                  : uniform(s, 0, 34));
}

/* In standard deviations: the bulk, or out to where a tail underflows. */
static Real draw_deviation(Sampler *s) {
    const Real reach = draw_below(s, 4) ? 3 : 40;
    return uniform(s, -reach, reach);
}

void draw_igamma(Sampler *s, Real *x) {
    x[0] = draw_parameter(s);
    x[1] = draw_below(s, 4) ? (x[0] + 1) * expl(draw_deviation(s) / sqrtl(x[0] + 1))
                            : draw_anywhere(s, 0, 800);
}

/* x is drawn by its logit. */
void draw_incomplete_beta(Sampler *s, Real *x) {
    x[0] = draw_parameter(s);
    x[1] = draw_parameter(s);
    const Real a = x[0] + 1, b = x[1] + 1;
    x[2] = draw_below(s, 8) ? 1 / (1 + b / a * expl(draw_deviation(s) * sqrtl(1 / a + 1 / b)))
                            : draw_anywhere(s, 0, 1);
}
