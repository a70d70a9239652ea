#include "kernels/loops/ahead.h"
#include "kernels/optimizer/slots.h"
#include "kernels/tuning.h"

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

INLINE vec plain_direction(piece here, const constants *c, vec g) {
    (void)here, (void)c;
    return g;
}

INLINE vec momentum_direction(piece here, const constants *c, vec g) {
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

/* The hardware prefetches only so far ahead in each stream, so a long run may be read as several
 * `parts`. Returns the distance between them, which is skewed so that they enter new pages at
 * different times. */
INLINE size_t gap_for(size_t count, size_t parts) {
    enum { LEAST_LINES = 256, SKEW = 17 };
    const size_t lines = count / LINE_LANES;
    return (lines < LEAST_LINES || !passes_interleave ? 1 : lines / parts + SKEW) * LINE_LANES;
}

INLINE void move_all(const update_run *run, const constants *c, direction_fn *direction,
                     bool decays) {
    const size_t whole = run->count / LINE_LANES * LINE_LANES,
                 gap = gap_for(run->count, run->mean_square ? MEMORY_STREAMS / 2 : MEMORY_STREAMS);
    for (size_t first = 0; first < gap; first += LINE_LANES) {
        for (size_t i = first; i < whole; i += gap) {
            UNROLLED for (size_t k = 0; k < LINE_LANES; k += LANES)
                move((piece){run, i + k, LANES}, c, direction, decays);
        }
    }
    for (size_t i = whole; i < run->count; i += LANES)
        move((piece){run, i, smaller(LANES, run->count - i)}, c, direction, decays);
}

/* A square root and a division set the pace, as long as the loop has no branch to wait for. */
INLINE void update(const update_run *run, const update_settings *settings,
                   direction_fn *direction) {
    const update_run local = *run;
    const constants c = constants_of(settings);
    if (settings->decay != 0 || settings->shrink != 0)
        move_all(&local, &c, direction, true);
    else
        move_all(&local, &c, direction, false);
}

static void sgd(const update_run *run, const update_settings *settings) {
    if (settings->momentum == 0)
        update(run, settings, plain_direction);
    else
        update(run, settings, momentum_direction);
}

static void rmsprop(const update_run *run, const update_settings *settings) {
    update(run, settings, rmsprop_direction);
}

static void adam(const update_run *run, const update_settings *settings) {
    update(run, settings, adam_direction);
}

/* x * 0 is NaN just where x is not finite, and a NaN's exponent bits survive an or. The four
 * quarters are read side by side. */
static bool all_finite(const void *data, size_t count) {
    const lane *x = data;
    const size_t quarter = count / (MEMORY_STREAMS * LINE_LANES) * LINE_LANES;
    mask seen = {0};
    for (size_t i = 0; i < quarter; i += LINE_LANES) {
        UNROLLED for (size_t k = 0; k < MEMORY_STREAMS; k++) {
            UNROLLED for (size_t j = 0; j < LINE_LANES; j += LANES) seen |=
                (mask)(load(x + k * quarter + i + j) * 0);
        }
    }
    for (size_t i = MEMORY_STREAMS * quarter; i < count; i += LANES)
        seen |= (mask)(load_first(x + i, smaller(LANES, count - i), 0) * 0);
    return !any(is_nan((vec)seen));
}

PROVIDE_KERNELS(dtype) {
    optimizer_slots[dtype] = (optimizer_kernels){
        {[UPDATE_SGD] = sgd, [UPDATE_RMSPROP] = rmsprop, [UPDATE_ADAM] = adam}, all_finite};
}
