#ifndef KERNELS_DIVISION_SLOTS_H
#define KERNELS_DIVISION_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *truncate_divide, *floor_divide, *truncate_mod, *floor_mod;
} division_kernels;

extern division_kernels division_slots[DTYPE_COUNT];

#endif
