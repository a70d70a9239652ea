#ifndef KERNELS_LOGIC_SLOTS_H
#define KERNELS_LOGIC_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *invert, *both, *either, *differ; /* not, and, or, xor: of bools, or of bits */
    map_kernel *left_shift, *right_shift, *population_count;
} logic_kernels;

extern logic_kernels logic_slots[DTYPE_COUNT];

#endif
