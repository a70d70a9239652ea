/* Nucleus sampling without a sort. A class is in the nucleus if those likelier than it hold less
 * than top_p of the mass. So draw from all, and accept such a class. If the class is outside, so is
 * every less likely one: drop them and draw again. Each round drops half of the mass on average. */
#include "kernels/exponential/exp.h"
#include "kernels/loops/fold.h"
#include "kernels/random/slots.h"
#include "kernels/reduce/extreme.h"
#include "kernels/sample/slots.h"

typedef struct {
    lane *weights;
    double *masses, total;
    size_t classes;
} distribution;

typedef vec weight_fn(const sample_row *r, size_t at, const void *context);

INLINE void fill_weights(distribution *d, const sample_row *r, weight_fn *weight,
                         const void *context) {
    d->total = 0;
    for (size_t first = 0; first < d->classes; first += SAMPLE_BLOCK) {
        vec sum = {0};
        for (size_t at = first; at < smaller(d->classes, first + SAMPLE_BLOCK); at += LANES) {
            const vec w = weight(r, at, context);
            store(d->weights + at, w);
            sum += w;
        }
        d->total += d->masses[first / SAMPLE_BLOCK] = sum_lanes(sum);
    }
}

typedef struct {
    lane half_peak, factor;
} exponent;

/* Halves of logits differ by a finite amount. */
INLINE vec tempered(const sample_row *r, size_t at, const void *context) {
    const exponent *e = context;
    const vec x =
        load_first((const lane *)r->logits + at, smaller(LANES, r->classes - at), -INFINITY);
    return exp_of_negative((x * (lane)0.5 - e->half_peak) * e->factor);
}

typedef struct {
    size_t index;
    lane weight;
} drawn_class;

INLINE vec if_likelier(const sample_row *r, size_t at, const void *context) {
    const drawn_class *c = context;
    const vec w = load((const lane *)r->weights + at);
    const mask is_earlier = first_lanes(smaller(LANES, c->index - smaller(c->index, at)));
    return zero_unless((mask)(w > c->weight) | ((mask)(w == c->weight) & is_earlier), w);
}

/* If rounding leaves some of the target over, the last class with any weight gets it. */
static size_t class_at(const distribution *d, double uniform) {
    double target = uniform * d->total;
    size_t block = 0, found = 0;
    for (size_t i = 0; i * SAMPLE_BLOCK < d->classes; i++) {
        if (d->masses[i] == 0) continue;
        block = i;
        if (target < d->masses[i]) break;
        target -= d->masses[i];
    }
    const size_t first = block * SAMPLE_BLOCK;
    for (size_t i = first; i < smaller(d->classes, first + SAMPLE_BLOCK) && target >= 0; i++) {
        if (d->weights[i] > 0) found = i;
        target -= d->weights[i];
    }
    return found;
}

/* Later rounds take their numbers from a stream whose seed is the first. */
static double next_uniform(double first, uint64_t round) {
    _Alignas(64) uint64_t bits[16];
    random_slots[TN_U32].bits(bits, 8, (uint64_t)(first * 0x1p53), 8 * round, NULL);
    return (double)(bits[0] >> 11) * 0x1p-53;
}

static int64_t first_equal(const lane *x, size_t count, lane wanted) {
    for (size_t at = 0;; at += LANES) {
        const mask is_equal = (mask)(load_first(x + at, smaller(LANES, count - at), NAN) == wanted);
        if (any(is_equal)) return (int64_t)(at + first_set(is_equal));
    }
}

static int64_t draw(const sample_row *r) {
    const lane peak = fold_run(r->logits, r->classes, -INFINITY, max_or_nan);
    if (!isfinite(peak)) return -1;
    if (r->temperature == 0) return first_equal(r->logits, r->classes, peak);
    distribution d = {r->weights, r->masses, 0, r->classes};
    const double factor = fmax(LANE_SMALLEST_NORMAL, fmin(LANE_LARGEST, 2 / r->temperature));
    fill_weights(&d, r, tempered, &(exponent){peak * (lane)0.5, (lane)factor});
    const double nucleus = r->top_p * d.total;
    size_t found = class_at(&d, r->uniform);
    for (uint64_t round = 0; r->top_p < 1; round++) {
        fill_weights(&d, r, if_likelier, &(drawn_class){found, d.weights[found]});
        if (d.total < nucleus) break;
        found = class_at(&d, next_uniform(r->uniform, round));
    }
    return (int64_t)found;
}

PROVIDE_KERNELS(dtype) { sample_slots[dtype].draw = draw; }
