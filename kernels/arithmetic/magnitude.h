/* |z| that neither overflows nor underflows where the result fits. */
#ifndef KERNELS_ARITHMETIC_MAGNITUDE_H
#define KERNELS_ARITHMETIC_MAGNITUDE_H

#include "kernels/arithmetic/complex_quotient.h"

typedef long double complex wide_complex;

/* Replaces the lanes in `rare` by a function in long double, whose range needs no scaling. */
static __attribute__((noinline)) cvec redo_rare_lanes(cvec z, cvec result, mask rare,
                                                      wide_complex (*function)(wide_complex)) {
    for (int i = 0; i < LANES; i++) {
        if (!rare[i]) continue;
        wide_complex w = function(complex_number(z.re[i], z.im[i]));
        result.re[i] = (lane)creall(w);
        result.im[i] = (lane)cimagl(w);
    }
    return result;
}

INLINE cvec unless_rare(cvec z, cvec result, mask rare, wide_complex (*function)(wide_complex)) {
    return RARELY(any(rare)) ? redo_rare_lanes(z, result, rare, function) : result;
}

INLINE mask is_extreme(cvec z) { return ~is_moderate(z) & is_not_zero(z); }

INLINE vec moderate_magnitude(cvec z) { return vsqrt(vfma(z.re, z.re, z.im * z.im)); }

static wide_complex wide_magnitude(wide_complex z) { return cabsl(z); }

INLINE vec magnitude_of(cvec z) {
    return unless_rare(z, (cvec){moderate_magnitude(z), z.im}, is_extreme(z), wide_magnitude).re;
}

#endif
