#ifndef KERNELS_HYPERBOLIC_SLOTS_H
#define KERNELS_HYPERBOLIC_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *tanh;
    map_kernel *tanh_backward; /* x * conj(1 - y^2), but 0 wherever x is 0 */
} hyperbolic_kernels;

extern hyperbolic_kernels hyperbolic_slots[DTYPE_COUNT];

#endif
