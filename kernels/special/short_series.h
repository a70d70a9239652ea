/* P(a, x) to the precision of f32, from T = TERMS terms, on vectors of f64:
 *
 *     P(a, x) = x^(a + T - 1) exp(-x) / Gamma(a + T) * S + P(a + T, x),
 *     S = sum((a + n) ... (a + T - 1) / x^(T - n)), over n from 1 to T.
 *
 * The last part is dropped, with no test of convergence. */
#ifndef KERNELS_SPECIAL_SHORT_SERIES_H
#define KERNELS_SPECIAL_SHORT_SERIES_H

#include "kernels/special/igamma.h"

enum { TERMS = 37, CHAINS = HAS_WIDE_VECTORS ? 4 : 2, GROUP = CHAINS * LANES };

/* A minimax fit (fit.py) of log Gamma(a + TERMS) up to LARGE_A, within 2^-35. */
static const lane log_gamma_past_terms[] = {
    0x1.7ee0f79b2617ap+6,  0x1.cc75c0bb7c849p+1,   0x1.c0d93fad2baaep-7,  -0x1.064eaaf4d2a0bp-13,
    0x1.cbd1afe3df20cp-20, -0x1.e3341b417e02fp-26, 0x1.1867cd1deba4ap-31, -0x1.538a872817de5p-37,
    0x1.8f4f9cfd7da6p-43,  -0x1.9ce69d892cb42p-49, 0x1.4b763980505f7p-55, -0x1.5e833f64bb6c9p-62,
    0x1.636e8aa2b8499p-70};

/* The sum is scaled down and the factor up, so that both fit f64. From LEAST_X on, the sum is below
 * 2^815, and its product with exp(LEAST_EXPONENT) is 0 in f32. */
#define SUM_SCALE 0x1p-900
#define LOG_OF_SUM_SCALE (-900 * M_LN2)
#define LEAST_X 0x1p-42
#define LEAST_EXPONENT (-700)

/* Where the dropped part is below 2e-8 of P. */
INLINE mask short_series_reaches(vec a, vec x) {
    return (mask)(a > 0) & (mask)(a < LARGE_A) & (mask)(x > LEAST_X) & (mask)(x + x < a + 24);
}

/* The logarithm of the factor before the sum. */
INLINE vec short_series_exponent(vec a, vec x, vec log_x) {
    vec exponent = vfma(a + (TERMS - 1), log_x, -LOG_OF_SUM_SCALE - x);
    return greater(exponent - POLYNOMIAL(a, log_gamma_past_terms), splat(LEAST_EXPONENT));
}

/* Horner's rule takes a sum s to s (a + n) y + 1, with y = 1 / x. Three such steps, around the one
 * whose ratio is u, give (s u + 1) (u^2 - y^2) + rest, with rest = (u + y) (1 + y) + 1. Both u and
 * the rest grow evenly. */
typedef struct {
    vec sum, u, rest, u_step, rest_step, y_square;
} series;

INLINE series start_series(vec a, vec y) {
    const vec scale = splat(SUM_SCALE), growth = vfma(y, scale, scale), u = (a + 2) * y;
    return (series){scale, u, vfma(u + y, growth, scale), 3 * y, 3 * y * growth, y * y};
}

INLINE series add_three_terms(series s) {
    s.sum = vfma(vfma(s.sum, s.u, splat(SUM_SCALE)), vfma(s.u, s.u, -s.y_square), s.rest);
    s.u += s.u_step;
    s.rest += s.rest_step;
    return s;
}

/* The sums of whole groups. The next group's quotients are taken meanwhile. */
INLINE void short_series_sums(const lane *a, const lane *x, lane *out, size_t count) {
    vec coming[CHAINS];
    UNROLLED for (size_t j = 0; j < CHAINS; j++) coming[j] = 1 / load(x + j * LANES);
    for (size_t i = 0; i < count; i += GROUP) {
        const lane *next = x + (i + GROUP < count ? i + GROUP : i);
        series chains[CHAINS];
        UNROLLED for (size_t j = 0; j < CHAINS; j++) {
            chains[j] = start_series(load(a + i + j * LANES), coming[j]);
            coming[j] = 1 / load(next + j * LANES);
        }
        _Pragma("GCC unroll 4") for (int n = 1; n < TERMS; n += 3)
            UNROLLED for (size_t j = 0; j < CHAINS; j++) chains[j] = add_three_terms(chains[j]);
        UNROLLED for (size_t j = 0; j < CHAINS; j++) store(out + i + j * LANES, chains[j].sum);
    }
}

/* A bound on the absolute error of P: that of the fit, and the dropped terms. Those are below a
 * geometric series, whose sum is the last term times x / (a + TERMS - x). */
INLINE vec short_series_error(vec x, vec factor) {
    return vfma(greater(factor, splat(1)) * (SUM_SCALE / 24), x, splat(0x1p-35));
}

#endif
