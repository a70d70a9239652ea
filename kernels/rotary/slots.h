#ifndef KERNELS_ROTARY_SLOTS_H
#define KERNELS_ROTARY_SLOTS_H

#include "kernels/signatures.h"

/* Contiguous rows of `depth` elements, and of `pairs` in the tables. `out` may be x. */
typedef struct {
    matrix out, x, cosines, sines;
    size_t rows, depth, pairs;
    bool neighbours; /* the pairing */
    bool inverse;    /* turn the other way */
} rotary_block;

typedef struct {
    void (*rotate)(const rotary_block *block);
} rotary_kernels;

extern rotary_kernels rotary_slots[DTYPE_COUNT];

#endif
