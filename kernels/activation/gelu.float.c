/* gelu(x) = max(x, 0) - a Q(a), with a = |x| and Q the tail of the normal distribution.
 * Q(a) = exp(-a^2 / 2) P(u) / (a + pivot), with u = (a - pivot) / (a + pivot). P is a minimax fit
 * of the relative error (fit.py). */
#include "kernels/activation/slots.h"
#include "kernels/exponential/exp.h"
#include "kernels/fusion/machine.h"

#if LANE_BITS == 32
static const lane normal_tail[] = {0x1.754a74p-1F,  -0x1.04c736p-1F, 0x1.d7147ep-3F,
                                   -0x1.831c28p-5F, -0x1.57705cp-7F, 0x1.c54d8p-8F,
                                   0x1.19c8cp-10F,  -0x1.d44c3p-11F, -0x1.11271ap-12F};
#else
static const lane normal_tail[] = {
    0x1.82b4bb8c94dcep-1,  -0x1.373e3a893c28ap-1,  0x1.8c6dbf2cfc307p-2,   -0x1.7dff2bff684a2p-3,
    0x1.eec4cc3e44583p-5,  -0x1.ee27610434518p-8,  -0x1.c81719c981624p-9,  0x1.ab825faf879d1p-10,
    0x1.17a4a6119efcbp-13, -0x1.e4a4216a5d613p-13, -0x1.0011279ffcc5dp-19, 0x1.26d05d4dab25ep-15,
    0x1.7fdb2b0ceabd8p-21, -0x1.8d4864de459e8p-18, -0x1.4fada3d314678p-21, 0x1.12485dd151802p-20,
    0x1.1ba6719b3b5bbp-22, -0x1.5013ad9f3b459p-23, -0x1.4b95b430eef39p-24, 0x1.12ec711a585b2p-26,
    0x1.f5a2f49ccab3bp-27, -0x1.5e9162b1eb31ap-32, -0x1.465ca6599f6ebp-30};
#endif

#define PIVOT BY_PRECISION(3.0F, 4.0)

/* From here on, the tail and its slope round to 0. */
#define TAIL_LIMIT BY_PRECISION(15.0F, 38.7)

INLINE vec size_of(vec x) { return lesser(splat(TAIL_LIMIT), vabs(x)); }

/* 2^64 exp(-a^2 / 2), which is never subnormal. Rounding a^2 would cost a^2 ULP, so it enters the
 * reduction exactly: by a fused product, or in two parts. */
INLINE vec raised_gaussian(vec a) {
    const vec half = a * (lane)-0.5;
    const vec shifted = vfma(half * a, splat(LOG2_E), splat(ROUNDING_SHIFT + 64));
    const vec n = shifted - (ROUNDING_SHIFT + 64);
    vec r = vfma(half, a, n * -LN2_HIGH);
    if (!FMA_IS_FUSED) {
        const vec high = upper_half_of(a);
        r = (high * high / -2 - n * LN2_HIGH) - (a - high) * (a + high) / 2;
    }
    return add_to_exponent(exp_of_reduced(vfma(n, splat(-LN2_LOW), r)), (uvec)shifted);
}

/* Q(a) exp(a^2 / 2) */
INLINE vec scaled_tail(vec a) {
    const vec inverse = 1 / (a + PIVOT);
    return POLYNOMIAL((a - PIVOT) * inverse, normal_tail) * inverse;
}

INLINE vec gelu(operands in) {
    const vec a = size_of(in.x);
    return vfma(a * (scaled_tail(a) * raised_gaussian(a)), splat((lane)-0x1p-64),
                greater(splat(0), in.x));
}

/* gelu'(-a) = Q(a) - a exp(-a^2 / 2) / sqrt(2 pi), and gelu'(a) = 1 - gelu'(-a). */
INLINE vec gelu_backward(operands in) {
    const vec a = size_of(in.y);
    const vec factor = vfma(a, splat((lane)-0.39894228040143267794), scaled_tail(a));
    const mask is_positive = (mask)(in.y > 0);
    const vec slope =
        vfma(factor * raised_gaussian(a), flip_sign(splat((lane)0x1p-64), (vec)is_positive),
             zero_unless(is_positive, splat(1)));
    return zero_unless((mask)(in.x != 0), in.x * slope);
}

static const char *run_gelu(const map_run *run) { return map(run, 1, gelu); }
static const char *run_gelu_backward(const map_run *run) { return map(run, 2, gelu_backward); }

FUSE(run_gelu, 1, gelu);

PROVIDE_KERNELS(dtype) {
    activation_slots[dtype].gelu = run_gelu;
    activation_slots[dtype].gelu_backward = run_gelu_backward;
}
