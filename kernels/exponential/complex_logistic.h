/* The logistic function and its slope for a complex number. Both go through exp(z) on the left
 * half-plane, where it cannot overflow. */
#ifndef KERNELS_EXPONENTIAL_COMPLEX_LOGISTIC_H
#define KERNELS_EXPONENTIAL_COMPLEX_LOGISTIC_H

#include "kernels/loops/map_complex_pairs.h"

/* The real part, 1 + exp(a) cos(b), cancels near the poles. There it is taken as
 * expm1(a) cos(b) + 2 cos(b / 2)^2. */
static inline double complex one_plus_exp(double complex z, double complex exp_z) {
    if (creal(exp_z) > -0.5) return 1 + exp_z;
    double half_cosine = cos(cimag(z) / 2);
    return complex_number(expm1(creal(z)) * cos(cimag(z)) + 2 * half_cosine * half_cosine,
                          cimag(exp_z));
}

static inline double complex complex_logistic(double complex z) {
    double complex left = creal(z) > 0 ? -z : z, e = cexp(left);
    return (creal(z) > 0 ? 1 : e) / one_plus_exp(left, e);
}

static inline double complex complex_logistic_slope(double complex z) {
    double complex left = creal(z) > 0 ? -z : z, e = cexp(left);
    double complex sum = one_plus_exp(left, e);
    return e / (sum * sum);
}

#endif
