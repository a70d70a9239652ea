/* The loop of scalar functions of two complex numbers. */
#ifndef KERNELS_LOOPS_MAP_COMPLEX_PAIRS_H
#define KERNELS_LOOPS_MAP_COMPLEX_PAIRS_H

#include "kernels/loops/map_complex.h"

INLINE double complex complex_input_at(const map_run *run, int input, size_t index) {
    const lane *from = (const lane *)run->in[input] + (run->scalars >> input & 1 ? 0 : 2 * index);
    return complex_number(from[0], from[1]);
}

/* Applies a scalar function in f64 to each pair. */
INLINE const char *map_each_complex_pair(const map_run *run,
                                         double complex (*function)(double complex,
                                                                    double complex)) {
    lane *out = run->out;
    for (size_t i = 0; i < run->count; i++) {
        double complex z = function(complex_input_at(run, 0, i), complex_input_at(run, 1, i));
        out[2 * i] = (lane)creal(z);
        out[2 * i + 1] = (lane)cimag(z);
    }
    return NULL;
}

#endif
