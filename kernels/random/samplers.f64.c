/* Distributions whose candidates may be rejected. Tests are written so that a NaN passes, which
 * keeps every loop finite whatever the parameters. */
#include "kernels/exponential/log.h"
#include "kernels/random/slots.h"

INLINE uvec word(const u64 *bits, size_t which, size_t at) {
    return (uvec)load((const lane *)bits + which * SAMPLER_BATCH + at);
}

/* An odd multiple of 2^-53 in (0, 1). */
INLINE vec open_unit(uvec bits) {
    return (vec)(bits >> (LANE_BITS - FRACTION_BITS) | (uvec)splat(1)) - (1 - 0x1p-53);
}

INLINE vec unit_exponential(uvec bits) { return -log_in_range(open_unit(bits)); }

/* Appends the lanes that are not rejected to `kept` values, and returns how many there then are. */
INLINE size_t append(void *out, size_t kept, vec values, mask rejected) {
    if (!any(rejected)) {
        store((lane *)out + kept, values);
        return kept + LANES;
    }
    UNROLLED for (int i = 0; i < LANES; i++) {
        ((u64 *)out)[kept] = ((uvec)values)[i];
        kept += (size_t)(1 + rejected[i]);
    }
    return kept;
}

INLINE vec clamped(vec x, const random_law *law) {
    return lesser(greater(x, splat(law->low)), splat(law->high));
}

/* Lemire: the upper half of 32 bits times the range is uniform, once the products whose lower half
 * is below 2^32 mod range are rejected. Each word gives two candidates. */
static size_t few_integers(void *out, u64 *bits, const random_law *law) {
    const uvec range = (uvec){0} + law->range;
    const i64 excess = (i64)(((u64)1 << 32) % law->range);
    const u64 first = law->first;
    size_t kept = 0;
    for (size_t i = 0; i < SAMPLER_BATCH; i += LANES) {
        UNROLLED for (int half = 0; half < 2; half++) {
            /* The halves go to different parts of the batch, so the order needs no lane count. */
            const uvec product = multiply_halves(word(bits, 0, i) >> 32 * half, range);
            store((lane *)bits + (1 + half) * SAMPLER_BATCH + i, (vec)product);
        }
    }
    for (size_t i = 0; i < 2 * SAMPLER_BATCH; i += LANES) {
        const uvec product = word(bits, 1, i);
        kept = append(out, kept, (vec)((product >> 32) + first),
                      (ivec)(product & UINT32_MAX) < excess);
    }
    return kept;
}

/* Just enough bits for the range, of which at least half the values are kept. */
static size_t many_integers(void *out, u64 *bits, const random_law *law) {
    const u64 last = law->range - 1, first = law->first;
    size_t kept = 0;
    for (size_t i = 0; i < SAMPLER_BATCH; i += LANES) {
        const uvec x = word(bits, 0, i) >> __builtin_clzll(last);
        kept = append(out, kept, (vec)(x + first), (mask)(x > last));
    }
    return kept;
}

static size_t bernoulli(void *out, u64 *bits, const random_law *law) {
    const i64 threshold = (i64)(law->a * 0x1p62);
    for (size_t i = 0; i < SAMPLER_BATCH; i += LANES)
        store((lane *)out + i, (vec)(-((ivec)(word(bits, 0, i) >> 2) < threshold)));
    return SAMPLER_BATCH;
}

static size_t exponential(void *out, u64 *bits, const random_law *given) {
    const random_law law = *given;
    for (size_t i = 0; i < SAMPLER_BATCH; i += LANES)
        store((lane *)out + i, clamped(unit_exponential(word(bits, 0, i)) * law.scale, &law));
    return SAMPLER_BATCH;
}

/* Marsaglia and Tsang, for a shape of d + 1/3 >= 1: with z normal and v = (1 + z / sqrt(9 d))^3, d
 * v is kept if log u < z^2 / 2 + d (1 - v + log v). A shape a < 1 takes one of a + 1, times
 * u^(1/a). */
static size_t gamma_by_cubes(void *out, u64 *bits, const random_law *given) {
    const random_law law = *given;
    const lane d = law.a + (law.a < 1) - 1.0 / 3, slope = 1 / (3 * sqrt(d));
    random_slots[TN_F64].normal(bits, bits, SAMPLER_BATCH, 0, 1);
    size_t kept = 0;
    for (size_t i = 0; i < SAMPLER_BATCH; i += LANES) {
        const vec z = (vec)word(bits, 0, i), t = z * slope;
        const vec excess = t * (3 + t * (3 + t)); /* v - 1, which a large d needs exactly */
        const vec bound = z * z / 2 + d * (3 * log1p_in_range(t) - excess);
        const mask rejected =
            (mask)(t <= -1) | (mask)(-unit_exponential(word(bits, 1, i)) >= bound);
        vec value = d * ((1 + t) * (1 + t) * (1 + t));
        if (law.a < 1) value *= exp_anywhere(-unit_exponential(word(bits, 2, i)) / law.a);
        kept = append(out, kept, clamped(value * law.scale, &law), rejected);
    }
    return kept;
}

/* Truncated normals. Where it is chosen, each keeps about half of its candidates or more. */

static size_t normal_by_rejection(void *out, u64 *bits, const random_law *given) {
    const random_law law = *given;
    random_slots[TN_F64].normal(bits, bits, SAMPLER_BATCH, 0, 1);
    size_t kept = 0;
    for (size_t i = 0; i < SAMPLER_BATCH; i += LANES) {
        const vec z = (vec)word(bits, 0, i);
        kept = append(out, kept, clamped(law.origin + z * law.scale, &law),
                      (mask)(z < law.a) | (mask)(z > law.b));
    }
    return kept;
}

static size_t normal_from_uniform(void *out, u64 *bits, const random_law *given) {
    const random_law law = *given;
    size_t kept = 0;
    for (size_t i = 0; i < SAMPLER_BATCH; i += LANES) {
        const vec z = law.a + open_unit(word(bits, 0, i)) * (law.b - law.a);
        kept = append(out, kept, clamped(law.origin + z * law.scale, &law),
                      (mask)(unit_exponential(word(bits, 1, i)) < z * z / 2));
    }
    return kept;
}

/* Robert: the distance t past a is exponential, cut off at b, with the rate r that has r - a = 1 /
 * r. The normal density is then that one times exp(-(t - 1 / r)^2 / 2). */
static size_t normal_from_exponential(void *out, u64 *bits, const random_law *given) {
    const random_law law = *given;
    const lane rate = law.a / 2 + hypot(law.a / 2, 1), within = expm1(-rate * law.b);
    size_t kept = 0;
    for (size_t i = 0; i < SAMPLER_BATCH; i += LANES) {
        const vec t = -log1p_in_range(open_unit(word(bits, 0, i)) * within) / rate;
        const vec miss = t - 1 / rate;
        kept = append(out, kept, clamped(law.origin + t * law.scale, &law),
                      (mask)(unit_exponential(word(bits, 1, i)) < miss * miss / 2));
    }
    return kept;
}

PROVIDE_KERNELS(dtype) {
    random_slots[dtype].samplers = (random_samplers){
        .few_integers = {few_integers, 1},
        .many_integers = {many_integers, 1},
        .bernoulli = {bernoulli, 1},
        .exponential = {exponential, 1},
        .gamma = {gamma_by_cubes, 3},
        .normal_by_rejection = {normal_by_rejection, 1},
        .normal_from_uniform = {normal_from_uniform, 2},
        .normal_from_exponential = {normal_from_exponential, 2},
    };
}
