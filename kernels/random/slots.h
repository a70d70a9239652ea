#ifndef KERNELS_RANDOM_SLOTS_H
#define KERNELS_RANDOM_SLOTS_H

#include "kernels/prefetch_hint.h"
#include "kernels/signatures.h"

/* Kernels take whole groups, so that no ISA's width shows in the stream. */
enum { RANDOM_GROUP = 32, RANDOM_BLOCK_BYTES = 16 };

enum { SAMPLER_BATCH = 64, SAMPLER_MOST_WORDS = 3 };

/* The parameters of a distribution. */
typedef struct {
    uint64_t first, range; /* of integers */
    double a, b;           /* a probability; a concentration; or see the truncated normals */
    double origin, scale;  /* floats are the origin plus the scale times a standard value */
    double low, high;      /* and are clamped to these */
} random_law;

typedef struct {
    /* Takes `words` batches of random bits, in room for SAMPLER_MOST_WORDS that it may overwrite.
     * Writes up to two batches of i64 or f64 values, and returns how many it has kept. */
    size_t (*draw)(void *out, uint64_t *bits, const random_law *law);
    size_t words;
} random_sampler;

typedef struct {
    random_sampler few_integers, many_integers; /* a range below 2^32, and any larger one */
    random_sampler bernoulli, exponential, gamma;
    /* Standard normals in [a, b], which holds 0; and how far past a >= 0 one lies, up to b. */
    random_sampler normal_by_rejection, normal_from_uniform, normal_from_exponential;
} random_samplers;

typedef struct {
    /* Philox blocks for the counters from `counter` on: u32 has it. The hint may be NULL, and
     * its elements go with words of 32 bits. */
    void (*bits)(void *out, size_t blocks, uint64_t seed, uint64_t counter,
                 const prefetch_hint *meanwhile);
    /* These turn `count` lanes of random bits into values, maybe in place. `top` is the last below
     * `high`. */
    void (*uniform)(void *out, const void *bits, size_t count, double low, double high, double top);
    void (*normal)(void *out, const void *bits, size_t count, double mean, double deviation);
    /* Rounds down to a narrower format, which has these spacings at 1 and at 0. */
    void (*round_down)(void *values, size_t count, double epsilon, double least);
    random_samplers samplers; /* f64 has them */
} random_kernels;

extern random_kernels random_slots[DTYPE_COUNT];

#endif
