#ifndef KERNELS_SORT_SLOTS_H
#define KERNELS_SORT_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *placeholder;
} sort_kernels;

extern sort_kernels sort_slots[DTYPE_COUNT];

#endif
