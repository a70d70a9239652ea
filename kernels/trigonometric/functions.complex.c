#include "kernels/hyperbolic/complex_products.h"
#include "kernels/loops/map_complex_pairs.h"

/* The principal root of x^2 + y^2, in long double for its range. The real part is factored so that
 * it does not cancel near x = +-i y. For a real y, the side of the cut is that of x^2. */
static double complex root_of_squares(double complex x, double complex y) {
    long double a = creal(x), b = cimag(x), c = creal(y), d = cimag(y);
    union {
        long double parts[2];
        long double complex whole;
    } sum = {{(a - d) * (a + d) + (c - b) * (c + b), 2 * (d == 0 ? a * b : a * b + c * d)}};
    return (double complex)csqrtl(sum.whole);
}

INLINE cvec exchanged(cvec z) { return (cvec){z.im, z.re}; }
INLINE cvec sin_of(factors f) { return exchanged(sinh_of(f)); }
INLINE cvec cos_of(factors f) { return conjugate_of(cosh_of(f)); }
INLINE cvec tan_of(factors f) { return exchanged(tanh_of(f)); }

static void sin_planes(planes *out, const planes *in, size_t count) {
    combine_factors(out, in->im, in->re, count, sin_of);
}
static void cos_planes(planes *out, const planes *in, size_t count) {
    combine_factors(out, in->im, in->re, count, cos_of);
}
static void tan_planes(planes *out, const planes *in, size_t count) {
    combine_factors(out, in->im, in->re, count, tan_of);
}

static const char *run_sin(const map_run *run) { return map_planes(run, sin_planes, csin); }
static const char *run_cos(const map_run *run) { return map_planes(run, cos_planes, ccos); }
static const char *run_tan(const map_run *run) { return map_planes(run, tan_planes, ctan); }
static const char *run_asin(const map_run *run) { return map_each_complex(run, casin); }
static const char *run_acos(const map_run *run) { return map_each_complex(run, cacos); }
static const char *run_atan(const map_run *run) { return map_each_complex(run, catan); }
static const char *run_hypot(const map_run *run) {
    return map_each_complex_pair(run, root_of_squares);
}

PROVIDE_KERNELS(dtype) {
    trigonometric_slots[dtype].sin = run_sin;
    trigonometric_slots[dtype].cos = run_cos;
    trigonometric_slots[dtype].tan = run_tan;
    trigonometric_slots[dtype].asin = run_asin;
    trigonometric_slots[dtype].acos = run_acos;
    trigonometric_slots[dtype].atan = run_atan;
    trigonometric_slots[dtype].hypot = run_hypot;
}
