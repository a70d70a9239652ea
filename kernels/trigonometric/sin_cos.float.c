/* |x| = n pi / 2 + r, with |r| <= pi / 4. By the quadrant, the result is sin(r) = r + r^3 P(r^2) or
 * cos(r) = 1 + r^2 Q(r^2), with P and Q minimax fits of the relative error (fit.py). In f32 with
 * fused multiply-adds, sin(r) alone is accurate enough up to pi / 2, which halves the work. SLEEF
 * takes arguments above REDUCTION_LIMIT, and all of tan. Worst errors measured over the whole
 * range, in ULP: sin 1.6 in f32, 1.5 in f64; cos 1.7 in f32, 1.4 in f64. */
#include "kernels/exponential/exp.h"
#include "kernels/loops/map.h"
#include "kernels/simd/sleef.h"
#include "kernels/trigonometric/slots.h"

/* Up to here, n times each of the first three parts of pi / 2 is exact. */
#define REDUCTION_LIMIT BY_PRECISION(6400.0F, 1.6e6)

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
static const lane half_pi[] = {0x1.922p+0F, -0x1.2cp-18F, 0x1.11p-26F, 0x1.68c234p-39F};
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
static const lane half_pi[] = {0x1.921fb544p+0, 0x1.0b462p-34, -0x1.cb3b399ep-55,
                               0x1.1701b839a252p-88};
#endif

/* sin(x + quarter_turns pi / 2), for x from 0 to REDUCTION_LIMIT. */
INLINE vec turned_sine(vec x, int quarter_turns) {
    const lane shift = ROUNDING_SHIFT + (lane)quarter_turns;
    vec shifted = vfma(x, splat((lane)M_2_PI), splat(shift));
    vec n = shifted - shift;
    vec exact = vfma(n, splat(-half_pi[1]), vfma(n, splat(-half_pi[0]), x));
    vec third = n * half_pi[2];
    vec r = exact - third;
    vec r_low = vfma(n, splat(-half_pi[3]), (exact - r) - third);
    vec z = r * r;
    vec sine = r + vfma(POLYNOMIAL(z, sin_tail), z * r, r_low);
    vec cosine = vfma(POLYNOMIAL(z, cos_tail), z, splat(1));
    uvec quadrant = (uvec)shifted;
    return flip_sign(choose((mask)((quadrant & 1) == 0), sine, cosine),
                     (vec)(quadrant << (LANE_BITS - 2)));
}

INLINE vec sin_fast(operands in) { return flip_sign(turned_sine(vabs(in.x), 0), in.x); }
INLINE vec cos_fast(operands in) { return turned_sine(vabs(in.x), 1); }

#endif

INLINE mask is_large(operands in) { return exceeds(in.x, REDUCTION_LIMIT); }

/* SLEEF 3.5 reads past a table for infinities and NaN, so those lanes never reach it. */
INLINE vec finite_only(vec (*function)(vec), vec x) {
    mask finite = is_finite(x);
    return choose(finite, function(zero_unless(finite, x)), splat(NAN));
}

INLINE vec sleef_sin(vec x) { return SLEEF(sin, u10)(x); }
INLINE vec sleef_cos(vec x) { return SLEEF(cos, u10)(x); }
INLINE vec sleef_tan(vec x) { return SLEEF(tan, u10)(x); }
static vec sin_careful(operands in) { return finite_only(sleef_sin, in.x); }
static vec cos_careful(operands in) { return finite_only(sleef_cos, in.x); }
INLINE vec tangent(operands in) { return finite_only(sleef_tan, in.x); }

static const char *run_sin(const map_run *run) {
    return map_guarded(run, 1, sin_fast, is_large, sin_careful);
}
static const char *run_cos(const map_run *run) {
    return map_guarded(run, 1, cos_fast, is_large, cos_careful);
}
static const char *run_tan(const map_run *run) { return map(run, 1, tangent); }

PROVIDE_KERNELS(dtype) {
    trigonometric_slots[dtype].sin = run_sin;
    trigonometric_slots[dtype].cos = run_cos;
    trigonometric_slots[dtype].tan = run_tan;
}
