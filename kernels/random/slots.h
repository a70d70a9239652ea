#ifndef KERNELS_RANDOM_SLOTS_H
#define KERNELS_RANDOM_SLOTS_H

#include "kernels/signatures.h"

/* Kernels take whole groups, so that no ISA's width shows in the stream. */
enum { RANDOM_GROUP = 32, RANDOM_BLOCK_BYTES = 16 };

typedef struct {
    /* Philox blocks for the counters from `counter` on: a multiple of 8 of them. */
    void (*bits)(void *out, size_t blocks, uint64_t seed, uint64_t counter);
    /* These turn `count` lanes of random bits into values, in place. `top` is the last below
     * `high`. */
    void (*uniform)(void *values, size_t count, double low, double high, double top);
    void (*normal)(void *values, size_t count, double mean, double deviation);
    /* Rounds down to a narrower format, which has these spacings at 1 and at 0. */
    void (*round_down)(void *values, size_t count, double epsilon, double least);
} random_kernels;

extern random_kernels random_slots[DTYPE_COUNT];

#endif
