/* erf, erfc and their derivative. Each table is a minimax fit (fit.py). */
#include "kernels/exponential/exp.h"
#include "kernels/fusion/machine.h"
#include "kernels/simd/pick.h"
#include "kernels/special/slots.h"

#if LANE_BITS == 32
static const lane erfc_tail[] = {-0x1.2b447ep-2F, 0x1.6fbcb8p-2F,  -0x1.241a7cp-7F, -0x1.784d78p-5F,
                                 0x1.77990cp-10F, 0x1.760cfp-7F,   0x1.1fcbp-11F,   -0x1.a6fb1cp-9F,
                                 -0x1.5558dp-11F, 0x1.6df3c8p-11F, 0x1.2b1634p-12F};
#else
static const lane erfc_tail[] = {
    -0x1.c4e932e63af9dp-3,  0x1.583cf0fca2e4bp-2,   -0x1.985ebc57f1d55p-4, -0x1.2ec6a76ceff59p-7,
    0x1.9cfbd03b7b5d2p-6,   -0x1.fef6a9e08daa7p-8,  -0x1.0d0515b934b66p-8, 0x1.fa4662100ff36p-9,
    -0x1.92d2e0ccf0168p-14, -0x1.359adbcb9089cp-10, 0x1.a8758527a3c6ep-12, 0x1.07017231f6ca3p-12,
    -0x1.a0ba1d454c27bp-13, -0x1.85eedb9d6667bp-16, 0x1.187c2db92a1b6p-14, -0x1.5033c640420f7p-17,
    -0x1.238bdbd54c791p-16, 0x1.d1535cc843d48p-18,  0x1.cfceb4fa7c673p-19, -0x1.49b824139d328p-19,
    -0x1.0ae736aec83acp-21, 0x1.210196a831c5bp-21,  0x1.886fc9735ca8ap-25, -0x1.d0db6ecdf3644p-25};
#endif

#define ERFC_PIVOT BY_PRECISION(2.0F, 3.0)

/* From here on, exp(-x^2) rounds to 0. */
#define GAUSSIAN_LIMIT BY_PRECISION(10.25F, 27.32)

/* exp(-x^2) / divisor, for x in [0, GAUSSIAN_LIMIT]. Rounding x^2 would cost x^2 ULP, so it enters
 * the reduction in two parts. Only the last product can underflow. */
INLINE vec gaussian_over(vec x, vec divisor) {
    vec high = upper_half_of(x), low = x - high;
    vec shifted = vfma(x * x, splat(-LOG2_E), splat(ROUNDING_SHIFT + 64));
    vec n = shifted - (ROUNDING_SHIFT + 64);
    vec r = vfma(n, splat(-LN2_HIGH), -high * high) - vfma(n, splat(LN2_LOW), low * (x + high));
    return exp_of_reduced(r) / divisor * add_to_exponent(splat(1), (uvec)shifted) * (lane)0x1p-64;
}

/* erfc(x) = exp(-x^2) / (1 + 1.75 x + x P(t)), with t = (x - pivot) / (x + pivot). The largest term
 * of the divisor is exact and is added last. */
INLINE vec erfc_of_size(vec size) {
    vec x = lesser(splat(GAUSSIAN_LIMIT), size);
    vec high = upper_half_of(x), low = x - high;
    vec t = (x - ERFC_PIVOT) / (x + ERFC_PIVOT);
    vec rest = 1 + vfma(x, POLYNOMIAL(t, erfc_tail), low * (lane)1.75);
    return gaussian_over(x, vfma(high, splat((lane)1.75), rest));
}

#if PICKS_32_FLOATS

#include "kernels/special/erf_pieces.h"

INLINE vec error_function(operands in) { return odd_piecewise(in.x, &erf_pieces, true); }

#else
#if LANE_BITS == 32

static const lane erf_tail[] = {0x1.06eba2p-3F,  -0x1.812678p-2F, 0x1.ce09a8p-4F,
                                -0x1.b5a802p-6F, 0x1.425ca8p-8F,  -0x1.27865ap-11F};
static const lane erfc_root[] = {0x1.3f1e66p-1F,  -0x1.a9484p-2F,  0x1.b8f56cp-8F,
                                 0x1.9cd262p-5F,  -0x1.e32f6cp-9F, -0x1.8a9268p-8F,
                                 0x1.dac4d8p-10F, -0x1.497212p-13F};
#define ROOT_ORIGIN (65.0F / 64)

/* erf(x) = 1 - P(x - ROOT_ORIGIN)^4 from 1 on. The fourth root of erfc is flat enough for a short
 * polynomial, which spares the exponential and the divisions. Outside its range, each of the two
 * fits falls short of erf, so the greater is the right one. */
INLINE vec erf_given(vec x, vec below_one) {
    vec root = POLYNOMIAL(x - ROOT_ORIGIN, erfc_root), square = root * root;
    return greater(vfma(-square, square, splat(1)), below_one);
}

#else

static const lane erf_tail[] = {
    0x1.06eba8214db68p-3,  -0x1.812746b0379bdp-2,  0x1.ce2f21a040d16p-4,  -0x1.b82ce311fa941p-6,
    0x1.565bccf92b36fp-8,  -0x1.c02db03dd84e6p-11, 0x1.f9a2baa91cc66p-14, -0x1.f4ca4d7119e2cp-17,
    0x1.b97fd3ec66bdcp-20, -0x1.5c07276610949p-23, 0x1.d71b12577151p-27,  -0x1.abae52e61f53dp-31};

INLINE vec erf_given(vec x, vec below_one) {
    return choose((mask)(x < 1), below_one, 1 - erfc_of_size(x));
}

#endif

/* Below 1, erf(x) = x + x P(x^2). */
INLINE vec error_function(operands in) {
    vec x =
        lesser(splat(BY_PRECISION(4.25F, 6)), vabs(in.x)); /* erf rounds to 1 there; NaN passes */
    return flip_sign(erf_given(x, vfma(POLYNOMIAL(x * x, erf_tail), x, x)), in.x);
}

#endif

INLINE vec complementary_error_function(operands in) {
    vec tail = erfc_of_size(vabs(in.x));
    return choose((mask)(in.x < 0), 2 - tail, tail);
}

INLINE vec erf_slope(operands in) {
    const vec half_root_pi = splat((lane)0.88622692545275801365);
    return gaussian_over(lesser(splat(GAUSSIAN_LIMIT), vabs(in.x)), half_root_pi);
}

static const char *run_erf(const map_run *run) { return map(run, 1, error_function); }
static const char *run_erfc(const map_run *run) {
    return map(run, 1, complementary_error_function);
}
static const char *run_erf_slope(const map_run *run) { return map(run, 1, erf_slope); }

FUSE(run_erf, 1, error_function);
FUSE(run_erf_slope, 1, erf_slope);

PROVIDE_KERNELS(dtype) {
    special_slots[dtype].erf = run_erf;
    special_slots[dtype].erfc = run_erfc;
    special_slots[dtype].erf_slope = run_erf_slope;
}
