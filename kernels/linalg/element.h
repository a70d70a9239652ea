/* Arithmetic that reads the same for real and complex elements. The parts of complex ones stay
 * interleaved, so a row is PARTS lanes to each element. */
#ifndef KERNELS_LINALG_ELEMENT_H
#define KERNELS_LINALG_ELEMENT_H

#include "kernels/linalg/slots.h"
#include "kernels/simd/vector.h"

enum { PARTS = SERVED & DTYPES_COMPLEX ? 2 : 1, VECTOR_ELEMENTS = LANES / PARTS };

/* For real dtypes `im` is 0, and takes no part. */
typedef struct {
    lane re, im;
} element;

INLINE element element_from(const lane *at) { return (element){at[0], PARTS == 2 ? at[1] : 0}; }

INLINE void put_element(lane *at, element x) {
    at[0] = x.re;
    if (PARTS == 2) at[1] = x.im;
}

INLINE element rounded(linalg_scalar x) { return (element){(lane) __real__ x, (lane) __imag__ x}; }

INLINE linalg_scalar scalar_of(double re, double im) {
    linalg_scalar x = re;
    __imag__ x = im;
    return x;
}

INLINE element negated(element x) { return (element){-x.re, -x.im}; }
INLINE element conjugated(element x) { return (element){x.re, -x.im}; }
INLINE element difference(element x, element y) { return (element){x.re - y.re, x.im - y.im}; }

INLINE element product(element x, element y) {
    if (PARTS == 1) return (element){x.re * y.re, 0};
    return (element){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

INLINE lane *address_in(const matrix *a, size_t row, size_t column) {
    return (lane *)a->data +
           ((ptrdiff_t)row * a->row_stride + (ptrdiff_t)column * a->column_stride) * PARTS;
}

INLINE vec times_i(vec x) {
    return (vec)((uvec)swap_lanes(x, 1) ^ ((uvec)((lane_indices() & 1) == 0) & SIGN_BIT));
}

/* sum + s x, and sum - s x. */
INLINE vec plus_multiple(vec sum, element s, vec x) {
    sum = vfma(splat(s.re), x, sum);
    return PARTS == 2 ? vfma(splat(s.im), times_i(x), sum) : sum;
}

INLINE vec minus_multiple(vec sum, element s, vec x) {
    sum = vfma(-splat(s.re), x, sum);
    return PARTS == 2 ? vfma(-splat(s.im), times_i(x), sum) : sum;
}

INLINE vec multiple(element s, vec x) {
    return PARTS == 2 ? s.re * x + s.im * times_i(x) : s.re * x;
}

/* The power of two that brings a magnitude near 1, from its exponent's bits. */
INLINE vec normalizing_factor(vec magnitude) {
    const vec normal =
        lesser(greater(magnitude, splat(LANE_SMALLEST_NORMAL)), splat(1 / LANE_SMALLEST_NORMAL));
    return (vec)((2 * EXPONENT_BIAS - ((uvec)normal >> FRACTION_BITS)) << FRACTION_BITS);
}

/* x / d is x times `factor`, over `real`. For a complex d the factor is conj(d), scaled so that
 * |d|^2 is never formed. A true division makes d / d exactly 1, so that equal rows cancel. */
typedef struct {
    element factor;
    lane real;
} divisor;

INLINE divisor divisor_of(element d) {
    if (PARTS == 1) return (divisor){{1, 0}, d.re};
    const lane scale = normalizing_factor(greater(vabs(splat(d.re)), vabs(splat(d.im))))[0] / 4;
    const element factor = {d.re * scale, -d.im * scale};
    return (divisor){factor, product(d, factor).re};
}

INLINE vec quotient(vec x, divisor d) { return (PARTS == 2 ? multiple(d.factor, x) : x) / d.real; }

/* The lanes of a running x^H y. */
typedef struct {
    vec re, im;
} dot_sum;

INLINE dot_sum plus_dot(dot_sum sum, vec x, vec y) {
    return (dot_sum){vfma(x, y, sum.re), PARTS == 2 ? vfma(-x, times_i(y), sum.im) : sum.im};
}

INLINE element total_of(dot_sum sum) {
    return (element){sum_lanes(sum.re), PARTS == 2 ? sum_lanes(sum.im) : 0};
}

INLINE vec greater_lanes(vec a, vec b) { return greater(a, b); }

#endif
