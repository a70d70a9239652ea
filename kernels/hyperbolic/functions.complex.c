#include "kernels/exponential/complex_logistic.h"
#include "kernels/hyperbolic/complex_products.h"

/* tanh'(z) = 4 sigmoid'(2 z) */
static double complex tanh_backward(double complex gradient, double complex z) {
    return gradient == 0 ? 0 : gradient * conj(4 * complex_logistic_slope(z + z));
}

static void sinh_planes(planes *out, const planes *in, size_t count) {
    combine_factors(out, in->re, in->im, count, sinh_of);
}
static void cosh_planes(planes *out, const planes *in, size_t count) {
    combine_factors(out, in->re, in->im, count, cosh_of);
}
static void tanh_planes(planes *out, const planes *in, size_t count) {
    combine_factors(out, in->re, in->im, count, tanh_of);
}

static const char *run_sinh(const map_run *run) { return map_planes(run, sinh_planes, csinh); }
static const char *run_cosh(const map_run *run) { return map_planes(run, cosh_planes, ccosh); }
static const char *run_tanh(const map_run *run) { return map_planes(run, tanh_planes, ctanh); }
static const char *run_asinh(const map_run *run) { return map_each_complex(run, casinh); }
static const char *run_acosh(const map_run *run) { return map_each_complex(run, cacosh); }
static const char *run_atanh(const map_run *run) { return map_each_complex(run, catanh); }
static const char *run_tanh_backward(const map_run *run) {
    return map_each_complex_pair(run, tanh_backward);
}

PROVIDE_KERNELS(dtype) {
    hyperbolic_slots[dtype].sinh = run_sinh;
    hyperbolic_slots[dtype].cosh = run_cosh;
    hyperbolic_slots[dtype].tanh = run_tanh;
    hyperbolic_slots[dtype].asinh = run_asinh;
    hyperbolic_slots[dtype].acosh = run_acosh;
    hyperbolic_slots[dtype].atanh = run_atanh;
    hyperbolic_slots[dtype].tanh_backward = run_tanh_backward;
}
