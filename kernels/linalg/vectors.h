/* Dot products, multiples and Householder reflectors of contiguous vectors. */
#ifndef KERNELS_LINALG_VECTORS_H
#define KERNELS_LINALG_VECTORS_H

#include "kernels/linalg/element.h"

/* A long sum adds up blocks of this many lanes in double, so its error does not grow with it. */
enum { DOT_BLOCK = 256 * LANES, DOT_CHAINS = 4 / PARTS };

INLINE element dot_of_block(const lane *x, const lane *y, size_t lanes) {
    dot_sum sums[DOT_CHAINS] = {0};
    size_t i = 0;
    for (; i + DOT_CHAINS * LANES <= lanes; i += DOT_CHAINS * LANES) {
        UNROLLED for (int j = 0; j < DOT_CHAINS; j++) sums[j] =
            plus_dot(sums[j], load(x + i + j * LANES), load(y + i + j * LANES));
    }
    UNROLLED for (int j = 1; j < DOT_CHAINS; j++) sums[0] =
        (dot_sum){sums[0].re + sums[j].re, sums[0].im + sums[j].im};
    for (; i < lanes; i += LANES) {
        const size_t count = smaller(LANES, lanes - i);
        sums[0] = plus_dot(sums[0], load_first(x + i, count, 0), load_first(y + i, count, 0));
    }
    return total_of(sums[0]);
}

static linalg_scalar dot(const void *x, const void *y, size_t n) {
    double re = 0;
    double im = 0;
    for (size_t i = 0; i < n * PARTS; i += DOT_BLOCK) {
        const element sum = dot_of_block((const lane *)x + i, (const lane *)y + i,
                                         smaller(DOT_BLOCK, n * PARTS - i));
        re += sum.re;
        im += sum.im;
    }
    return scalar_of(re, im);
}

static void add_multiple(void *sum, linalg_scalar factor, const void *term, size_t n) {
    lane *y = sum;
    const lane *x = term;
    const element s = rounded(factor);
    const size_t rest = n * PARTS % LANES;
    const size_t whole = n * PARTS - rest;
    GCC_UNROLLS(2)
    for (size_t i = 0; i < whole; i += LANES)
        store(y + i, plus_multiple(load(y + i), s, load(x + i)));
    if (rest)
        update_first(
            y + whole,
            plus_multiple(load_first(y + whole, rest, 0), s, load_first(x + whole, rest, 0)), rest);
}

static void scale(void *vector, linalg_scalar factor, size_t n) {
    lane *x = vector;
    const element s = rounded(factor);
    const size_t rest = n * PARTS % LANES;
    const size_t whole = n * PARTS - rest;
    for (size_t i = 0; i < whole; i += LANES) store(x + i, multiple(s, load(x + i)));
    if (rest) update_first(x + whole, multiple(s, load_first(x + whole, rest, 0)), rest);
}

static void swap_rows(void *one, void *other, size_t n) {
    lane *x = one;
    lane *y = other;
    for (size_t i = 0; i < n * PARTS; i += LANES) {
        const size_t count = smaller(LANES, n * PARTS - i);
        const vec moved = load_first(x + i, count, 0);
        update_first(x + i, load_first(y + i, count, 0), count);
        update_first(y + i, moved, count);
    }
}

static double largest_part(const matrix *a, size_t rows, size_t columns) {
    vec largest = {0};
    mask has_nan = {0};
    for (size_t row = 0; row < rows; row++) {
        const lane *x = address_in(a, row, 0);
        for (size_t i = 0; i < columns * PARTS; i += LANES) {
            const vec part = load_first(x + i, smaller(LANES, columns * PARTS - i), 0);
            largest = greater(vabs(part), largest);
            has_nan |= is_nan(part);
        }
    }
    return any(has_nan) ? NAN : fold_lanes(largest, greater_lanes);
}

/* In steps whose factors are normal numbers. */
static void scale_by_power_of_two(const matrix *a, size_t rows, size_t columns, int exponent) {
    enum { LONGEST = EXPONENT_BIAS - 1 };
    while (exponent) {
        const int step = exponent > LONGEST ? LONGEST : exponent < -LONGEST ? -LONGEST : exponent;
        const lane factor = (lane)ldexp(1, step);
        for (size_t row = 0; row < rows; row++) {
            lane *x = address_in(a, row, 0);
            for (size_t i = 0; i < columns * PARTS; i += LANES) {
                const size_t count = smaller(LANES, columns * PARTS - i);
                update_first(x + i, load_first(x + i, count, 0) * factor, count);
            }
        }
        exponent -= step;
    }
}

/* beta has the sign opposite to x[0]'s real part, so that x[0] - beta does not cancel. */
static householder_reflector make_reflector(void *vector, size_t n) {
    const double safe = BY_PRECISION(0x1p80, 0x1p900); /* for squares, and 1 over it */
    lane *x = vector;
    element first = element_from(x);
    double rest = __real__ dot(x + PARTS, x + PARTS, n - 1);
    double squares = rest + (double)first.re * first.re + (double)first.im * first.im;
    int exponent = 0;
    if (RARELY(!(squares < safe && squares > 1 / safe))) {
        const matrix row = {x, 0, 1};
        const double largest = largest_part(&row, 1, n);
        exponent = largest > 0 && isfinite(largest) ? ilogb(largest) : 0;
        scale_by_power_of_two(&row, 1, n, -exponent);
        first = element_from(x);
        rest = __real__ dot(x + PARTS, x + PARTS, n - 1);
        squares = rest + (double)first.re * first.re + (double)first.im * first.im;
    }
    householder_reflector h = {0, first.re};
    if (rest != 0 || first.im != 0) {
        h.beta = -copysign(sqrt(squares), first.re);
        const double re = first.re - h.beta;
        const double square = re * re + (double)first.im * first.im;
        h.tau = scalar_of(-re / h.beta, first.im / h.beta);
        scale(x + PARTS, PARTS == 2 ? scalar_of(re / square, -first.im / square) : 1 / re, n - 1);
    }
    put_element(x, (element){1, 0});
    if (RARELY(exponent != 0)) h.beta = ldexp(h.beta, exponent);
    return h;
}

#endif
