#include "kernels/exponential/log.h"
#include "kernels/exponential/slots.h"
#include "kernels/loops/map_planes.h"
#include "kernels/trigonometric/slots.h"

static void exp_planes(planes *out, const planes *in, size_t count) {
    _Alignas(VECTOR_BYTES) lane size[PLANE];
    run_on_plane(exponential_slots[LANE_DTYPE].exp, size, in->re, count);
    run_on_plane(trigonometric_slots[LANE_DTYPE].cos, out->re, in->im, count);
    run_on_plane(trigonometric_slots[LANE_DTYPE].sin, out->im, in->im, count);
    for (size_t i = 0; i < count; i += LANES) {
        store(out->re + i, load(out->re + i) * load(size + i));
        store(out->im + i, load(out->im + i) * load(size + i));
    }
}

/* log |z|. Near 1, |z|^2 - 1 is formed in factors, and is NaN where even those cancel. */
INLINE vec log_of_modulus(vec re, vec im) {
    const vec large = greater(vabs(re), vabs(im)), small = lesser(vabs(re), vabs(im));
    const vec square = vfma(re, re, im * im),
              excess = vfma(small, small, (large - 1) * (large + 1));
    const vec lost = zero_unless((mask)(vabs(excess) < (lane)0.5), excess - (square - 1));
    const mask rare =
        log_is_out_of_range(square * (lane)0x1p-30) | (mask)(vabs(excess) < small * small / 8);
    return choose(rare, splat(NAN), log_of_rounded(square, lost) / 2);
}

static void log_planes(planes *out, const planes *in, size_t count) {
    trigonometric_slots[LANE_DTYPE].atan2(
        &(map_run){.out = out->im, .in = {in->im, in->re}, .count = count});
    for (size_t i = 0; i < count; i += LANES)
        store(out->re + i, log_of_modulus(load(in->re + i), load(in->im + i)));
}

/* The real part, exp(a) cos(b) - 1, is expm1(a) cos(b) - 2 sin(b / 2)^2. */
static double complex complex_expm1(double complex z) {
    double a = creal(z), b = cimag(z);
    if (!(fabs(a) < 1)) return cexp(z) - 1;
    double half_sine = sin(b / 2);
    return complex_number(expm1(a) * cos(b) - 2 * half_sine * half_sine, exp(a) * sin(b));
}

/* |1 + z|^2 = 1 + a (2 + a) + b^2 */
static double complex complex_log1p(double complex z) {
    double a = creal(z), b = cimag(z);
    if (!(fabs(a) < 0.5 && fabs(b) < 1)) return clog(complex_number(1 + a, b));
    return complex_number((double)(log1pl(a * (2.0L + a) + (long double)b * b) / 2),
                          atan2(b, 1 + a));
}

static const char *run_exp(const map_run *run) { return map_planes(run, exp_planes, cexp); }
static const char *run_expm1(const map_run *run) { return map_each_complex(run, complex_expm1); }
static const char *run_log(const map_run *run) { return map_planes(run, log_planes, clog); }
static const char *run_log1p(const map_run *run) { return map_each_complex(run, complex_log1p); }

PROVIDE_KERNELS(dtype) {
    exponential_slots[dtype].exp = run_exp;
    exponential_slots[dtype].expm1 = run_expm1;
    exponential_slots[dtype].log = run_log;
    exponential_slots[dtype].log1p = run_log1p;
}
