#ifndef KERNELS_TRIGONOMETRIC_SLOTS_H
#define KERNELS_TRIGONOMETRIC_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *sin, *cos, *tan, *asin, *acos, *atan, *atan2;
    map_kernel *hypot; /* sqrt(x^2 + y^2), without overflow or underflow on the way */
} trigonometric_kernels;

extern trigonometric_kernels trigonometric_slots[DTYPE_COUNT];

#endif
