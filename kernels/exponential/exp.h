/* exp(x) = 2^n exp(r), with n = round(x / ln 2) and |r| <= ln 2 / 2, and
 * exp(r) = 1 + r + r^2 P(r). P is a minimax fit of the relative error (fit.py).
 * Wide vectors take finer steps. Worst errors measured over the whole range, in ULP: 1.2 in
 * f32, 1.2 in f64. */
#ifndef KERNELS_EXPONENTIAL_EXP_H
#define KERNELS_EXPONENTIAL_EXP_H

#include "kernels/simd/pick.h"

#if LANE_BITS == 32
static const lane exp_tail[] = {0x1.fffffcp-2F, 0x1.55549p-3F, 0x1.5558f4p-5F, 0x1.123a6cp-7F,
                                0x1.6a234ep-10F};
#else
static const lane exp_tail[] = {0x1.0000000000005p-1,  0x1.555555555551fp-3,  0x1.5555555552235p-5,
                                0x1.11111111227e8p-7,  0x1.6c16c17ee104fp-10, 0x1.a01a0132cff26p-13,
                                0x1.a019a7906b57ep-16, 0x1.71df3a1f754b7p-19, 0x1.28a19f6763a1ap-22,
                                0x1.ad26548a75501p-26};
#endif

/* ln 2 in two parts. The first is short, so that its product with any exponent is exact. */
#define LN2_HIGH BY_PRECISION(0x1.62e4p-1F, 0x1.62e42feep-1)
#define LN2_LOW BY_PRECISION(0x1.7f7d1cp-20F, 0x1.a39ef35793c76p-33)
#define LOG2_E ((lane)1.4426950408889634)

/* Adding this rounds to an integer, and leaves that in the low bits. */
#define ROUNDING_SHIFT BY_PRECISION(0x1.8p23F, 0x1.8p52)

/* Up to this magnitude, exp is a normal number. */
#define EXP_NORMAL_LIMIT BY_PRECISION(87.0F, 708.0)

/* Whether |x| > limit or x is NaN. An integer compare leaves the multipliers free. */
INLINE mask exceeds(vec x, lane limit) { return (ivec)vabs(x) > (ivec)splat(limit); }

/* The leading bits of x, so few that their square is exact. */
INLINE vec upper_half_of(vec x) {
    return (vec)((uvec)x & ~(unsigned_lane)0 << BY_PRECISION(12, 27));
}

typedef struct {
    vec r;
    vec shifted_n; /* n + ROUNDING_SHIFT */
} exp_reduction;

INLINE exp_reduction reduce_with_shift(vec x, lane shift) {
    vec shifted = vfma(x, splat(LOG2_E), splat(shift));
    vec n = shifted - shift;
    return (exp_reduction){vfma(n, splat(-LN2_LOW), vfma(n, splat(-LN2_HIGH), x)), shifted};
}

INLINE exp_reduction reduce_by_ln2(vec x) { return reduce_with_shift(x, ROUNDING_SHIFT); }

/* In f64, one chain through all terms would wait on itself, so the even and odd ones go apart. */
INLINE vec exp_of_reduced(vec r) {
    if (LANE_BITS == 32) return vfma(vfma(POLYNOMIAL(r, exp_tail), r, splat(1)), r, splat(1));
    const size_t last = COUNT_OF(exp_tail) - 1;
    vec z = r * r, even = splat(exp_tail[last - 1]), odd = splat(exp_tail[last]);
    UNROLLED for (size_t i = last; i > 2; i -= 2) {
        even = vfma(even, z, splat(exp_tail[i - 3]));
        odd = vfma(odd, z, splat(exp_tail[i - 2]));
    }
    return 1 + vfma(vfma(odd, r, even), z, r);
}

/* x 2^n, for a normal result; n is in the low bits. */
INLINE vec add_to_exponent(vec x, uvec n) { return (vec)((uvec)x + (n << FRACTION_BITS)); }

/* Beyond this magnitude, exp is 0 or infinite, with a margin. */
#define EXP_FINITE_LIMIT BY_PRECISION(110.0F, 750.0)

/* NaN passes. */
INLINE vec bounded_for_exp(vec x) {
    return lesser(splat(EXP_FINITE_LIMIT), greater(splat(-EXP_FINITE_LIMIT), x));
}

#if HAS_BINADE_OPS

#include "kernels/exponential/exp_steps.h"
#include "kernels/simd/binade.h"

/* exp(x) 2^power, for |x| <= EXP_FINITE_LIMIT. With n in sixteenths, and a table of their powers, P
 * is half as long. */
INLINE vec exp_by_steps(vec x, signed_lane power) {
    const lane shift = ROUNDING_SHIFT / 16;
    const exp_reduction reduced = reduce_with_shift(x, shift);
    const vec r = reduced.r;
    const ivec index = (ivec)reduced.shifted_n;
    const vec step = BY_PRECISION(pick_from_vector, pick_from_pair)(exp_steps, index);
    const vec rise = vfma(POLYNOMIAL(r, exp_step_tail), r * r, r);
    return times_two_to(vfma(step, rise, step), reduced.shifted_n - (shift - (lane)power));
}

INLINE vec exp_in_range(vec x) { return exp_by_steps(x, 0); }
INLINE vec scaled_exp(vec x, signed_lane power) { return exp_by_steps(bounded_for_exp(x), power); }

#else

/* For |x| <= EXP_NORMAL_LIMIT. */
INLINE vec exp_in_range(vec x) {
    exp_reduction reduced = reduce_by_ln2(x);
    return add_to_exponent(exp_of_reduced(reduced.r), (uvec)reduced.shifted_n);
}

/* exp(x) 2^power, for any x and a power from -2 to 2. The exponent is applied in two halves, so
 * that the last product alone overflows or underflows. */
INLINE vec scaled_exp(vec x, signed_lane power) {
    exp_reduction reduced = reduce_by_ln2(bounded_for_exp(x));
    ivec n = (ivec)((uvec)reduced.shifted_n - (uvec)splat(ROUNDING_SHIFT - (lane)power));
    ivec half = n >> 1;
    return exp_of_reduced(reduced.r) * add_to_exponent(splat(1), (uvec)half) *
           add_to_exponent(splat(1), (uvec)(n - half));
}

#endif

INLINE vec exp_anywhere(vec x) { return scaled_exp(x, 0); }

/* Just below the normal range of exp, where the exponent field of 2^n is 0, and so 2^n is. */
#define VANISHING_GAP (-EXP_NORMAL_LIMIT - 1)

/* exp(x) as two factors, for x from VANISHING_GAP to 0. */
typedef struct {
    vec fraction, power;
} exp_factors;

INLINE exp_factors factors_of_exp(vec x) {
    const exp_reduction reduced = reduce_with_shift(x, ROUNDING_SHIFT + EXPONENT_BIAS);
    return (exp_factors){exp_of_reduced(reduced.r),
                         (vec)((uvec)reduced.shifted_n << FRACTION_BITS)};
}

/* For x <= 0 or NaN, as in a softmax. */
INLINE vec exp_of_negative(vec x) {
    const exp_factors e = factors_of_exp(greater(splat(VANISHING_GAP), x));
    return e.fraction * e.power;
}

#endif
