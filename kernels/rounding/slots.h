#ifndef KERNELS_ROUNDING_SLOTS_H
#define KERNELS_ROUNDING_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *floor, *ceil, *round;
} rounding_kernels;

extern rounding_kernels rounding_slots[DTYPE_COUNT];

#endif
