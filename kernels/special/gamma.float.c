/* log_gamma, digamma and trigamma. Lanes that are not positive, normal and finite go to scalar code
 * in f64, since the terms of the reflection formulas cancel. */
#include "kernels/special/gamma.h"
#include "kernels/loops/map.h"
#include "kernels/special/scalar.h"
#include "kernels/special/slots.h"

INLINE mask is_rare(operands in) { return log_is_out_of_range(in.x); }

static __attribute__((noinline)) vec each_rare_lane(vec x, double (*function)(double)) {
    mask rare = log_is_out_of_range(x);
    for (int i = 0; i < LANES; i++)
        if (rare[i]) x[i] = (lane)function(x[i]);
    return x;
}

static double scalar_trigamma(double x) { return scalar_polygamma(1, x); }

INLINE vec log_gamma(operands in) { return log_gamma_in_range(in.x); }
INLINE vec digamma(operands in) { return digamma_in_range(in.x); }
INLINE vec trigamma(operands in) { return trigamma_in_range(in.x); }

INLINE vec rare_log_gamma(operands in) { return each_rare_lane(in.x, scalar_log_gamma); }
INLINE vec rare_digamma(operands in) { return each_rare_lane(in.x, scalar_digamma); }
INLINE vec rare_trigamma(operands in) { return each_rare_lane(in.x, scalar_trigamma); }

static const char *run_log_gamma(const map_run *run) {
    return map_guarded(run, 1, log_gamma, is_rare, rare_log_gamma);
}
static const char *run_digamma(const map_run *run) {
    return map_guarded(run, 1, digamma, is_rare, rare_digamma);
}
static const char *run_trigamma(const map_run *run) {
    return map_guarded(run, 1, trigamma, is_rare, rare_trigamma);
}

PROVIDE_KERNELS(dtype) {
    special_slots[dtype].log_gamma = run_log_gamma;
    special_slots[dtype].digamma = run_digamma;
    special_slots[dtype].trigamma = run_trigamma;
}
