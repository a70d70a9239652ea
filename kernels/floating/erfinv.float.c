/* As in Giles's method, erfinv(x) / x is a smooth function of w = -log(1 - x^2). It is a polynomial
 * in w up to CENTRAL_END, and one in sqrt(w) from there to the float next to 1. Each is a minimax
 * fit of the relative error (fit.py).
 * Worst errors measured over the whole range, in ULP: 2.7 in f32, 2.2 in f64. */
#include "kernels/exponential/log.h"
#include "kernels/floating/slots.h"
#include "kernels/loops/map.h"

#if LANE_BITS == 32
static const lane central[] = {0x1.805c5ep+0F,  0x1.f91e8ap-3F,  -0x1.11c4cp-8F,   -0x1.486514p-10F,
                               0x1.c9e1aap-13F, -0x1.4dc06p-18F, -0x1.d062ccp-19F, 0x1.f717cap-22F,
                               0x1.8aeddp-26F,  -0x1.346a34p-27F};
static const lane tail[] = {0x1.7aaa3cp+1F,   0x1.00f3b6p+0F,  0x1.cdf89ep-8F,  -0x1.5b6536p-8F,
                            0x1.ef976ap-9F,   -0x1.4a9a36p-9F, 0x1.57f87ap-10F, -0x1.4fccf6p-12F,
                            -0x1.6eb522p-13F, 0x1.0ab6e8p-13F};
#else
static const lane central[] = {
    0x1.a755e7c99ae86p+0,   0x1.ebd80d9b13df7p-3,   -0x1.8b6c33114ee21p-8,  -0x1.8457694833febp-11,
    0x1.879c2a20d5b7fp-13,  -0x1.d1d1f7cb160a3p-17, -0x1.6e8a53ed60061p-20, 0x1.c6b4f8b19a312p-22,
    -0x1.f36ce56eae408p-26, -0x1.1a9eb766ab3bcp-28, 0x1.20f4ec81c411bp-30,  -0x1.dc3db8fbc6e79p-35,
    -0x1.c89641178e9d3p-37, 0x1.72300d04d5002p-39,  -0x1.6d89a610ed3cap-44, -0x1.682cb5c30ae56p-45,
    0x1.db28a1f33d59bp-48,  -0x1.8df7bc8363e8ep-55, -0x1.2bc0a1052d1b2p-53, 0x1.231adfd667fcbp-56,
    0x1.513b05c6b6a1dp-60,  -0x1.a72c24dc31cc3p-62, -0x1.26a007bfe7ccdp-70, 0x1.004c66df2235ep-68};
static const lane tail[] = {
    0x1.05e6fd13251afp+2,   0x1.028defb613f91p+0,   0x1.75afae951ca6bp-11,  -0x1.3eb627bd780ecp-11,
    0x1.bcf7816a00532p-13,  -0x1.0e322e2213f62p-14, 0x1.70c3ef4f97164p-16,  -0x1.562d4ce45c763p-17,
    0x1.85b80beaf071ap-18,  -0x1.aefd213530c3ap-19, 0x1.9004c3f195201p-20,  -0x1.14a4a6c4cdf2ap-21,
    0x1.90996cf8bc7fap-24,  0x1.b8bf0d5880566p-26,  -0x1.02b9ee192986dp-25, 0x1.cc26a672cb4c2p-27,
    -0x1.a81c8bfa804ddp-29, -0x1.5669b35b6b414p-33, 0x1.043c6f031a93ap-31,  -0x1.c249d5a82f72fp-33,
    0x1.03d55c55c622dp-35,  0x1.4354004dec305p-37,  -0x1.94d66803c2b65p-39, -0x1.529c9051762d6p-44,
    -0x1.2b139eb6530a4p-41, 0x1.21dff4bd36ab5p-42,  0x1.00f0e41538916p-44,  -0x1.42eb300036128p-45,
    -0x1.2d762754a71cp-50,  0x1.994f917eed259p-50};
#endif

#define CENTRAL_END BY_PRECISION(5.0F, 6.25)
#define CENTRAL_REACH BY_PRECISION(0.9966F, 0.99903) /* the x that goes with it */
#define TAIL_MIDDLE BY_PRECISION(3.125F, 4.25)

INLINE vec w_of(vec x) {
    return -log_in_range(FMA_IS_FUSED ? vfma(-x, x, splat(1)) : (1 - x) * (1 + x));
}

INLINE vec erfinv_fast(operands in) {
    return in.x * POLYNOMIAL(w_of(in.x) - CENTRAL_END / 2, central);
}

INLINE mask is_in_tail(operands in) { return exceeds(in.x, CENTRAL_REACH); }

static vec erfinv_careful(operands in) {
    const vec inside = in.x * POLYNOMIAL(vsqrt(w_of(in.x)) - TAIL_MIDDLE, tail);
    const vec outside = choose((mask)(vabs(in.x) == 1), in.x * LANE_HIGHEST, splat(NAN));
    return choose((mask)(vabs(in.x) < 1), inside, outside);
}

static const char *run_erfinv(const map_run *run) {
    return map_guarded(run, 1, erfinv_fast, is_in_tail, erfinv_careful);
}

PROVIDE_KERNELS(dtype) { floating_slots[dtype].erfinv = run_erfinv; }
