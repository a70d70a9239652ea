/* The ways to a tail of the gamma distribution, on vectors of f64: the lower tail P(a, x) or the
 * upper one Q = 1 - P. Each also gives the derivative in a, which the compiler drops where it is
 * unused. Loops run until their last active lane has converged, but each lane keeps the value at
 * which it did, so that lanes do not affect each other. */
#ifndef KERNELS_SPECIAL_IGAMMA_H
#define KERNELS_SPECIAL_IGAMMA_H

#include "kernels/special/gamma.h"
#include "kernels/special/quadrature.h"

/* Minimax fits (fit.py), in order, of:
 *   (atanh(s) - s) / s^3     in s^2 up to 1/4
 *   (exp(s) - 1 - s) / s^2   on [-2.25, 1.5]
 *   log Gamma(1 + a) / a     up to 1/2
 *   x (log x - digamma(x))   in 1 / x up to 1 */
static const lane atanh_tail[] = {0x1.5555555555555p-2,  0x1.9999999999afap-3, 0x1.249249247c5a1p-3,
                                  0x1.c71c71d8537b4p-4,  0x1.745d13c0ab1d7p-4, 0x1.3b141f5dac39bp-4,
                                  0x1.11085fd1f1766p-4,  0x1.e2cf37370b8b7p-5, 0x1.a66554282ac9ep-5,
                                  0x1.bfdc88c5cb758p-5,  0x1.7437aed1a2e72p-7, 0x1.1a3d9c928f854p-3,
                                  -0x1.2e5213825d9a9p-3, 0x1.b40471603b02bp-3};
static const lane exp_excess[] = {
    0x1.0000000000001p-1,  0x1.5555555555556p-3,  0x1.555555555538ep-5,  0x1.1111111110fe7p-7,
    0x1.6c16c16c2cd63p-10, 0x1.a01a01a04767dp-13, 0x1.a01a01933abcfp-16, 0x1.71de3a3050b03p-19,
    0x1.27e4ff01f6868p-22, 0x1.ae647138ff144p-26, 0x1.1eec9931e58bfp-29, 0x1.611afa47ca19p-33,
    0x1.93cf6b5affaafp-37, 0x1.b1a8195a7e5bfp-41, 0x1.aeb9cd3d209e9p-45, 0x1.301aee6252a39p-49};
static const lane log_gamma_near_one[] = {
    -0x1.2788cfc6fb619p-1, 0x1.a51a662530751p-1, -0x1.9a4d55bea00aap-2, 0x1.151322a97c253p-2,
    -0x1.a8b9c0a0292fep-3, 0x1.5b40b83ff9c5ap-3, -0x1.2702908b776c6p-3, 0x1.01006ef882994p-3,
    -0x1.c769be69ee2p-4,   0x1.96bad782bbdbfp-4, -0x1.676b9ff43e79ep-4, 0x1.2db754b5fc1fcp-4,
    -0x1.bfbd4275aaad2p-5, 0x1.08000c2fd6adbp-5, -0x1.a6b18f0e0d7fbp-7, 0x1.4e59b8e2d613ep-9};
static const lane digamma_tail[] = {
    0x1.0000000000001p-1,  0x1.5555555553aa2p-4,   0x1.2773d2aefc34fp-36, -0x1.1111139e168bbp-7,
    0x1.80662c077a6e7p-25, 0x1.03fed5a7edb53p-8,   0x1.0f5a273b80299p-16, -0x1.1cc954775f31cp-8,
    0x1.7da129e63a9a2p-10, -0x1.6269c59821d61p-10, 0x1.5581bd9b6c63cp-5,  -0x1.59cd74b7ae83ap-3,
    0x1.8d79431c30744p-2,  -0x1.402e304b781bcp-1,  0x1.839524a421c05p-1,  -0x1.691d0d2126dafp-1,
    0x1.036ccca4f90a4p-1,  -0x1.1b5bc8a76a54p-2,   0x1.c808df1a70f46p-4,  -0x1.fe67b0871366cp-6,
    0x1.62fe04a1d7816p-8,  -0x1.ce3d4cdd80f31p-12};

/* The least a for quadrature. Below it, the terms of `poisson_exponent` are too small to cancel
 * much. */
#define LARGE_A 32.0

/* Tails are computed 2^HEADROOM times too large, so that only the last product can underflow. */
enum { HEADROOM = 128 };
#define WITHOUT_HEADROOM 0x1p-128

/* log x - digamma(x), for x >= 1. */
INLINE vec digamma_deficit(vec x) {
    vec r = 1 / x;
    return r * POLYNOMIAL(r, digamma_tail);
}

/* A function of a, and its derivative. */
typedef struct {
    vec value, slope;
} dual;

INLINE dual choose_dual(mask m, dual a, dual b) {
    return (dual){choose(m, a.value, b.value), choose(m, a.slope, b.slope)};
}

INLINE dual dual_product(dual a, dual b) {
    return (dual){a.value * b.value, vfma(a.slope, b.value, a.value * b.slope)};
}

/* a b + c */
INLINE dual dual_fma(dual a, dual b, dual c) {
    return (dual){vfma(a.value, b.value, c.value),
                  vfma(a.slope, b.value, vfma(a.value, b.slope, c.slope))};
}

INLINE dual dual_quotient(dual a, dual b) {
    vec value = a.value / b.value;
    return (dual){value, vfma(-value, b.slope, a.slope) / b.value};
}

/* 2^HEADROOM exp(x), or 0 where no tail that has this factor can reach the subnormals. */
INLINE dual exp_with_headroom(dual x) {
    exp_reduction reduced = reduce_by_ln2(x.value);
    vec power = add_to_exponent(exp_of_reduced(reduced.r), (uvec)reduced.shifted_n + HEADROOM);
    power = zero_unless((mask)(x.value > -780), power);
    return (dual){power, power * x.slope};
}

/* x^a exp(-x) / Gamma(a + 1) = poisson_multiplier(a) exp(poisson_exponent(a, x)), for a < LARGE_A.
 * Going up to Gamma(a + 3) puts every a within reach of Stirling's formula. */
INLINE dual poisson_multiplier(vec a) { return (dual){(a + 1) * (a + 2), 2 * a + 3}; }

INLINE dual poisson_exponent(vec a, vec x) {
    vec log_x = log_anywhere(x), raised = a + 3, log_raised = log_in_range(raised);
    return (dual){vfma(a, log_x, -x) - stirling_formula(raised, log_raised),
                  log_x - log_raised + digamma_deficit(raised)};
}

/* P over that factor: the sum of x^n / ((a + 1) ... (a + n)). It is kept as one fraction, which
 * spares the divisions, and grows by two terms a step. */
INLINE dual lower_series(vec a, vec x, mask active, lane tolerance) {
    dual top = {splat(1), splat(0)}, bottom = top, final_top = top, final_bottom = top;
    vec power = x, square = x * x, first = a + 1;
    do {
        UNROLLED for (int step = 0; step < 3; step++) {
            vec second = first + 1;
            dual both = {first * second, first + second};
            top = dual_fma(top, both, (dual){power * (second + x), power});
            bottom = dual_product(bottom, both);
            power *= square;
            first += 2;
        }
        final_top = choose_dual(active, top, final_top);
        final_bottom = choose_dual(active, bottom, final_bottom);
        active &= (mask)(power > tolerance * first * top.value);
    } while (any(active));
    return dual_quotient(final_top, final_bottom);
}

/* Q over that factor, for x >= max(a + 1, 2): Legendre's continued fraction
 * a / (x + 1 - a + 1 (a - 1) / (x + 3 - a + 2 (a - 2) / ...)), by the recurrence of its
 * convergents. Two of those differ by the product of the partial numerators over both denominators.
 * `gap` bounds that product, and stays positive at whole a, where the value ends early but the
 * slope does not. */
INLINE dual upper_fraction(vec a, vec x, mask active, lane tolerance) {
    dual denominator = {x + 1 - a, splat(-1)};
    dual top = {splat(1), splat(0)}, last_top = {splat(0), splat(0)};
    dual bottom = denominator, last_bottom = top, final_top = top, final_bottom = top;
    vec gap = splat(1), n = splat(0);
    do {
        UNROLLED for (int step = 0; step < 4; step++) {
            n += 1;
            denominator.value += 2;
            dual numerator = {n * (a - n), n};
            dual next_top = dual_fma(top, denominator, dual_product(last_top, numerator));
            dual next_bottom = dual_fma(bottom, denominator, dual_product(last_bottom, numerator));
            last_top = top;
            last_bottom = bottom;
            top = next_top;
            bottom = next_bottom;
            gap *= greater(vabs(numerator.value), n);
        }
        final_top = choose_dual(active, top, final_top);
        final_bottom = choose_dual(active, bottom, final_bottom);
        active &= (mask)(gap > tolerance * top.value * last_bottom.value);
    } while (any(active));
    return dual_product((dual){a, splat(1)}, dual_quotient(final_top, final_bottom));
}

/* Q itself for a < 1/2 and x < 2, where 1 - P would cancel. P is
 * x^a / Gamma(a + 1) * (1 + a sum((-x)^n / (n! (a + n)))), and both factors are near 1. */
INLINE vec upper_for_small_a(vec a, vec x) {
    vec exponent = a * (log_anywhere(x) - POLYNOMIAL(a, log_gamma_near_one));
    vec power = exp_anywhere(exponent);
    vec less_one = vfma(exponent * exponent, POLYNOMIAL(exponent, exp_excess), exponent);
    vec sum = splat(0), term = splat(1);
    for (int n = 1; n <= 22; n++) {
        term *= x * (-1.0 / n);
        sum += term / (a + (lane)n);
    }
    return -choose((mask)(exponent > -1), less_one, power - 1) - power * sum * a;
}

/* log(x^a exp(-x) / Gamma(a) / sqrt(a / (2 pi))), for a >= LARGE_A. Its main term is
 * a log(x / a) - (x - a). Near the mean, with s = (x - a) / (x + a), the logarithm is 2 atanh(s)
 * and 2 a s - (x - a) = -(x - a) s, so that nothing cancels. The slope includes that of the
 * divisor. */
INLINE dual log_height(vec a, vec x) {
    vec excess = x - a;
    vec s = excess * 0.5 / (x * 0.5 + a * 0.5), z = s * s;
    vec odd_terms = 2 * s * z * POLYNOMIAL(z, atanh_tail);
    vec log_ratio = log_in_range(greater(x / a, splat(DBL_MIN)));
    dual near = {vfma(a, odd_terms, -excess * s), 2 * s + odd_terms};
    dual far = {vfma(a, log_ratio, -excess), log_ratio};
    dual main_term = choose_dual((mask)(z < 0.25), near, far);
    return (dual){main_term.value - stirling_remainder(a), main_term.slope + digamma_deficit(a)};
}

INLINE vec height_scale(vec a) { return vsqrt(a * (0.5 / M_PI)); }

/* Q where `upper`, which is where x >= a, and P elsewhere; with headroom. At x exp(s) the density
 * in s has fallen by exp(-(x - a) s - x (exp(s) - 1 - s)). The last bracket is at least s^2 / (2 +
 * bend |s|), which gives the reach as the root of a quadratic. */
INLINE dual tail_by_quadrature(vec a, vec x, mask upper) {
    vec excess = x - a, distance = vabs(excess), bend = choose(upper, splat(-0.5), splat(1));
    vec linear = vfma(bend, splat(-TAIL_DEPTH / 2), distance) * 0x1p-4;
    vec root = vsqrt(vfma(linear, linear, vfma(bend, distance, x) * (2 * TAIL_DEPTH * 0x1p-8)));
    vec reach = 2 * TAIL_DEPTH * 0x1p-4 / (linear + root);
    vec end = choose(upper, reach, -reach);
    vec falls[QUADRATURE_NODES]; /* two loops of short chains overlap better than one of long ones
                                  */
    _Pragma("GCC unroll 4") for (int i = 0; i < QUADRATURE_NODES; i++) {
        vec s = end * quadrature_nodes[i];
        falls[i] = -s * vfma(x * s, POLYNOMIAL(s, exp_excess), excess);
    }
    dual sum = {splat(0), splat(0)};
    _Pragma("GCC unroll 4") for (int i = 0; i < QUADRATURE_NODES; i++) {
        vec term = quadrature_weights[i] * exp_in_range(falls[i]);
        sum = (dual){sum.value + term, sum.slope + term * quadrature_nodes[i]};
    }
    vec scale = height_scale(a) * reach;
    dual integral = {scale * sum.value, scale * end * sum.slope};
    return dual_product(exp_with_headroom(log_height(a, x)), integral);
}

#endif
