#ifndef KERNELS_TRIGONOMETRIC_SLOTS_H
#define KERNELS_TRIGONOMETRIC_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *sin, *cos;
} trigonometric_kernels;

extern trigonometric_kernels trigonometric_slots[DTYPE_COUNT];

#endif
