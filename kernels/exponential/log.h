/* log(x) = n ln 2 + log(1 + r), with x = 2^n (1 + r) and 1 + r in [sqrt(1/2), sqrt(2)).
 * In f32, log(1 + r) = r + r^2 P(r). In f64 that would take 20 terms, so with s = r / (2 + r) it is
 * 2 atanh(s) = 2 s + s^3 P(s^2). Each P is a minimax fit of the relative error (fit.py).
 * Worst errors measured over the whole range, in ULP: 1.0 in f32, 1.3 in f64.
 * Where it can, log_by_steps.h takes the place of this for log itself. */
#ifndef KERNELS_EXPONENTIAL_LOG_H
#define KERNELS_EXPONENTIAL_LOG_H

#include "kernels/exponential/exp.h"

/* log(1 + r) - r, left as a product so that it can be fused with a sum. */
typedef struct {
    vec a, b;
} log_remainder;

#if LANE_BITS == 32

static const lane log_tail[] = {-0x1.fffff8p-2F, 0x1.55555p-2F,   -0x1.00042ap-2F,
                                0x1.99a3fcp-3F,  -0x1.5426c8p-3F, 0x1.2270bp-3F,
                                -0x1.0f3b0cp-3F, 0x1.084ed2p-3F,  -0x1.382f7p-4F};

INLINE log_remainder log1p_remainder(vec r) {
    return (log_remainder){POLYNOMIAL(r, log_tail), r * r};
}

INLINE vec exponent_field(uvec bits) {
    return __builtin_convertvector((ivec)bits >> FRACTION_BITS, vec);
}

#else

static const lane log_tail[] = {0x1.555555555559p-1,  0x1.99999999806dap-2, 0x1.2492494188cbep-2,
                                0x1.c71c524f54d55p-3, 0x1.746632ea5b5dap-3, 0x1.39a2beea3d53dp-3,
                                0x1.2efcc1ff9d452p-3};

/* 2 s = r - s r, which keeps the division's rounding out of the leading term. */
INLINE log_remainder log1p_remainder(vec r) {
    vec s = r / (2 + r);
    vec z = s * s;
    return (log_remainder){s, vfma(z, POLYNOMIAL(z, log_tail), -r)};
}

/* The signed top 12 bits, without the 64-bit shift and conversion that AVX2 lacks. */
INLINE vec exponent_field(uvec bits) {
    return (vec)((bits >> FRACTION_BITS) ^ (uvec)splat(0x1p52 + 2048)) - (0x1p52 + 2048);
}

#endif

INLINE vec log1p_of_reduced(vec r) {
    log_remainder rest = log1p_remainder(r);
    return vfma(rest.a, rest.b, r);
}

typedef struct {
    vec n, m, r; /* m = 1 + r */
    ivec part;   /* in its low bits, which of 32 parts of its range m lies in */
} log_reduction;

/* For a positive, normal, finite x. */
INLINE log_reduction split_off_exponent(vec x) {
    const uvec root_half = (uvec)splat((lane)0.70710678118654752);
    uvec offset = (uvec)x - root_half;
    uvec fraction = offset & (((unsigned_lane)1 << FRACTION_BITS) - 1);
    const vec m = (vec)(fraction + root_half);
    return (log_reduction){exponent_field(offset), m, m - 1, (ivec)(offset >> (FRACTION_BITS - 5))};
}

/* x + n ln 2 */
INLINE vec add_ln2_times(vec n, vec x) {
    if (FMA_IS_FUSED) return vfma(n, splat((lane)0.69314718055994531), x);
    return n * LN2_HIGH + (n * LN2_LOW + x);
}

/* log(x 2^-scaled_by), for a positive, normal, finite x. */
INLINE vec log_of_scaled(vec x, lane scaled_by) {
    log_reduction reduced = split_off_exponent(x);
    return add_ln2_times(reduced.n - scaled_by, log1p_of_reduced(reduced.r));
}

/* log(u + d) = log(u) + d / u, for a positive, normal, finite u and what its rounding lost. */
INLINE vec log_of_rounded(vec u, vec d) {
    log_reduction reduced = split_off_exponent(u);
    log_remainder rest = log1p_remainder(reduced.r);
    return add_ln2_times(reduced.n, reduced.r + vfma(rest.a, rest.b, d / u));
}

/* log(1 + x), for a finite x > -1. */
INLINE vec log1p_in_range(vec x) { return log_of_rounded(1 + x, x - (1 + x - 1)); }

/* Anything but a positive, normal, finite number. Biasing turns the range test into one compare. */
INLINE mask log_is_out_of_range(vec x) {
    const uvec smallest = (uvec)splat(LANE_SMALLEST_NORMAL);
    return (ivec)((uvec)x + smallest) < (ivec)(smallest + smallest);
}

/* For the lanes that log_is_out_of_range. */
INLINE vec log_out_of_range(vec x) {
    vec subnormal = log_of_scaled(x * (lane)0x1p60, 60);
    vec positive = choose(is_finite(x), subnormal, x);
    return choose((mask)(x > 0), positive, choose((mask)(x == 0), splat(-INFINITY), splat(NAN)));
}

#if HAS_BINADE_OPS

#include "kernels/exponential/log_by_steps.h"

INLINE vec log_in_range(vec x) { return log_by_steps(x); }
INLINE vec log_anywhere(vec x) { return log_by_steps(x); }

#else

INLINE vec log_in_range(vec x) { return log_of_scaled(x, 0); }

INLINE vec log_anywhere(vec x) {
    mask rare = log_is_out_of_range(x);
    return RARELY(any(rare)) ? choose(rare, log_out_of_range(x), log_in_range(x)) : log_in_range(x);
}

#endif

#endif
