/* Windows, as functions of the distance d from their middle, which is 1 at their ends. */
#include <math.h>

#include "runtime/core/dispatch.h"

enum { LARGEST_BETA = 700 }; /* I0 overflows at 714 */

typedef double profile_fn(double d, double parameter);

static double hann(double d, double unused) { return (void)unused, 0.5 + 0.5 * cos(M_PI * d); }
static double hamming(double d, double unused) { return (void)unused, 0.54 + 0.46 * cos(M_PI * d); }
static double bartlett(double d, double unused) { return (void)unused, 1 - d; }

/* 0.42 + 0.5 cos(pi d) + 0.08 cos(2 pi d), in factors that are exactly 0 at the ends. */
static double blackman(double d, double unused) {
    return hann(d, unused) * (1 - 0.32 * (1 - cos(M_PI * d)));
}

/* The modified Bessel function I0(x), as the sum of ((x / 2)^k / k!)^2. */
static double bessel_i0(double x) {
    double sum = 1, term = 1;
    for (int k = 1; term > sum * 0x1p-54; k++) {
        term *= x * x / (4.0 * k * k);
        sum += term;
    }
    return sum;
}

static double kaiser(double d, double beta) { return bessel_i0(beta * sqrt((1 - d) * (1 + d))); }

static tn_tensor *make_window(const char *name, profile_fn *profile, double parameter,
                              tn_dtype dtype, int64_t length, unsigned flags) {
    if (check_dtype(name, "the dtype", dtype, DTYPES_FLOAT) ||
        check_flags(name, flags, TN_PERIODIC))
        return NULL;
    composite c;
    composite_begin(&c, name);
    tn_tensor *wide = tn_empty(TN_F64, TN_SHAPE(length));
    if (!wide) return composite_end(&c, NULL);
    double *values = wide->data;
    const int64_t period = length - !(flags & TN_PERIODIC);
    const double peak = profile(0, parameter);
    for (int64_t i = 0; i < length; i++) {
        const double d = length == 1 ? 0 : (double)(period - 2 * i) / (double)period;
        values[i] = d < 0 ? values[period - i] : profile(d, parameter) / peak;
    }
    return composite_end(&c, tn_cast(wide, dtype));
}

tn_tensor *tn_window(tn_dtype dtype, int64_t length, tn_window_kind kind, unsigned flags) {
    static profile_fn *const profiles[] = {hann, hamming, blackman, bartlett};
    if ((unsigned)kind > TN_WINDOW_BARTLETT)
        return REFUSE("window", TN_ERROR_ARGUMENT, "%d is no kind of window", (int)kind);
    return make_window("window", profiles[kind], 0, dtype, length, flags);
}

tn_tensor *tn_kaiser_window(tn_dtype dtype, int64_t length, double beta, unsigned flags) {
    STANDARD_FLOAT_MODE;
    if (!(beta >= 0 && beta <= LARGEST_BETA))
        return REFUSE("kaiser_window", TN_ERROR_RANGE, "beta is %g, and not in [0, %d]", beta,
                      LARGEST_BETA);
    return make_window("kaiser_window", kaiser, beta, dtype, length, flags);
}
