#ifndef KERNELS_ACTIVATION_SLOTS_H
#define KERNELS_ACTIVATION_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *relu;
    map_kernel *relu_backward; /* 0 where y <= 0, else x */
} activation_kernels;

extern activation_kernels activation_slots[DTYPE_COUNT];

#endif
