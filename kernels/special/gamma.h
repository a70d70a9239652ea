/* log Gamma and its first two derivatives, for a positive, normal, finite x. Each table is a
 * minimax fit, or nearly so for digamma's ratio (fit.py). docs/accuracy.md has the worst errors. */
#ifndef KERNELS_SPECIAL_GAMMA_H
#define KERNELS_SPECIAL_GAMMA_H

#include "kernels/exponential/log.h"

#if LANE_BITS == 32
static const lane log_gamma_near_two[] = {
    0x1.b0ee6p-2F,  0x1.4a34ccp-2F,   -0x1.13e03ap-4F, 0x1.5132dep-6F,  -0x1.e3cdd4p-8F,
    0x1.7a54b6p-9F, -0x1.3cb67ap-10F, 0x1.1a261cp-11F, -0x1.bdd3ap-13F, 0x1.7ff3eep-15F};
static const lane stirling_tail[] = {0x1.55555p-4F, -0x1.6ba7e8p-9F, 0x1.73ea5ep-11F};
static const lane digamma_top[] = {0x1p+0F, 0x1.92c188p+1F, 0x1.890b4cp+1F, 0x1.0055eap+0F};
static const lane digamma_bottom[] = {0x1p+0F, 0x1.48df4ep+1F, 0x1.1dc46cp+1F, 0x1.55c7bap-1F};
static const lane trigamma_tail[] = {0x1.fffffep-1F,  0x1.00018ep-1F,  0x1.54c1b8p-3F,
                                     0x1.4e930ap-9F,  -0x1.6e3614p-5F, 0x1.b8308ap-6F,
                                     -0x1.a78978p-8F, 0x1.2967c8p-12F};
#else
static const lane log_gamma_near_two[] = {
    0x1.b0ee6072093cep-2,   0x1.4a34cc4a60fa9p-2,  -0x1.13e001a557838p-4,  0x1.51322ac7d73c2p-6,
    -0x1.e404fc20f65a4p-8,  0x1.7add6eae1044ep-9,  -0x1.38ac5c6bc6f29p-10, 0x1.0b36afdc46b84p-11,
    -0x1.d3fd32eb325d6p-13, 0x1.a127672e65fb9p-14, -0x1.78e0e6b43c6aep-15, 0x1.5819814d5bf86p-16,
    -0x1.3ca309c6faa36p-17, 0x1.24b89be320b9bp-18, -0x1.112a960ecfc4bp-19, 0x1.07613fe073e2fp-20,
    -0x1.0311a0338a198p-21, 0x1.c300e4794a95cp-23, -0x1.0fcddf910b32cp-24, 0x1.3899af0c58df3p-27};
static const lane stirling_tail[] = {
    0x1.555555555554bp-4,  -0x1.6c16c16b761cfp-9,  0x1.a019fe83bdab3p-11, -0x1.3811ff2b7496fp-11,
    0x1.b8f14ea0f7542p-11, -0x1.ef87705e64b35p-10, 0x1.78d4787259abp-8,   -0x1.3171b2cc29e5cp-6,
    0x1.85324a1af949dp-5,  -0x1.00c1a9043f984p-4};
static const lane digamma_top[] = {0x1p+0,
                                   0x1.5267ddd1aaafap+2,
                                   0x1.75c24cfc03392p+3,
                                   0x1.cab26d101d016p+3,
                                   0x1.5a8d153bd0dd2p+3,
                                   0x1.4dbc9db9aac7cp+2,
                                   0x1.9462f33e7f66ep+0,
                                   0x1.1d3d82b63696p-2,
                                   0x1.6c69077720e51p-6};
static const lane digamma_bottom[] = {0x1p+0,
                                      0x1.2d76c3d8cb434p+2,
                                      0x1.33645be39b66bp+3,
                                      0x1.640307f78412ap+3,
                                      0x1.0172c6cda5b3fp+3,
                                      0x1.df1c55fd35012p+1,
                                      0x1.1a3ef5d73b7bdp+0,
                                      0x1.84c17b7e01b9ep-3,
                                      0x1.e5e15f4981255p-7};
static const lane trigamma_tail[] = {
    0x1.0000000000005p+0,  0x1.fffffffffba9dp-2,   0x1.5555555ad936dp-3,  -0x1.63c72e23dfbfbp-27,
    -0x1.111054073da52p-5, -0x1.e8125ef644135p-18, 0x1.87b78333468d9p-6,  -0x1.e80d09dac105ap-11,
    -0x1.bcaff4e3c1debp-6, -0x1.db1689c763799p-6,  0x1.53e9ac43b8928p-3,  -0x1.2018464ad8f9ep-3,
    -0x1.c768052716858p-2, 0x1.ba9e82f4d360fp+0,   -0x1.9bcca7d7554ecp+1, 0x1.00fd188363588p+2,
    -0x1.cf2349033568fp+1, 0x1.3150db6c5bb85p+1,   -0x1.213a32256af2ep+0, 0x1.76686f4792a71p-2,
    -0x1.2944a7ffd39b7p-4, 0x1.b57112663c9afp-8};
#endif

/* log Gamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2), for x >= 3. */
INLINE vec stirling_remainder(vec x) {
    vec r = 1 / lesser(x, splat((lane)0x1p60)); /* keeps the square normal */
    return r * POLYNOMIAL(r * r, stirling_tail);
}

/* log Gamma(x) from log x, for x >= 3. */
INLINE vec stirling_formula(vec x, vec log_x) {
    const lane constant = (lane)0.41893853320467274178; /* (log(2 pi) - 1) / 2 */
    return vfma(x - (lane)0.5, log_x - 1, constant + stirling_remainder(x));
}

#if PICKS_32_FLOATS
#include "kernels/special/gamma_pieces.h"
#else

/* Stirling's formula from 3 on. Below, log Gamma(2 + u) = u P(u) for u in [-1/2, 1], and
 * Gamma(x + 1) = x Gamma(x) leads there. So the roots at 1 and 2 are exact, and one logarithm
 * serves both ranges. */
INLINE vec log_gamma_in_range(vec x) {
    mask is_large = (mask)(x >= 3);
    vec steps = lesser(vround(x), splat(2));
    vec u = x - steps;
    vec rising = choose((mask)(steps == 0), vfma(x, x, x), x);
    vec logarithm = log_in_range(choose((mask)(steps == 2) & ~is_large, splat(1), rising));
    vec near = vfma(u, POLYNOMIAL(u, log_gamma_near_two), 0 - logarithm);
    return choose(is_large, stirling_formula(x, logarithm), near);
}

#endif

/* digamma(x) = log(x + 1) - P(x) / (x Q(x)). The bound keeps the divisor finite. */
INLINE vec digamma_in_range(vec x) {
    const vec bounded = lesser(x, splat(BY_PRECISION(0x1p28F, 0x1p60)));
    return log_in_range(x + 1) -
           POLYNOMIAL(bounded, digamma_top) / (bounded * POLYNOMIAL(bounded, digamma_bottom));
}

/* trigamma(x) = trigamma(x + 1) + 1 / x^2 */
INLINE vec trigamma_in_range(vec x) {
    vec r = 1 / (x + 1), reciprocal = 1 / x;
    return vfma(reciprocal, reciprocal, r * POLYNOMIAL(r, trigamma_tail));
}

#endif
