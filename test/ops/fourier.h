/* The discrete Fourier transform by its definition. */
#ifndef TEST_OPS_FOURIER_H
#define TEST_OPS_FOURIER_H

#include "test/harness/harness.h"

/* exp(sign 2 pi i j / n) for j below n. Two short tables spare most of the slow sines. */
static inline Value *roots_of_unity(int64_t n, int sign) {
    enum { RUN = 64 };
    Value *roots = host_alloc((size_t)n * sizeof *roots);
    for (int64_t j = 0; j < n; j++)
        roots[j] = j < RUN || j % RUN == 0 ? cexpl(complex_value(0, sign * 2 * M_PIl * j / n))
                                           : roots[j % RUN] * roots[j - j % RUN];
    return roots;
}

static inline Value frequency_of(const Value *line, int64_t stride, int64_t n, int64_t k,
                                 const Value *roots) {
    Real re = 0, im = 0;
    for (int64_t j = 0, angle = 0; j < n; j++, angle += k - (angle + k >= n ? n : 0)) {
        const Value x = line[j * stride], w = roots[angle];
        re += creall(x) * creall(w) - cimagl(x) * cimagl(w);
        im += creall(x) * cimagl(w) + cimagl(x) * creall(w);
    }
    return complex_value(re, im);
}

#endif
