#ifndef KERNELS_HISTOGRAM_SLOTS_H
#define KERNELS_HISTOGRAM_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *placeholder;
} histogram_kernels;

extern histogram_kernels histogram_slots[DTYPE_COUNT];

#endif
