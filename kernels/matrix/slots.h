#ifndef KERNELS_MATRIX_SLOTS_H
#define KERNELS_MATRIX_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *placeholder;
} matrix_kernels;

extern matrix_kernels matrix_slots[DTYPE_COUNT];

#endif
