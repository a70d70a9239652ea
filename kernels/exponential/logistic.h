/* The logistic function 1 / (1 + exp(-x)) and its slope. Both divide anyway, so they take exp as a
 * ratio, which needs half the terms: exp(r) = (c + r) / (c - r), with c = r coth(r / 2) =
 * 2 + r^2 P(r^2) on |r| <= ln 2 / 2. P is a minimax fit of the ratio's relative error (fit.py). */
#ifndef KERNELS_EXPONENTIAL_LOGISTIC_H
#define KERNELS_EXPONENTIAL_LOGISTIC_H

#include "kernels/exponential/exp.h"

#if LANE_BITS == 32
static const lane coth_tail[] = {0x1.555514p-3F, -0x1.6a8aep-9F};
#else
static const lane coth_tail[] = {0x1.555555555552fp-3, -0x1.6c16c16bdb0d8p-9, 0x1.1566aac1e16ecp-14,
                                 -0x1.bbd3aaeba4129p-20, 0x1.6348155028033p-25};
#endif

typedef struct {
    vec above, below;
} ratio;

/* For |x| <= EXP_NORMAL_LIMIT. */
INLINE ratio exp_as_ratio(vec x) {
    exp_reduction reduced = reduce_by_ln2(x);
    vec z = reduced.r * reduced.r;
    vec c = vfma(POLYNOMIAL(z, coth_tail), z, splat(2));
    return (ratio){add_to_exponent(c + reduced.r, (uvec)reduced.shifted_n), c - reduced.r};
}

/* For |x| <= EXP_NORMAL_LIMIT. */
INLINE vec logistic_in_range(vec x) {
    ratio e = exp_as_ratio(x);
    return e.above / (e.above + e.below);
}

/* e / (1 + e)^2 with e = exp(-|x|), for |x| <= EXP_NORMAL_LIMIT. Beyond that it is e. */
INLINE vec logistic_slope_in_range(vec x) {
    ratio e = exp_as_ratio(-vabs(x));
    vec sum = e.above + e.below;
    return e.above * e.below / (sum * sum);
}

#endif
