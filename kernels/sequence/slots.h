#ifndef KERNELS_SEQUENCE_SLOTS_H
#define KERNELS_SEQUENCE_SLOTS_H

#include "kernels/signatures.h"

typedef union {
    /* start + i * step, wrapped */
    struct {
        uint64_t start, step;
    } integer;
    /* (start + i * step) * unit, where a power of two as the unit keeps the rest in range */
    struct {
        double start, step, unit;
    } floating;
} progression;

typedef struct {
    /* Of integers and f64: `count` terms, from i = `first` on. */
    void (*fill)(void *out, const progression *terms, int64_t first, size_t count);
} sequence_kernels;

extern sequence_kernels sequence_slots[DTYPE_COUNT];

#endif
