/* The incomplete beta function I(a, b, x) and its density, for moderate parameters, where
 * x^a (1 - x)^b / B(a, b) can be taken from logarithms. Other lanes go to beta.c.
 * Worst relative error measured: 3e-13 in f64. */
#include "kernels/special/gamma.h"
#include "kernels/special/scalar.h"
#include "kernels/special/slots.h"
#include "kernels/special/tiles.h"

enum { MOST_STEPS = 100 };

/* The logarithms' rounding errors grow with the parameters. */
#define LARGEST_FOR_F32 256.0
#define LARGEST_FOR_F64 24.0
#define SMALLEST_PARAMETER 0x1p-10

/* x^a (1 - x)^b / B(a, b), or NaN where this method does not serve. */
static void find_factors(const tile *in, lane *out) {
    const lane largest = in->dtype == TN_F32 ? LARGEST_FOR_F32 : LARGEST_FOR_F64;
    for (size_t i = 0; i < in->count; i += LANES) {
        const vec a = load(in->a + i), b = load(in->b + i), x = load(in->x + i);
        const vec log_beta =
            log_gamma_in_range(a) + (log_gamma_in_range(b) - log_gamma_in_range(a + b));
        const vec exponent = vfma(a, log_in_range(x), vfma(b, log1p_in_range(-x), -log_beta));
        const mask serves = (mask)(lesser(a, b) >= SMALLEST_PARAMETER) &
                            (mask)(greater(b, a) <= largest) & ~log_is_out_of_range(x) &
                            (mask)(x < 1) & ~exceeds(exponent, 600);
        store(out + i, choose(serves, exp_in_range(exponent), splat(NAN)));
    }
}

/* 1 / (1 + d1 / (1 + d2 / ...)) of DLMF 8.17.22, two terms to a step. Each lane stops by itself. */
INLINE vec continued_fraction(vec a, vec b, vec x, mask active, lane tolerance) {
    const vec first = (a + 1) / (a + 1 - (a + b) * x);
    vec value = first, earlier_above = first, earlier_below = first;
    for (int m = 1; m < MOST_STEPS && any(active); m++) {
        const vec middle = a + 2 * m, scale = x / (middle * (middle * middle - 1));
        const vec even = m * (b - m) * (middle + 1) * scale;
        const vec odd = -(a + m) * (a + b + m) * (middle - 1) * scale;
        const vec above = vfma(even, earlier_above, value),
                  below = vfma(even, earlier_below, splat(1));
        const vec unit = 1 / (below + odd), next = vfma(odd, value, above) * unit;
        const mask moves = (mask)(vabs(next - value) > tolerance * vabs(next));
        value = choose(active, next, value);
        earlier_above = above * unit;
        earlier_below = below * unit;
        active &= moves;
    }
    return choose(active, splat(NAN), value);
}

static void mend(const tile *in, lane *out, double (*function)(double, double, double)) {
    for (size_t i = 0; i < in->count; i++)
        if (RARELY(isnan(out[i]))) out[i] = function(in->a[i], in->b[i], in->x[i]);
}

/* The fraction converges below about the mean, and I(a, b, x) = 1 - I(b, a, 1 - x) leads there. */
static void integral_tile(const tile *in, lane *out) {
    find_factors(in, out);
    for (size_t i = 0; i < in->count; i += LANES) {
        const vec a = load(in->a + i), b = load(in->b + i), x = load(in->x + i),
                  factor = load(out + i);
        const mask mirrored = (mask)(x * (a + b + 2) > a + 1);
        const vec near = choose(mirrored, b, a);
        const vec tail =
            factor / near *
            continued_fraction(near, choose(mirrored, a, b), choose(mirrored, 1 - x, x),
                               ~is_nan(factor), 8 * in->tolerance);
        const vec complement = choose((mask)(tail < 0.75), 1 - tail, splat(NAN));
        store(out + i, choose(mirrored, complement, lesser(splat(1), tail)));
    }
    mend(in, out, scalar_incomplete_beta);
}

static void density_tile(const tile *in, lane *out) {
    find_factors(in, out);
    for (size_t i = 0; i < in->count; i += LANES) {
        const vec x = load(in->x + i);
        store(out + i, load(out + i) / (x * (1 - x)));
    }
    mend(in, out, scalar_beta_density);
}

static const char *integral_f32(const map_run *run) {
    return map_tiles(run, 3, TN_F32, integral_tile);
}
static const char *integral_f64(const map_run *run) {
    return map_tiles(run, 3, TN_F64, integral_tile);
}
static const char *density_f32(const map_run *run) {
    return map_tiles(run, 3, TN_F32, density_tile);
}
static const char *density_f64(const map_run *run) {
    return map_tiles(run, 3, TN_F64, density_tile);
}

PROVIDE_KERNELS(dtype) {
    special_slots[dtype].incomplete_beta = integral_f64;
    special_slots[dtype].beta_density = density_f64;
    special_slots[TN_F32].incomplete_beta = integral_f32;
    special_slots[TN_F32].beta_density = density_f32;
}
