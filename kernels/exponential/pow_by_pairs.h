/* 2^(y log2 x) for a positive x, a moderate y and a normal result, in pairs of lanes.
 * log2 x = n + s (2 / ln 2 + P(s^2)), and 2^r = 1 + r ln 2 + r^2 Q(r), where P and Q make up for
 * the rounding of the constants. */
#ifndef KERNELS_EXPONENTIAL_POW_BY_PAIRS_H
#define KERNELS_EXPONENTIAL_POW_BY_PAIRS_H

#include "kernels/exponential/log.h"

#if LANE_BITS == 32
static const lane log2_rest[] = {0x1.fee398p-26F, 0x1.ec7124p-1F, 0x1.273698p-1F, 0x1.bc9bb6p-2F};
static const lane exp2_rest[] = {0x1.ebfbdcp-3F, 0x1.c6afa8p-5F, 0x1.3b2ed4p-7F, 0x1.5eecb8p-10F,
                                 0x1.402442p-13F};
#else
static const lane log2_rest[] = {0x1.79592d85b68cdp-55, 0x1.ec709dc3a03fap-1, 0x1.2776c50efa4b9p-1,
                                 0x1.a61762a684c62p-2,  0x1.484b1482b6c85p-2, 0x1.0c9a4aef9e1d9p-2,
                                 0x1.c6a6c7430e79bp-3,  0x1.8722aee038a4ep-3, 0x1.8a638f383baedp-3};
static const lane exp2_rest[] = {
    0x1.ebfbdff82c59dp-3,  0x1.c6b08d704a0ddp-5,  0x1.3b2ab6fba1095p-7,  0x1.5d87fe78b2d1ep-10,
    0x1.4309130c46271p-13, 0x1.ffcbfbf989c6ep-17, 0x1.62bfcd2f772dap-20, 0x1.b526115c23b7cp-24,
    0x1.e612d2b94f3a2p-28, 0x1.e80406e4d550cp-32};
#endif

typedef struct {
    vec high, low;
} pair;

INLINE pair paired_log2(vec x) {
    const vec slope = splat(2 * LOG2_E);
    const log_reduction split = split_off_exponent(x);
    vec s = split.r / (2 + split.r);
    /* s lacks the remainder of its division over 2 + r, and 2 / (2 + r) = 1 - s. */
    vec lost = vfma(-s, split.r, split.r - (s + s)) * vfma(s, splat(-LOG2_E), splat(LOG2_E));
    vec small = vfma(s, POLYNOMIAL(s * s, log2_rest), lost);
    vec high = vfma(s, slope, split.n) + small;
    return (pair){high, vfma(s, slope, split.n - high) + small};
}

INLINE vec paired_exp2(pair x) {
    const vec ln2 = splat((lane)M_LN2);
    vec shifted_n = x.high + ROUNDING_SHIFT;
    vec r = x.high - (shifted_n - ROUNDING_SHIFT);
    vec high = vfma(r, ln2, splat(1));
    vec low = vfma(POLYNOMIAL(r, exp2_rest), r * r, vfma(r, ln2, 1 - high));
    return add_to_exponent(high + vfma(x.low * ln2, high + low, low), (uvec)shifted_n);
}

/* |log2 x| <= |n| + 1/2. Adding more keeps |y| below 32 as well. Any x that is not positive, normal
 * and finite has an |n| that is too large by itself. */
INLINE mask is_out_of_reach(vec x, vec y) {
    vec reach = greater(splat(1), vabs(y)) * (vabs(split_off_exponent(x).n) + BY_PRECISION(4, 32));
    return (ivec)reach > (ivec)splat(EXPONENT_BIAS - 2);
}

INLINE vec moderate_power(vec x, vec y) {
    const pair log = paired_log2(x);
    vec high = y * log.high;
    return paired_exp2((pair){high, vfma(y, log.low, vfma(y, log.high, -high))});
}

#endif
