#include "kernels/exponential/log.h"
#include "kernels/random/slots.h"

/* Random bits as the fraction of a number in [1, 2), less 1. */
INLINE vec unit_interval(const lane *bits) {
    return (vec)((uvec)load(bits) >> (LANE_BITS - FRACTION_BITS) | (uvec)splat(1)) - 1;
}

static void uniform(void *out, const void *bits, size_t count, double low, double high,
                    double top) {
    const lane half_width = (lane)(high / 2 - low / 2); /* the whole may overflow */
    for (size_t group = 0; group < count; group += RANDOM_GROUP) {
        GCC_UNROLLS(4)
        for (size_t i = 0; i < RANDOM_GROUP; i += LANES) {
            const vec half_way = unit_interval((const lane *)bits + group + i) * half_width;
            store((lane *)out + group + i,
                  lesser((lane)low + half_way + half_way, splat((lane)top)));
        }
    }
}

static void round_down(void *values, size_t count, double epsilon, double least) {
    for (lane *at = values; at < (lane *)values + count; at += LANES) {
        const vec x = load(at);
        const vec binade = (vec)((uvec)x & (uvec)splat(INFINITY));
        const vec spacing = greater(binade * (lane)epsilon, splat((lane)least));
        store(at, vfloor(x / spacing) * spacing);
    }
}

/* sin(2 pi t) = t P(t^2) for |t| <= 1/4, where P is a minimax fit of the relative error (fit.py).
 */
#if LANE_BITS == 32
static const lane sine_series[] = {0x1.921fb6p+2F, -0x1.4abbc2p+5F, 0x1.4668bp+6F, -0x1.324ccap+6F,
                                   0x1.3daff6p+5F};
#else
static const lane sine_series[] = {
    0x1.921fb54442d18p+2,  -0x1.4abbce625be52p+5, 0x1.466bc6775aa73p+6,
    -0x1.32d2cce62796ap+6, 0x1.5078348543a29p+5,  -0x1.e3074df7f5ce6p+3,
    0x1.e8f3678fef6e8p+1,  -0x1.6f7afa3345a23p-1, 0x1.9d4fcdbb5fcf8p-4};
#endif

INLINE vec sine_of_turns(vec t) { return t * POLYNOMIAL(t * t, sine_series); }

/* The Box-Muller transform: the first half of a group gives the radii, and the second the angles.
 * Angles are in turns, so that they reduce to a quarter turn exactly. Each stage is a long
 * dependency chain, so it takes several vectors at once, and several groups before the next
 * stage. */
enum {
    HALF = RANDOM_GROUP / 2,
    BATCH = 8 * RANDOM_GROUP,
    CHAINS = HALF / LANES < 4 ? HALF / LANES : 4
};

INLINE size_t place_of_pair(size_t pair) { return pair / HALF * RANDOM_GROUP + pair % HALF; }

INLINE void square_radii(lane *squares, const lane *bits, size_t pairs) {
    for (size_t i = 0; i < pairs; i += (size_t)CHAINS * LANES) {
        vec logs[CHAINS];
        UNROLLED for (size_t j = 0; j < CHAINS; j++) logs[j] =
            log_in_range(1 - unit_interval(bits + place_of_pair(i) + j * LANES));
        UNROLLED for (size_t j = 0; j < CHAINS; j++) store(squares + i + j * LANES, -2 * logs[j]);
    }
}

static void normal(void *out, const void *bits, size_t count, double mean, double deviation) {
    const vec scale = splat((lane)deviation), shift = splat((lane)mean);
    lane squares[BATCH / 2];
    for (size_t first = 0; first < count; first += BATCH) {
        const size_t pairs = smaller(BATCH, count - first) / 2;
        square_radii(squares, (const lane *)bits + first, pairs);
        for (size_t i = 0; i < pairs; i += LANES) {
            const size_t at = first + place_of_pair(i);
            const vec radius = vsqrt(load(squares + i));
            const vec back = (lane)0.5 - unit_interval((const lane *)bits + at + HALF);
            const vec for_cosine = vabs(back) - (lane)0.25;
            const vec for_sine = flip_sign((lane)0.25 - vabs(for_cosine), back);
            store((lane *)out + at, radius * sine_of_turns(for_cosine) * scale + shift);
            store((lane *)out + at + HALF, radius * sine_of_turns(for_sine) * scale + shift);
        }
    }
}

PROVIDE_KERNELS(dtype) {
    random_slots[dtype].uniform = uniform;
    random_slots[dtype].normal = normal;
    random_slots[dtype].round_down = round_down;
}
