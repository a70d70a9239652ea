#include "kernels/loops/ahead.h"
#include "kernels/optimizer/slots.h"

/* The moments of a dead weight decay for ever, and subnormals are slow on many processors. A mean
 * this small moves no parameter. A mean square counts by its root, so it stays while it is normal.
 */
#define LEAST_MEAN BY_PRECISION(0x1p-100F, 0x1p-960)

/* A mean square that overflowed would stay infinite, and stop its parameter for ever. */
#define LARGEST_SQUARED BY_PRECISION(0x1p63F, 0x1p511)

INLINE vec squarable(vec g) {
    return greater(splat(-LARGEST_SQUARED), lesser(splat(LARGEST_SQUARED), g));
}

INLINE vec flush_below(vec x, lane least) { return zero_unless((mask)(vabs(x) >= least), x); }

typedef struct {
    vec descent, decay, shrink, momentum, mean_weight, smoothing, square_weight, epsilon;
    bool has_momentum, nesterov;
} constants;

/* An infinite constant would turn the zeros that it multiplies into NaN. */
INLINE vec saturated(double x) { return splat((lane)(x < LANE_LARGEST ? x : LANE_LARGEST)); }

INLINE constants constants_of(const update_settings *s) {
    return (constants){.descent = -saturated(s->rate),
                       .decay = saturated(s->decay),
                       .shrink = saturated(s->shrink),
                       .momentum = splat((lane)s->momentum),
                       .mean_weight = splat((lane)(1 - s->momentum)),
                       .smoothing = splat((lane)s->smoothing),
                       .square_weight = splat((lane)(1 - s->smoothing)),
                       .epsilon = splat((lane)s->epsilon),
                       .has_momentum = s->momentum != 0,
                       .nesterov = s->nesterov};
}

/* Up to a vector of a run. */
typedef struct {
    const update_run *run;
    size_t at, count;
} piece;

INLINE vec advance_mean(piece here, const constants *c, vec term) {
    lane *mean = (lane *)here.run->mean + here.at;
    const vec m = flush_below(vfma(load_first(mean, here.count, 0), c->momentum, term), LEAST_MEAN);
    store_first(mean, m, here.count);
    return m;
}

/* Advances the mean square v, and returns sqrt(v) + epsilon. A restored v may be infinite. */
INLINE vec advance_spread(piece here, const constants *c, vec g) {
    lane *mean_square = (lane *)here.run->mean_square + here.at;
    const vec before = lesser(splat(LANE_LARGEST / 2), load_first(mean_square, here.count, 0));
    const vec v =
        flush_below(vfma(g * c->square_weight, g, before * c->smoothing), LANE_SMALLEST_NORMAL);
    store_first(mean_square, v, here.count);
    return vsqrt(v) + c->epsilon;
}

typedef vec direction_fn(piece here, const constants *c, vec g);

INLINE vec sgd_direction(piece here, const constants *c, vec g) {
    if (!c->has_momentum) return g;
    const vec m = advance_mean(here, c, g);
    return c->nesterov ? vfma(m, c->momentum, g) : m;
}

INLINE vec rmsprop_direction(piece here, const constants *c, vec g) {
    g = squarable(g);
    const vec scaled = g / advance_spread(here, c, g);
    return c->has_momentum ? advance_mean(here, c, scaled) : scaled;
}

INLINE vec adam_direction(piece here, const constants *c, vec g) {
    g = squarable(g);
    const vec spread = advance_spread(here, c, g);
    return advance_mean(here, c, g * c->mean_weight) / spread;
}

INLINE void move(piece here, const constants *c, direction_fn *direction, bool decays) {
    lane *parameter = (lane *)here.run->parameter + here.at;
    /* The divider keeps a loop of wide vectors from running ahead of its loads. */
    const void *runs[] = {here.run->parameter, here.run->gradient, here.run->mean,
                          here.run->mean_square};
    UNROLLED for (size_t i = 0; i < COUNT_OF(runs);
                  i++) if (HAS_WIDE_VECTORS && direction == adam_direction)
        prefetch(runs[i], (ptrdiff_t)here.at + LOOK_AHEAD / 2);
    vec p = load_first(parameter, here.count, 0);
    vec g = load_first((const lane *)here.run->gradient + here.at, here.count, 0);
    if (decays) {
        g = vfma(p, c->decay, g);
        p = vfma(-p, c->shrink, p);
    }
    store_first(parameter, vfma(direction(here, c, g), c->descent, p), here.count);
}

/* A square root and a division set the pace, as long as the loop has no branch to wait for. */
INLINE void update(const update_run *run, const update_settings *settings,
                   direction_fn *direction) {
    const update_run local = *run;
    const constants c = constants_of(settings);
    const bool decays = settings->decay != 0 || settings->shrink != 0;
    const size_t whole = local.count - local.count % LANES;
    if (decays)
        for (size_t i = 0; i < whole; i += LANES)
            move((piece){&local, i, LANES}, &c, direction, true);
    else
        for (size_t i = 0; i < whole; i += LANES)
            move((piece){&local, i, LANES}, &c, direction, false);
    if (whole < local.count)
        move((piece){&local, whole, local.count - whole}, &c, direction, decays);
}

static void sgd(const update_run *run, const update_settings *settings) {
    update(run, settings, sgd_direction);
}

static void rmsprop(const update_run *run, const update_settings *settings) {
    update(run, settings, rmsprop_direction);
}

static void adam(const update_run *run, const update_settings *settings) {
    update(run, settings, adam_direction);
}

/* x * 0 is NaN just where x is not finite, and a NaN's exponent bits survive an or. */
static bool all_finite(const void *data, size_t count) {
    enum { STEP = 4 * LANES };
    const lane *x = data;
    mask seen = {0};
    size_t i = 0;
    for (; i + STEP <= count; i += STEP) {
        UNROLLED for (size_t j = 0; j < STEP; j += LANES) seen |= (mask)(load(x + i + j) * 0);
    }
    for (; i < count; i += LANES)
        seen |= (mask)(load_first(x + i, smaller(LANES, count - i), 0) * 0);
    return !any(is_nan((vec)seen));
}

PROVIDE_KERNELS(dtype) {
    optimizer_slots[dtype] = (optimizer_kernels){
        {[UPDATE_SGD] = sgd, [UPDATE_RMSPROP] = rmsprop, [UPDATE_ADAM] = adam}, all_finite};
}
