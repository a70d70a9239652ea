#ifndef KERNELS_NORMALIZE_SLOTS_H
#define KERNELS_NORMALIZE_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *forward;
} normalize_kernels;

extern normalize_kernels normalize_slots[DTYPE_COUNT];

#endif
