/* igamma, igammac and their derivatives. f32 is computed in f64 too, with shorter series: a tail is
 * the exponential of a sum of large terms, whose rounding errors become its relative error. */
#include "kernels/special/igamma.h"
#include "kernels/special/short_series.h"
#include "kernels/special/slots.h"
#include "kernels/special/tiles.h"

_Static_assert(TILE_STEP % GROUP == 0, "whole groups are read");

/* Beyond this x, Q is 0 for every a below LARGE_A. */
#define VANISHING_X 2000.0

typedef enum { LOWER, UPPER, LOWER_SLOPE } quantity;

/* Zero and infinite operands have results of their own, and the rest are outside the domain. */
INLINE mask is_ordinary(vec a, vec x) {
    return (mask)(a > 0) & (mask)(x > 0) & (mask)(a <= DBL_MAX) & (mask)(x <= DBL_MAX);
}

INLINE vec nan_outside_domain(vec a, vec x, vec result) {
    mask inside = (mask)(a > 0) & (mask)(x >= 0) & (is_finite(a) | is_finite(x));
    return choose(inside, result, splat(NAN));
}

/* The wanted quantity from a tail with headroom, which is Q where `upper` and P elsewhere. */
INLINE vec from_tail(dual tail, mask upper, quantity wanted) {
    if (wanted == LOWER_SLOPE) return choose(upper, -tail.slope, tail.slope) * WITHOUT_HEADROOM;
    vec value = lesser(tail.value * WITHOUT_HEADROOM, splat(1));
    return choose(wanted == UPPER ? upper : ~upper, value, 1 - value);
}

/* The `active` lanes have a < LARGE_A. The series has only positive terms, so it serves P well
 * beyond the mean, where the fraction is still slow. */
INLINE vec for_moderate_a(vec a, vec x, dual factor, mask active, lane tolerance, quantity wanted) {
    mask upper = (mask)(x >= greater(a + 1, splat(wanted == LOWER ? 12 : 2)));
    dual ratio = {splat(0), splat(0)};
    if (any(active & ~upper)) ratio = lower_series(a, x, active & ~upper, tolerance);
    if (any(active & upper)) {
        vec bounded = lesser(x, splat(VANISHING_X));
        ratio = choose_dual(upper, upper_fraction(a, bounded, active & upper, tolerance), ratio);
    }
    vec result = from_tail(dual_product(factor, ratio), upper, wanted);
    mask cancels = active & ~upper & (mask)(a < 0.5);
    if (wanted == UPPER && any(cancels)) result = choose(cancels, upper_for_small_a(a, x), result);
    return result;
}

/* The factors get a pass of their own, in which no unpredictable branch keeps their long chains
 * from overlapping. */
INLINE void incomplete_gamma(const tile *in, lane *out, quantity wanted) {
    dual factors[TILE / LANES];
    _Pragma("GCC unroll 2") for (size_t i = 0; i < in->count; i += LANES) {
        vec a = load(in->a + i), x = lesser(load(in->x + i), splat(VANISHING_X));
        dual factor =
            dual_product(exp_with_headroom(poisson_exponent(a, x)), poisson_multiplier(a));
        factors[i / LANES] = (dual){factor.value, wanted == LOWER_SLOPE ? factor.slope : splat(0)};
    }
    for (size_t i = 0; i < in->count; i += LANES) {
        vec a = load(in->a + i), x = load(in->x + i);
        mask ordinary = is_ordinary(a, x), large = ordinary & (mask)(a >= LARGE_A);
        vec result =
            for_moderate_a(a, x, factors[i / LANES], ordinary & ~large, in->tolerance, wanted);
        mask upper = (mask)(x >= a);
        if (any(large))
            result =
                choose(large, from_tail(tail_by_quadrature(a, x, upper), upper, wanted), result);
        if (RARELY(any(~ordinary))) {
            vec limit = from_tail((dual){splat(0), splat(0)}, upper, wanted);
            result = choose(ordinary, result, nan_outside_domain(a, x, limit));
        }
        store(out + i, result);
    }
}

static void lower_tile(const tile *in, lane *out) { incomplete_gamma(in, out, LOWER); }
static void upper_tile(const tile *in, lane *out) { incomplete_gamma(in, out, UPPER); }
static void slope_tile(const tile *in, lane *out) { incomplete_gamma(in, out, LOWER_SLOPE); }

/* Replaces the results that are negative. Their operands are packed, to fill the vectors. */
static void settle(const tile *in, lane *out, tile_fn *function) {
    tile rest;
    size_t places[TILE], count = 0;
    for (size_t i = 0; i < in->count; i++) {
        rest.a[count] = in->a[i];
        rest.x[count] = in->x[i];
        places[count] = i;
        count += out[i] < 0;
    }
    rest.count = count;
    rest.tolerance = in->tolerance;
    pad(rest.a, count);
    pad(rest.x, count);
    lane results[TILE];
    function(&rest, results);
    for (size_t i = 0; i < count; i++) out[places[i]] = results[i];
}

/* For f32. Each pass has chains short enough to overlap. */
INLINE void short_series_first(const tile *in, lane *out, quantity wanted, tile_fn *otherwise) {
    const size_t count = in->count;
    size_t first = 0;
    while (first < count && !any(short_series_reaches(load(in->a + first), load(in->x + first))))
        first += LANES;
    if (first >= count) {
        otherwise(in, out);
        return;
    }
    lane sums[TILE];
    for (size_t i = 0; i < count; i += GROUP) UNROLLED for (size_t j = 0; j < GROUP; j += LANES) {
            const vec x = load(in->x + i + j);
            store(out + i + j, short_series_exponent(load(in->a + i + j), x, log_in_range(x)));
        }
    for (size_t i = 0; i < count; i += GROUP)
        UNROLLED for (size_t j = 0; j < GROUP; j += LANES)
            store(out + i + j, exp_in_range(load(out + i + j)));
    short_series_sums(in->a, in->x, sums, count);
    mask unsettled = {0};
    for (size_t i = 0; i < count; i += LANES) {
        vec a = load(in->a + i), x = load(in->x + i);
        vec factor = load(out + i), lower = factor * load(sums + i);
        mask settled = short_series_reaches(a, x);
        if (wanted == UPPER)
            settled &= (mask)(short_series_error(x, factor) < 0x1p-25 * (1 - lower));
        store(out + i, choose(settled, wanted == UPPER ? 1 - lower : lower, splat(-1)));
        unsettled |= ~settled;
    }
    if (any(unsettled)) settle(in, out, otherwise);
}

static void short_lower_tile(const tile *in, lane *out) {
    short_series_first(in, out, LOWER, lower_tile);
}

static void short_upper_tile(const tile *in, lane *out) {
    short_series_first(in, out, UPPER, upper_tile);
}

/* x^(a - 1) exp(-x) / Gamma(a) */
static void density_tile(const tile *in, lane *out) {
    for (size_t i = 0; i < in->count; i += LANES) {
        vec a = load(in->a + i), x = load(in->x + i);
        vec exponent = poisson_exponent(a, x).value + log_anywhere(a * poisson_multiplier(a).value);
        mask large = (mask)(a >= LARGE_A);
        if (any(large))
            exponent =
                choose(large, log_height(a, x).value + log_in_range(height_scale(a)), exponent);
        vec density = exp_anywhere(exponent - log_anywhere(x));
        vec at_zero = choose((mask)(a < 1), splat(INFINITY), zero_unless((mask)(a == 1), splat(1)));
        vec limit = nan_outside_domain(a, x, zero_unless((mask)(x == 0), at_zero));
        store(out + i, choose(is_ordinary(a, x), density, limit));
    }
}

static const char *lower_f32(const map_run *run) {
    return map_tiles(run, 2, TN_F32, short_lower_tile);
}
static const char *lower_f64(const map_run *run) { return map_tiles(run, 2, TN_F64, lower_tile); }
static const char *upper_f32(const map_run *run) {
    return map_tiles(run, 2, TN_F32, short_upper_tile);
}
static const char *upper_f64(const map_run *run) { return map_tiles(run, 2, TN_F64, upper_tile); }
static const char *slope_f32(const map_run *run) { return map_tiles(run, 2, TN_F32, slope_tile); }
static const char *slope_f64(const map_run *run) { return map_tiles(run, 2, TN_F64, slope_tile); }
static const char *density_f32(const map_run *run) {
    return map_tiles(run, 2, TN_F32, density_tile);
}
static const char *density_f64(const map_run *run) {
    return map_tiles(run, 2, TN_F64, density_tile);
}

PROVIDE_KERNELS(dtype) {
    special_slots[dtype].igamma = lower_f64;
    special_slots[dtype].igammac = upper_f64;
    special_slots[dtype].igamma_slope = slope_f64;
    special_slots[dtype].gamma_density = density_f64;
    special_slots[TN_F32].igamma = lower_f32;
    special_slots[TN_F32].igammac = upper_f32;
    special_slots[TN_F32].igamma_slope = slope_f32;
    special_slots[TN_F32].gamma_density = density_f32;
}
