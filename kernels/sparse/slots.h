#ifndef KERNELS_SPARSE_SLOTS_H
#define KERNELS_SPARSE_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *placeholder;
} sparse_kernels;

extern sparse_kernels sparse_slots[DTYPE_COUNT];

#endif
