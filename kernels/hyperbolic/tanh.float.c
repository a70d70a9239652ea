/* |x| = n ln 2 / 2 + r, and t = tanh(r) = r + r^3 P(r^2), with P a minimax fit of the relative
 * error (fit.py). With h = 2^(n - 1), the addition formula gives
 *
 *     tanh |x| = u / (u + 1 - t),   u = (h - 1/2) + (h + 1/2) t.
 *
 * The rounding of u is on both sides of the quotient, and mostly cancels. r lies off centre, in
 * [-ln 2 / 8, 3 ln 2 / 8], so that the sum in u loses little.
 * Worst errors measured over the whole range, in ULP: 1.75 in f32, 1.85 in f64. Wide f32 vectors
 * use a table instead. */
#include "kernels/exponential/logistic.h"
#include "kernels/fusion/machine.h"
#include "kernels/hyperbolic/slots.h"
#include "kernels/simd/pick.h"

#if PICKS_32_FLOATS

#include "kernels/hyperbolic/tanh_pieces.h"

INLINE vec hyperbolic_tangent(operands in) { return odd_piecewise(in.x, &tanh_pieces, false); }

#else

#if LANE_BITS == 32
static const lane tanh_tail[] = {-0x1.555508p-2F, 0x1.10d9d2p-3F, -0x1.a3b8a6p-5F};
#else
static const lane tanh_tail[] = {
    -0x1.55555555554b1p-2, 0x1.11111110f2acep-3, -0x1.ba1ba17d52617p-5, 0x1.664f2ba6e9268p-6,
    -0x1.2266dd598c08bp-7, 0x1.d4c3aa974f185p-9, -0x1.56c592ec7e112p-10};
#endif

INLINE vec hyperbolic_tangent(operands in) {
    const lane shift = ROUNDING_SHIFT + (EXPONENT_BIAS - 1); /* leaves the exponent field of h */
    vec size = lesser(splat(20), vabs(in.x));                /* tanh(20) rounds to 1; NaN passes */
    vec shifted = vfma(size - (lane)(M_LN2 / 8), splat(2 * LOG2_E), splat(shift));
    vec n = shifted - shift;
    vec r = FMA_IS_FUSED ? vfma(n, splat((lane)(-M_LN2 / 2)), size)
                         : size - n * (LN2_HIGH / 2) - n * (LN2_LOW / 2);
    vec z = r * r;
    vec t = vfma(POLYNOMIAL(z, tanh_tail), z * r, r);
    vec h = (vec)((uvec)shifted << FRACTION_BITS);
    vec u = vfma(h + (lane)0.5, t, h - (lane)0.5);
    return flip_sign(u / (u + (1 - t)), in.x);
}

#endif

/* tanh'(y) = 4 sigmoid'(2 y), which does not cancel as 1 - tanh(y)^2 would. */
INLINE vec backward_fast(operands in) {
    return zero_unless((mask)(in.x != 0), in.x * (4 * logistic_slope_in_range(in.y + in.y)));
}
INLINE mask backward_is_rare(operands in) { return exceeds(in.y, EXP_NORMAL_LIMIT / 2); }
static vec backward_careful(operands in) {
    return zero_unless((mask)(in.x != 0), in.x * scaled_exp(-2 * vabs(in.y), 2));
}

/* The same as 4 e / (1 + e)^2, with e = exp(-2 |y|), where exp_in_range goes on to 0. Worst error
 * measured: 3.1 ULP. */
INLINE vec backward_of_any(operands in) {
    const vec e = exp_in_range(-2 * lesser(splat(EXP_FINITE_LIMIT / 2), vabs(in.y)));
    const vec quarter = splat((lane)0.25);
    const vec divisor = vfma(e, vfma(e, quarter, splat((lane)0.5)), quarter);
    return zero_unless((mask)(in.x != 0), in.x * (e / divisor));
}

static const char *run_tanh(const map_run *run) { return map(run, 1, hyperbolic_tangent); }
static const char *run_tanh_backward(const map_run *run) {
    if (HAS_BINADE_OPS) return map(run, 2, backward_of_any);
    return map_guarded(run, 2, backward_fast, backward_is_rare, backward_careful);
}

FUSE(run_tanh, 1, hyperbolic_tangent);
#if HAS_BINADE_OPS
FUSE(run_tanh_backward, 2, backward_of_any);
#else
FUSE_GUARDED(run_tanh_backward, 2, backward_fast, backward_is_rare);
#endif

PROVIDE_KERNELS(dtype) {
    hyperbolic_slots[dtype].tanh = run_tanh;
    hyperbolic_slots[dtype].tanh_backward = run_tanh_backward;
}
