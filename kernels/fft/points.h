/* Complex arithmetic on a vector of real parts and a vector of imaginary parts. */
#ifndef KERNELS_FFT_POINTS_H
#define KERNELS_FFT_POINTS_H

#include "kernels/fft/slots.h"
#include "kernels/simd/transpose.h"

typedef struct {
    vec re, im;
} point;

INLINE point sum(point a, point b) { return (point){a.re + b.re, a.im + b.im}; }
INLINE point difference(point a, point b) { return (point){a.re - b.re, a.im - b.im}; }
INLINE point plus_i_times(point a, point b) { return (point){a.re - b.im, a.im + b.re}; }
INLINE point minus_i_times(point a, point b) { return (point){a.re + b.im, a.im - b.re}; }
INLINE point scaled(point a, vec factor) { return (point){a.re * factor, a.im * factor}; }

INLINE point plus_scaled(point a, point b, vec factor) {
    return (point){vfma(b.re, factor, a.re), vfma(b.im, factor, a.im)};
}

INLINE point product(point a, point b) {
    return (point){vfma(a.re, b.re, -(a.im * b.im)), vfma(a.re, b.im, a.im * b.re)};
}

INLINE point splat_entry(const lane *table, size_t index) {
    return (point){splat(table[2 * index]), splat(table[2 * index + 1])};
}

/* Frequencies k and h - k. */
typedef struct {
    point front, back;
} twins;

/* Let Z be the transform of 2h reals taken as h complex numbers. With A = Z[k] and B = conj Z[h -
 * k], the even samples have the transform (A + B) / 2, and the odd ones (A - B) / 2i. X[k] and conj
 * X[h - k] are the first plus and minus w^k times the second. This gives twice X, for the root -i
 * w^k; and with its conjugate, twice Z from X. */
INLINE twins untangled(twins z, point root) {
    const point even = {z.front.re + z.back.re, z.front.im - z.back.im};
    const point odd = product((point){z.front.re - z.back.re, z.front.im + z.back.im}, root);
    return (twins){sum(even, odd), {even.re - odd.re, odd.im - even.im}};
}

/* Unzipping within groups of 16 bytes is cheap, but leaves neighbouring numbers out of order: lane
 * i gets this one of them. The order only permutes an index's bits, so reversing commutes with it.
 */
#define HALF_GROUP (GROUP_LANES / 2)
#define NUMBER_IN_LANE(i)                                                                          \
    ((i) / GROUP_LANES * HALF_GROUP + (i) % HALF_GROUP + (i) / HALF_GROUP % 2 * (LANES / 2))
#define REAL_PARTS(i) (2 * NUMBER_IN_LANE(i))
#define IMAGINARY_PARTS(i) (2 * NUMBER_IN_LANE(i) + 1)

/* These move from 1 to LANES interleaved numbers. */
INLINE point load_numbers(const lane *from, size_t count) {
    const vec low = load_first(from, smaller(2 * count, LANES), 0);
    const vec high = 2 * count > LANES ? load_first(from + LANES, 2 * count - LANES, 0) : splat(0);
    return (point){SHUFFLE(low, high, REAL_PARTS), SHUFFLE(low, high, IMAGINARY_PARTS)};
}

INLINE void store_numbers(lane *to, point z, size_t count) {
    store_first(to, SHUFFLE(z.re, z.im, ZIP_LOW), smaller(2 * count, LANES));
    if (2 * count > LANES)
        store_first(to + LANES, SHUFFLE(z.re, z.im, ZIP_HIGH), 2 * count - LANES);
}

#endif
