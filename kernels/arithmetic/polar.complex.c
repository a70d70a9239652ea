/* The complex functions that start from |z|. */
#include "kernels/arithmetic/magnitude.h"
#include "kernels/arithmetic/slots.h"

INLINE vec absolute(complex_operands in) { return magnitude_of(in.x); }

/* Beside an infinite part, a finite one counts as 0. */
static wide_complex wide_sign(wide_complex z) {
    const double re = (double)creall(z);
    const double im = (double)cimagl(z);
    if (isnan(re) || isnan(im)) return complex_number(NAN, NAN);
    if (isinf(re) || isinf(im))
        z = complex_number(copysign(isinf(re) != 0, re), copysign(isinf(im) != 0, im));
    return z / cabsl(z);
}

INLINE cvec sign(complex_operands in) {
    const cvec z = in.x;
    vec size = choose(is_not_zero(z), moderate_magnitude(z), splat(1));
    return unless_rare(z, (cvec){z.re / size, z.im / size}, is_extreme(z), wide_sign);
}

/* The root's larger part is sqrt((|z| + |re|) / 2), which cancels nothing, and twice the product of
 * its parts is im. */
INLINE cvec moderate_root(cvec z, vec size) {
    vec large = vsqrt((size + vabs(z.re)) * (lane)0.5);
    vec small = zero_unless((mask)(large != 0), vabs(z.im) / (large + large));
    mask left = (mask)(z.re < 0);
    return (cvec){choose(left, small, large), flip_sign(choose(left, large, small), z.im)};
}

INLINE cvec root(complex_operands in) {
    return unless_rare(in.x, moderate_root(in.x, moderate_magnitude(in.x)), is_extreme(in.x),
                       csqrtl);
}

static wide_complex wide_reciprocal_root(wide_complex z) { return 1 / csqrtl(z); }

/* 1 / w = conj(w) / |w|^2, and |w|^2 is |z|. */
INLINE cvec reciprocal_root(complex_operands in) {
    vec size = moderate_magnitude(in.x);
    cvec w = moderate_root(in.x, size);
    return unless_rare(in.x, (cvec){w.re / size, -w.im / size}, ~is_moderate(in.x),
                       wide_reciprocal_root);
}

static const char *run_abs(const map_run *run) { return map_complex_to_real(run, 1, absolute); }
static const char *run_sign(const map_run *run) { return map_complex(run, 1, sign); }
static const char *run_sqrt(const map_run *run) { return map_complex(run, 1, root); }
static const char *run_rsqrt(const map_run *run) { return map_complex(run, 1, reciprocal_root); }

PROVIDE_KERNELS(dtype) {
    arithmetic_slots[dtype].abs = run_abs;
    arithmetic_slots[dtype].sign = run_sign;
    arithmetic_slots[dtype].sqrt = run_sqrt;
    arithmetic_slots[dtype].rsqrt = run_rsqrt;
}
