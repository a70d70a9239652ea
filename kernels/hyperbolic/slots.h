#ifndef KERNELS_HYPERBOLIC_SLOTS_H
#define KERNELS_HYPERBOLIC_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *sinh, *cosh, *tanh, *asinh, *acosh, *atanh;
    map_kernel *tanh_backward; /* x * conj(tanh'(y)), but 0 wherever x is 0 */
} hyperbolic_kernels;

extern hyperbolic_kernels hyperbolic_slots[DTYPE_COUNT];

#endif
