/* 2^(y log2 x) in f32, for a positive x and a moderate y, from tables of 32
 * (fit.py). With x = 2^n m and r = m inverse - 1, log2 x = n - log2(inverse) + log2(1 + r). The
 * power is then taken in steps of 1/32. Worst error measured: 0.9 ULP. */
#ifndef KERNELS_EXPONENTIAL_POW_BY_TABLES_H
#define KERNELS_EXPONENTIAL_POW_BY_TABLES_H

#include "kernels/exponential/log.h"

PICKED_TABLE inverses[] = {
    0x1.68p+0F, 0x1.6p+0F,  0x1.58p+0F, 0x1.5p+0F,  0x1.48p+0F, 0x1.44p+0F, 0x1.3cp+0F, 0x1.38p+0F,
    0x1.3p+0F,  0x1.2cp+0F, 0x1.24p+0F, 0x1.2p+0F,  0x1.1cp+0F, 0x1.18p+0F, 0x1.14p+0F, 0x1.0cp+0F,
    0x1.08p+0F, 0x1.04p+0F, 0x1p+0F,    0x1.f4p-1F, 0x1.e4p-1F, 0x1.d8p-1F, 0x1.ccp-1F, 0x1.bcp-1F,
    0x1.bp-1F,  0x1.a8p-1F, 0x1.9cp-1F, 0x1.94p-1F, 0x1.88p-1F, 0x1.8p-1F,  0x1.78p-1F, 0x1.7p-1F};
PICKED_TABLE log2_highs[] = {
    -0x1.f7a8p-2F, -0x1.d674p-2F, -0x1.b48p-2F, -0x1.91bcp-2F, -0x1.6e24p-2F, -0x1.5cp-2F,
    -0x1.3714p-2F, -0x1.244p-2F,  -0x1.fbcp-3F, -0x1.d4ap-3F,  -0x1.84cp-3F,  -0x1.5cp-3F,
    -0x1.32bp-3F,  -0x1.08c8p-3F, -0x1.bc8p-4F, -0x1.0ebp-4F,  -0x1.6bap-5F,  -0x1.6e8p-6F,
    0x0p+0F,       0x1.184p-5F,   0x1.4c5p-4F,  0x1.e0bp-4F,   0x1.3c7p-3F,   0x1.a508p-3F,
    0x1.f6p-3F,    0x1.169cp-2F,  0x1.4108p-2F, 0x1.5dfcp-2F,  0x1.8a88p-2F,  0x1.a9p-2F,
    0x1.c818p-2F,  0x1.e7ep-2F};
PICKED_TABLE log2_lows[] = {-0x1.5a32c2p-20F, -0x1.3e032ep-18F, 0x1.408c78p-18F,  0x1.5db83ap-20F,
                            0x1.e3263p-18F,   -0x1.a39fbep-18F, 0x1.b315b4p-18F,  -0x1.eac382p-20F,
                            -0x1.6b9026p-19F, 0x1.1b3cdap-19F,  -0x1.5e8178p-18F, -0x1.a39fbep-19F,
                            0x1.61d876p-19F,  0x1.3b992cp-18F,  -0x1.0902b6p-18F, -0x1.c4fd14p-19F,
                            -0x1.a6eb1ep-18F, 0x1.a5e8f4p-20F,  0x0p+0F,          0x1.71c98ap-18F,
                            0x1.83f9a2p-18F,  0x1.ae8f3p-20F,   -0x1.26bcc8p-21F, 0x1.4b54d2p-19F,
                            -0x1.3ab7cep-18F, 0x1.4d8fc6p-24F,  -0x1.fe83c2p-18F, 0x1.cf1eeap-18F,
                            0x1.80abfcp-18F,  -0x1.a39fbep-20F, 0x1.dc2d46p-18F,  -0x1.40358ep-19F};
PICKED_TABLE exp2_highs[] = {
    0x1p+0F,        0x1.059b0ep+0F, 0x1.0b5586p+0F, 0x1.11301ep+0F, 0x1.172b84p+0F, 0x1.1d4874p+0F,
    0x1.2387a6p+0F, 0x1.29e9ep+0F,  0x1.306fep+0F,  0x1.371a74p+0F, 0x1.3dea64p+0F, 0x1.44e086p+0F,
    0x1.4bfdaep+0F, 0x1.5342b6p+0F, 0x1.5ab07ep+0F, 0x1.6247ecp+0F, 0x1.6a09e6p+0F, 0x1.71f75ep+0F,
    0x1.7a1148p+0F, 0x1.82589ap+0F, 0x1.8ace54p+0F, 0x1.93737cp+0F, 0x1.9c4918p+0F, 0x1.a5503cp+0F,
    0x1.ae89fap+0F, 0x1.b7f77p+0F,  0x1.c199bep+0F, 0x1.cb720ep+0F, 0x1.d5818ep+0F, 0x1.dfc974p+0F,
    0x1.ea4afap+0F, 0x1.f50766p+0F};
PICKED_TABLE exp2_lows[] = {0x0p+0F,          -0x1.9d4f52p-25F, 0x1.9f3122p-25F,  -0x1.fdb496p-25F,
                            -0x1.c15742p-27F, -0x1.d2e8cap-25F, 0x1.ceac48p-25F,  -0x1.5c0424p-25F,
                            0x1.4636e2p-25F,  -0x1.18aac6p-25F, 0x1.824684p-25F,  0x1.8624b4p-30F,
                            -0x1.593abcp-25F, -0x1.2c561p-25F,  -0x1.5bd5ecp-27F, -0x1.f8b55p-25F,
                            0x1.9fcef4p-26F,  0x1.1d8beep-25F,  -0x1.829fdp-25F,  -0x1.accc7cp-26F,
                            0x1.15506ep-27F,  -0x1.e64744p-25F, 0x1.51f848p-27F,  -0x1.b83b54p-25F,
                            -0x1.a94b14p-26F, -0x1.a09438p-25F, -0x1.3d56b2p-27F, -0x1.8837ccp-27F,
                            -0x1.822dbcp-27F, -0x1.908c94p-25F, 0x1.52486cp-27F,  -0x1.246ebp-26F};

/* log2(1 + r) = r (LOG2_E + P(r)), and 2^r = 1 + r Q(r). */
static const lane log2_near_one[] = {0x1.59657cp-27F, -0x1.715476p-1F, 0x1.ec8edcp-2F,
                                     -0x1.7175dcp-2F};
static const lane exp2_near_zero[] = {0x1.62e43p-1F, 0x1.ebfeaep-3F, 0x1.c6aeaap-5F};

INLINE mask is_out_of_reach(vec x, vec y) { return log_is_out_of_range(x) | exceeds(y, 31); }

INLINE vec moderate_power(vec x, vec y) {
    const log_reduction split = split_off_exponent(x);
    const vec slope = splat(LOG2_E);
    const vec r = vfma(split.m, pick_from_pair(inverses, split.part), splat(-1));
    const vec coarse = split.n + pick_from_pair(log2_highs, split.part);
    const vec high = vfma(r, slope, coarse);
    const vec low = vfma(r, slope, coarse - high) +
                    vfma(r, POLYNOMIAL(r, log2_near_one), pick_from_pair(log2_lows, split.part));

    const lane shift = ROUNDING_SHIFT / 32;
    const vec shifted = vfma(y, high, splat(shift));
    const vec steps = shifted - shift;
    const vec rest = vfma(y, low, vfma(y, high, -steps));
    const vec step = pick_from_pair(exp2_highs, (ivec)shifted);
    const vec rise = vfma(step * rest, POLYNOMIAL(rest, exp2_near_zero),
                          pick_from_pair(exp2_lows, (ivec)shifted));
    return times_two_to(step + rise, steps);
}

#endif
