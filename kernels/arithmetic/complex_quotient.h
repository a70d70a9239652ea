/* Complex division that neither overflows nor underflows where the result fits. */
#ifndef KERNELS_ARITHMETIC_COMPLEX_QUOTIENT_H
#define KERNELS_ARITHMETIC_COMPLEX_QUOTIENT_H

#include "kernels/loops/map_complex.h"

/* Whether squares and products of such numbers are far from both ends of the range. */
INLINE mask is_moderate(cvec z) {
    vec size = vabs(z.re) + vabs(z.im);
    return (mask)(size >= BY_PRECISION(0x1p-45F, 0x1p-450)) &
           (mask)(size <= BY_PRECISION(0x1p45F, 0x1p450));
}

/* The lanes in `rare`, through long double, whose range needs no scaling. C's division also gives
 * infinities and zeros their limits. */
static __attribute__((noinline, unused)) cvec divide_rare_lanes(cvec x, cvec y, cvec quotient,
                                                                mask rare) {
    for (int i = 0; i < LANES; i++) {
        if (!rare[i]) continue;
        long double complex z = (long double complex)complex_number(x.re[i], x.im[i]) /
                                complex_number(y.re[i], y.im[i]);
        quotient.re[i] = (lane)creall(z);
        quotient.im[i] = (lane)cimagl(z);
    }
    return quotient;
}

INLINE cvec complex_quotient(cvec x, cvec y) {
    cvec numerator = complex_product(x, conjugate_of(y));
    vec denominator = y.re * y.re + y.im * y.im;
    cvec quotient = {numerator.re / denominator, numerator.im / denominator};
    mask rare = ~((is_moderate(x) | ~is_not_zero(x)) & is_moderate(y));
    return RARELY(any(rare)) ? divide_rare_lanes(x, y, quotient, rare) : quotient;
}

#endif
