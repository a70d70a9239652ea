/* P(a, x) to the precision of f32, from a fixed number of terms, on vectors of f64:
 * P(a, x) = x^a exp(-x) / Gamma(a + TERMS) * sum(x^n (a + n + 1) ... (a + TERMS - 1)) + P(a +
 * TERMS, x), over n < TERMS. The last part is dropped. There is no division and no test of
 * convergence. */
#ifndef KERNELS_SPECIAL_SHORT_SERIES_H
#define KERNELS_SPECIAL_SHORT_SERIES_H

#include "kernels/special/igamma.h"

enum { TERMS = 36, CHAINS = 4, GROUP = CHAINS * LANES };

/* A minimax fit (fit.py) of log Gamma(a + TERMS) up to LARGE_A, within 2^-35. */
static const lane log_gamma_past_terms[] = {
    0x1.708b719e11553p+6,  0x1.c8e787d7868ecp+1,   0x1.cd7d98e27c35ep-7,  -0x1.154a75b0232a7p-13,
    0x1.f3cbba76171f6p-20, -0x1.0e29176e1117bp-25, 0x1.43bd98aa6e926p-31, -0x1.9a98241c19c44p-37,
    0x1.0621bfcac1f56p-42, -0x1.39821cba1306fp-48, 0x1.3f55e9c5535a5p-54, -0x1.ee177dba67ed8p-61,
    0x1.f1a35556779e2p-68, -0x1.de6cb7dd3014p-76};

/* Where the dropped part is below 2e-8 of P. */
INLINE mask short_series_reaches(vec a, vec x) {
    return (mask)(a > 0) & (mask)(a < LARGE_A) & (mask)(x > 0) & (mask)(x + x < a + 24);
}

/* The logarithm of the factor before the sum. At its floor, P is 0 in f32. */
INLINE vec short_series_exponent(vec a, vec x, vec log_x) {
    vec exponent = vfma(a, log_x, -x) - POLYNOMIAL(a, log_gamma_past_terms);
    return greater(exponent, splat(-400));
}

/* The sums of a group, by Horner's rule. */
INLINE void short_series_sums(const lane *a, const lane *x, lane *out) {
    vec sums[CHAINS], products[CHAINS], n = splat(TERMS);
    UNROLLED for (size_t j = 0; j < CHAINS; j++) sums[j] = products[j] = splat(1);
    _Pragma("GCC unroll 5") for (int step = 1; step < TERMS; step++) {
        n -= 1;
        UNROLLED for (size_t j = 0; j < CHAINS; j++) {
            products[j] *= load(a + j * LANES) + n;
            sums[j] = vfma(sums[j], load(x + j * LANES), products[j]);
        }
    }
    UNROLLED for (size_t j = 0; j < CHAINS; j++) store(out + j * LANES, sums[j]);
}

/* A bound on the absolute error of P: that of the fit, and the dropped terms. Those are below a
 * geometric series, whose sum is factor x^TERMS / (a + TERMS - x). */
INLINE vec short_series_error(vec x, vec factor) {
    _Static_assert(TERMS == 2 * 2 * 3 * 3, "the power is two squares of two cubes");
    vec power = greater(x, splat(1)); /* keeps it normal */
    UNROLLED for (int i = 0; i < 2; i++) {
        power *= power * power;
        power *= power;
    }
    return vfma(factor * (1.0 / 24), power, splat(0x1p-35));
}

#endif
