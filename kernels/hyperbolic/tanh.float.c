/* Below 0.625, tanh(x) = x + x^3 P(x^2), with P a minimax fit of the relative error (fit.py).
 * From there on it is 1 - 2 / (exp(2 x) + 1), which no longer cancels. */
#include "kernels/exponential/exp.h"
#include "kernels/hyperbolic/slots.h"
#include "kernels/loops/map.h"

#if LANE_BITS == 32
static const lane tanh_tail[] = {-0x1.555534p-2F, 0x1.11074ap-3F, -0x1.b83fd2p-5F, 0x1.523846p-6F,
                                 -0x1.76203p-8F};
#else
static const lane tanh_tail[] = {
    -0x1.55555555554ffp-2,  0x1.111111110accbp-3,  -0x1.ba1ba1b506312p-5,  0x1.664f477ad6485p-6,
    -0x1.226e162b8adb6p-7,  0x1.d6cf28025ae4dp-9,  -0x1.7d68a2bc80e22p-10, 0x1.33661039f6734p-11,
    -0x1.df556628a55eap-13, 0x1.4390f8fb4a78fp-14, -0x1.0da6dfcbc3577p-16};
#endif

INLINE vec hyperbolic_tangent(operands in) {
    vec size = lesser(splat(20), vabs(in.x)); /* tanh(20) rounds to 1; NaN passes */
    vec z = size * size;
    vec near = vfma(POLYNOMIAL(z, tanh_tail) * z, size, size);
    vec far = 1 - 2 / (exp_in_range(size + size) + 1);
    return flip_sign(choose((mask)(size >= (lane)0.625), far, near), in.x);
}

INLINE vec tanh_backward(operands in) {
    return zero_unless((mask)(in.x != 0), in.x * vfma(-in.y, in.y, splat(1)));
}

static const char *run_tanh(const map_run *run) { return map(run, 1, hyperbolic_tangent); }
static const char *run_tanh_backward(const map_run *run) { return map(run, 2, tanh_backward); }

PROVIDE_KERNELS(dtype) {
    hyperbolic_slots[dtype].tanh = run_tanh;
    hyperbolic_slots[dtype].tanh_backward = run_tanh_backward;
}
