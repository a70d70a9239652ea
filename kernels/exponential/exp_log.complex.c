#include "kernels/exponential/slots.h"
#include "kernels/loops/map_complex.h"

/* The real part, exp(a) cos(b) - 1, is expm1(a) cos(b) - 2 sin(b / 2)^2. */
static double complex complex_expm1(double complex z) {
    double a = creal(z), b = cimag(z);
    if (!(fabs(a) < 1)) return cexp(z) - 1;
    double half_sine = sin(b / 2);
    return complex_number(expm1(a) * cos(b) - 2 * half_sine * half_sine, exp(a) * sin(b));
}

/* |1 + z|^2 = 1 + a (2 + a) + b^2 */
static double complex complex_log1p(double complex z) {
    double a = creal(z), b = cimag(z);
    if (!(fabs(a) < 0.5 && fabs(b) < 1)) return clog(complex_number(1 + a, b));
    return complex_number((double)(log1pl(a * (2.0L + a) + (long double)b * b) / 2),
                          atan2(b, 1 + a));
}

static const char *run_exp(const map_run *run) { return map_each_complex(run, cexp); }
static const char *run_expm1(const map_run *run) { return map_each_complex(run, complex_expm1); }
static const char *run_log(const map_run *run) { return map_each_complex(run, clog); }
static const char *run_log1p(const map_run *run) { return map_each_complex(run, complex_log1p); }

PROVIDE_KERNELS(dtype) {
    exponential_slots[dtype].exp = run_exp;
    exponential_slots[dtype].expm1 = run_expm1;
    exponential_slots[dtype].log = run_log;
    exponential_slots[dtype].log1p = run_log1p;
}
