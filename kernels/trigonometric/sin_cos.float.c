/* By the quadrant, the result is sin(r) = r + r^3 P(r^2) or cos(r) = 1 + r^2 Q(r^2), with P and Q
 * minimax fits of the relative error (fit.py). In f32 with fused multiply-adds, sin(r) alone is
 * accurate enough up to pi / 2, which halves the work. Worst errors measured over the whole range,
 * in ULP: sin 1.6 in f32, 1.5 in f64; cos 1.7 in f32, 1.4 in f64. */
#include "kernels/fusion/machine.h"
#include "kernels/trigonometric/quadrant.h"
#include "kernels/trigonometric/slots.h"

#if LANE_BITS == 32 && FMA_IS_FUSED

/* The second term is one unit below the fit, so that no result exceeds 1. */
static const lane wide_sin_tail[] = {-0x1.55554cp-3F, 0x1.110edap-7F, -0x1.9f70fp-13F,
                                     0x1.5dc616p-19F};
static const lane pi_parts[] = {0x1.921fb4p+1F, 0x1.4442dp-23F, 0x1.846988p-47F};

/* sin(x - n pi), negated where `parity` is odd. The leading term of P joins last and unrounded. */
INLINE vec sine_of_rest(vec x, vec n, uvec parity) {
    vec r = x;
    UNROLLED for (size_t i = 0; i < COUNT_OF(pi_parts); i++) r = vfma(n, splat(-pi_parts[i]), r);
    vec z = r * r;
    vec small = z * z * horner(z, wide_sin_tail + 1, COUNT_OF(wide_sin_tail) - 1);
    vec sine = vfma(vfma(z, splat(wide_sin_tail[0]), small), r, r);
    return (vec)((uvec)sine ^ parity << (LANE_BITS - 1));
}

INLINE vec sin_fast(operands in) {
    vec shifted = vfma(in.x, splat((lane)M_1_PI), splat(ROUNDING_SHIFT));
    return sine_of_rest(in.x, shifted - ROUNDING_SHIFT, (uvec)shifted);
}

INLINE vec cos_fast(operands in) {
    vec size = vabs(in.x);
    vec shifted = vfma(size, splat((lane)M_1_PI), splat(0.5F)) + ROUNDING_SHIFT;
    return sine_of_rest(size, shifted - ROUNDING_SHIFT - 0.5F, (uvec)shifted);
}

#else

#if LANE_BITS == 32
static const lane sin_tail[] = {-0x1.555546p-3F, 0x1.110742p-7F, -0x1.9943d8p-13F};
static const lane cos_tail[] = {-0x1p-1F, 0x1.555542p-5F, -0x1.6c0a2p-10F, 0x1.998fe6p-16F};
#else
static const lane sin_tail[] = {-0x1.5555555555548p-3,  0x1.111111110f78fp-7,
                                -0x1.a01a019bf5781p-13, 0x1.71de35603a74ap-19,
                                -0x1.ae5e546ea5d3dp-26, 0x1.5d8dfd1fe1942p-33};
static const lane cos_tail[] = {-0x1p-1,
                                0x1.555555555553ap-5,
                                -0x1.6c16c16c13c36p-10,
                                0x1.a01a019b3467fp-16,
                                -0x1.27e4f72da2cb1p-22,
                                0x1.1ee96d0bf5badp-29,
                                -0x1.8f74f63ae0c2dp-37};
#endif

/* sin(x + quarter_turns pi / 2), for x from 0 to REDUCTION_LIMIT. */
INLINE vec turned_sine(vec x, int quarter_turns) {
    const quadrant q = quadrant_of(x, quarter_turns);
    vec z = q.r * q.r;
    vec sine = q.r + vfma(POLYNOMIAL(z, sin_tail), z * q.r, q.r_low);
    vec cosine = vfma(POLYNOMIAL(z, cos_tail), z, splat(1));
    return flip_sign(choose((mask)((q.n & 1) == 0), sine, cosine), (vec)(q.n << (LANE_BITS - 2)));
}

INLINE vec sin_fast(operands in) { return flip_sign(turned_sine(vabs(in.x), 0), in.x); }
INLINE vec cos_fast(operands in) { return turned_sine(vabs(in.x), 1); }

#endif

INLINE vec sleef_sin(vec x) { return SLEEF(sin, u10)(x); }
INLINE vec sleef_cos(vec x) { return SLEEF(cos, u10)(x); }
static vec sin_careful(operands in) { return finite_only(sleef_sin, in.x); }
static vec cos_careful(operands in) { return finite_only(sleef_cos, in.x); }

static const char *run_sin(const map_run *run) {
    return map_guarded(run, 1, sin_fast, is_large, sin_careful);
}
static const char *run_cos(const map_run *run) {
    return map_guarded(run, 1, cos_fast, is_large, cos_careful);
}

FUSE_GUARDED(run_sin, 1, sin_fast, is_large);
FUSE_GUARDED(run_cos, 1, cos_fast, is_large);

PROVIDE_KERNELS(dtype) {
    trigonometric_slots[dtype].sin = run_sin;
    trigonometric_slots[dtype].cos = run_cos;
}
