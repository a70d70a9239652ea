/* log_gamma, digamma and trigamma. */
#include "kernels/special/gamma.h"
#include "kernels/loops/map.h"
#include "kernels/special/slots.h"

#define OUT_OF_LINE static __attribute__((noinline))

INLINE vec log_gamma(operands in) { return log_gamma_in_range(in.x); }
INLINE vec digamma(operands in) { return digamma_in_range(in.x); }
INLINE vec trigamma(operands in) { return trigamma_in_range(in.x); }

INLINE mask is_rare(operands in) { return log_is_out_of_range(in.x); }

#if LANE_BITS == 64

/* Rare lanes follow from Gamma(x) Gamma(1 - x) = pi / sin(pi x) and its derivatives. With f the
 * offset of x from the nearest integer, these are minimax fits in f^2 (fit.py) of sin(pi f) / (pi
 * f) and of (pi cot(pi f) - 1 / f) / f. */
static const lane sinc_of_square[] = {0x1p+0,
                                      -0x1.a51a6625307d3p+0,
                                      0x1.9f9cb402bc3ecp-1,
                                      -0x1.86a8e472088c2p-3,
                                      0x1.ac6805cbe23bdp-6,
                                      -0x1.33816970c737ep-9,
                                      0x1.374697437c075p-13,
                                      -0x1.d3e3c8547fc12p-18,
                                      0x1.071989958a096p-22};
static const lane cotangent_tail[] = {
    -0x1.a51a6625307d2p+1, -0x1.151322ac7de5bp+1, -0x1.0470984ba85cdp+1, -0x1.010b36d5759b6p+1,
    -0x1.0041267451254p+1, -0x1.001112b71f968p+1, -0x1.ffe1e0246e64p+0,  -0x1.0104f87cab4ap+1,
    -0x1.ecd8b0b158473p+0, -0x1.3efb1acb56f06p+1, 0x1.de7e9eb4f9be6p-3,  -0x1.18a5c2cb185f1p+3,
    0x1.560025341a556p+3,  -0x1.c29e794e95dfep+3};

INLINE vec offset_of(vec x) { return x - vround(x); }
INLINE vec sine_over_pi(vec f) { return f * POLYNOMIAL(f * f, sinc_of_square); }

OUT_OF_LINE vec rare_log_gamma(vec x) {
    vec f = offset_of(x);
    vec reflected = -log_anywhere(vabs(sine_over_pi(f))) - log_gamma_in_range(1 - x);
    return choose((mask)(f == 0) | (mask)(vabs(x) == INFINITY), splat(INFINITY), reflected);
}

OUT_OF_LINE vec rare_digamma(vec x) {
    vec f = offset_of(x);
    vec reflected = digamma_in_range(1 - x) - vfma(f, POLYNOMIAL(f * f, cotangent_tail), 1 / f);
    vec at_pole = choose((mask)(x == 0), -1 / x, splat(NAN));
    return choose((mask)(x == INFINITY), x, choose((mask)(f == 0), at_pole, reflected));
}

OUT_OF_LINE vec rare_trigamma(vec x) {
    vec cosecant = 1 / sine_over_pi(offset_of(x));
    return zero_unless((mask)(x != INFINITY), cosecant * cosecant - trigamma_in_range(1 - x));
}

#else

/* The terms of the reflection formulas cancel too much for f32. */
OUT_OF_LINE vec in_f64(map_kernel *kernel, vec x) {
    f64v wide[] = {widen_low(x), widen_high(x)};
    kernel(&(map_run){.out = wide, .in = {wide}, .count = LANES});
    return narrow(wide[0], wide[1]);
}

INLINE vec rare_log_gamma(vec x) { return in_f64(special_slots[TN_F64].log_gamma, x); }
INLINE vec rare_digamma(vec x) { return in_f64(special_slots[TN_F64].digamma, x); }
INLINE vec rare_trigamma(vec x) { return in_f64(special_slots[TN_F64].trigamma, x); }

#endif

INLINE vec careful_log_gamma(operands in) { return rare_log_gamma(in.x); }
INLINE vec careful_digamma(operands in) { return rare_digamma(in.x); }
INLINE vec careful_trigamma(operands in) { return rare_trigamma(in.x); }

static const char *run_log_gamma(const map_run *run) {
    return map_guarded(run, 1, log_gamma, is_rare, careful_log_gamma);
}
static const char *run_digamma(const map_run *run) {
    return map_guarded(run, 1, digamma, is_rare, careful_digamma);
}
static const char *run_trigamma(const map_run *run) {
    return map_guarded(run, 1, trigamma, is_rare, careful_trigamma);
}

PROVIDE_KERNELS(dtype) {
    special_slots[dtype].log_gamma = run_log_gamma;
    special_slots[dtype].digamma = run_digamma;
    special_slots[dtype].trigamma = run_trigamma;
}
