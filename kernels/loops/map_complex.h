/* The loops of elementwise kernels on complex numbers, whose parts are lanes. */
#ifndef KERNELS_LOOPS_MAP_COMPLEX_H
#define KERNELS_LOOPS_MAP_COMPLEX_H

#include <complex.h>

#include "kernels/loops/map.h"

/* LANES complex numbers. */
typedef struct {
    vec re, im;
} cvec;

typedef struct {
    cvec x, y;
} complex_operands;

INLINE cvec load_complex(const lane *from, size_t count) {
    vec low = load_first(from, smaller(2 * count, LANES), 1);
    vec high = 2 * count > LANES ? load_first(from + LANES, 2 * count - LANES, 1) : splat(1);
    return (cvec){SHUFFLE(low, high, EVEN_LANES), SHUFFLE(low, high, ODD_LANES)};
}

INLINE void store_complex(lane *to, cvec z, size_t count) {
    store_first(to, SHUFFLE(z.re, z.im, FIRST_PAIRS), smaller(2 * count, LANES));
    if (2 * count > LANES)
        store_first(to + LANES, SHUFFLE(z.re, z.im, LAST_PAIRS), 2 * count - LANES);
}

INLINE cvec conjugate_of(cvec z) { return (cvec){z.re, -z.im}; }

INLINE mask is_not_zero(cvec z) { return (mask)(z.re != 0) | (mask)(z.im != 0); }

/* `product`, or 0 where the gradient that it came from is 0. */
INLINE cvec guarded_by(cvec gradient, cvec product) {
    mask live = is_not_zero(gradient);
    return (cvec){zero_unless(live, product.re), zero_unless(live, product.im)};
}

INLINE cvec complex_product(cvec x, cvec y) {
    return (cvec){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

INLINE cvec load_complex_input(const map_run *run, int input, size_t at, size_t count) {
    const lane *from = run->in[input];
    if (run->scalars >> input & 1) return (cvec){splat(from[0]), splat(from[1])};
    return load_complex(from + 2 * at, count);
}

/* Applies whichever of the three functions is given to `count` numbers at `at`. */
INLINE void complex_step(const map_run *run, int arity, size_t at, size_t count,
                         cvec (*to_complex)(complex_operands), vec (*to_real)(complex_operands),
                         mask (*to_bool)(complex_operands)) {
    cvec x = load_complex_input(run, 0, at, count);
    complex_operands in = {x, arity > 1 ? load_complex_input(run, 1, at, count) : x};
    if (to_complex) store_complex((lane *)run->out + 2 * at, to_complex(in), count);
    if (to_real) store_first((lane *)run->out + at, to_real(in), count);
    if (to_bool) store_first_bools((u8 *)run->out + at, to_bool(in), count);
}

INLINE const char *complex_loop(const map_run *run, int arity, cvec (*to_complex)(complex_operands),
                                vec (*to_real)(complex_operands),
                                mask (*to_bool)(complex_operands)) {
    const map_run local = *run; /* no store can change a copy */
    size_t i = 0;
    for (; i + LANES <= local.count; i += LANES)
        complex_step(&local, arity, i, LANES, to_complex, to_real, to_bool);
    if (i < local.count)
        complex_step(&local, arity, i, local.count - i, to_complex, to_real, to_bool);
    return NULL;
}

INLINE const char *map_complex(const map_run *run, int arity, cvec (*function)(complex_operands)) {
    return complex_loop(run, arity, function, NULL, NULL);
}

INLINE const char *map_complex_to_real(const map_run *run, int arity,
                                       vec (*function)(complex_operands)) {
    return complex_loop(run, arity, NULL, function, NULL);
}

INLINE const char *map_complex_test(const map_run *run, int arity, mask (*test)(complex_operands)) {
    return complex_loop(run, arity, NULL, NULL, test);
}

/* re + im i, with infinities and signed zeros kept. */
INLINE double complex complex_number(double re, double im) {
    return (union {
               double parts[2];
               double complex whole;
           }){{re, im}}
        .whole;
}

/* Applies a scalar function in f64, such as libm's, to each number. */
INLINE const char *map_each_complex(const map_run *run,
                                    double complex (*function)(double complex)) {
    const lane *in = run->in[0];
    lane *out = run->out;
    for (size_t i = 0; i < 2 * run->count; i += 2) {
        double complex z = function(complex_number(in[i], in[i + 1]));
        out[i] = (lane)creal(z);
        out[i + 1] = (lane)cimag(z);
    }
    return NULL;
}

#endif
