/* |x| = n ln 2 + r, and the addition formulas, in which cosh and sinh of n ln 2 are
 * 2^(n - 1) +- 2^(-n - 1). sinh(r) = r + r^3 P(r^2) and cosh(r) = 1 + r^2 Q(r^2) are minimax fits
 * (fit.py). Far out, both are exp(|x|) / 2 in size.
 * Worst errors measured over the whole range, in ULP: sinh 1.5 in f32, 1.5 in f64; cosh 1.2 in
 * f32, 1.2 in f64. */
#include "kernels/exponential/exp.h"
#include "kernels/hyperbolic/slots.h"
#include "kernels/loops/map.h"

#if LANE_BITS == 32
static const lane sinh_tail[] = {0x1.555556p-3F, 0x1.1110b2p-7F, 0x1.a16fe6p-13F};
static const lane cosh_tail[] = {0x1p-1F, 0x1.5554ap-5F, 0x1.6d7c82p-10F};
#else
static const lane sinh_tail[] = {0x1.5555555555559p-3, 0x1.111111110f67dp-7, 0x1.a01a01affb463p-13,
                                 0x1.71ddf8161922ap-19, 0x1.af5f338ba184dp-26};
static const lane cosh_tail[] = {0x1p-1,
                                 0x1.555555555555ap-5,
                                 0x1.6c16c16c14833p-10,
                                 0x1.a01a01af129c4p-16,
                                 0x1.27e4c9b9688c7p-22,
                                 0x1.1f8e719640dfdp-29};
#endif

typedef struct {
    vec up, down;  /* 2^(n - 1) and 2^(-n - 1) */
    vec r;         /* exact, but for what `odd` holds of it */
    vec odd, even; /* sinh(r) - r and cosh(r) - 1 */
} parts;

INLINE parts parts_of(vec size) {
    const exp_reduction reduced = reduce_by_ln2(size);
    const vec n = reduced.shifted_n - ROUNDING_SHIFT, z = reduced.r * reduced.r;
    return (parts){add_to_exponent(splat((lane)0.5), (uvec)reduced.shifted_n),
                   add_to_exponent(splat((lane)0.5), -(uvec)reduced.shifted_n),
                   vfma(n, splat(-LN2_HIGH), size),
                   vfma(POLYNOMIAL(z, sinh_tail), z * reduced.r, n * -LN2_LOW),
                   z * POLYNOMIAL(z, cosh_tail)};
}

INLINE mask is_far_out(operands in) { return exceeds(in.x, EXP_NORMAL_LIMIT); }

INLINE vec cosh_near(operands in) {
    const parts p = parts_of(vabs(in.x));
    const vec small = vfma(p.up - p.down, p.odd, vfma(p.up + p.down, p.even, p.down));
    return p.up + vfma(p.up - p.down, p.r, small);
}
static vec cosh_far(operands in) { return scaled_exp(vabs(in.x), -1); }

/* The large terms cancel most at n = 1, where their sum is exact. */
INLINE vec sinh_near(operands in) {
    const parts p = parts_of(vabs(in.x));
    const vec sum = p.up + p.down, difference = p.up - p.down;
    return flip_sign(vfma(sum, p.r, difference) + vfma(sum, p.odd, difference * p.even), in.x);
}
static vec sinh_far(operands in) { return flip_sign(cosh_far(in), in.x); }

static const char *run_sinh(const map_run *run) {
    return map_guarded(run, 1, sinh_near, is_far_out, sinh_far);
}
static const char *run_cosh(const map_run *run) {
    return map_guarded(run, 1, cosh_near, is_far_out, cosh_far);
}

PROVIDE_KERNELS(dtype) {
    hyperbolic_slots[dtype].sinh = run_sinh;
    hyperbolic_slots[dtype].cosh = run_cosh;
}
