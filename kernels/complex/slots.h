#ifndef KERNELS_COMPLEX_SLOTS_H
#define KERNELS_COMPLEX_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *conjugate;
} complex_kernels;

extern complex_kernels complex_slots[DTYPE_COUNT];

#endif
