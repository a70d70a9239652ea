#include "kernels/exponential/log.h"
#include "kernels/random/slots.h"
#include "kernels/simd/sleef.h"

/* Random bits as the fraction of a number in [1, 2), less 1. */
INLINE vec unit_interval(const lane *bits) {
    return (vec)((uvec)load(bits) >> (LANE_BITS - FRACTION_BITS) | (uvec)splat(1)) - 1;
}

static void uniform(void *values, size_t count, double low, double high, double top) {
    const lane half_width = (lane)(high / 2 - low / 2); /* the whole may overflow */
    for (lane *at = values; at < (lane *)values + count; at += LANES) {
        vec half_way = unit_interval(at) * half_width;
        store(at, lesser((lane)low + half_way + half_way, splat((lane)top)));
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

/* Box and Muller: the first half of a group gives the radii, and the second the angles. */
static void normal(void *values, size_t count, double mean, double deviation) {
    enum { HALF = RANDOM_GROUP / 2 };
    for (lane *group = values; group < (lane *)values + count; group += RANDOM_GROUP) {
        for (lane *at = group; at < group + HALF; at += LANES) {
            vec radius = vsqrt(-2 * log_in_range(1 - unit_interval(at)));
            vec angle = unit_interval(at + HALF) * (lane)6.283185307179586;
            store(at, radius * SLEEF(cos, u35)(angle) * (lane)deviation + (lane)mean);
            store(at + HALF, radius * SLEEF(sin, u35)(angle) * (lane)deviation + (lane)mean);
        }
    }
}

PROVIDE_KERNELS(dtype) {
    random_slots[dtype].uniform = uniform;
    random_slots[dtype].normal = normal;
    random_slots[dtype].round_down = round_down;
}
