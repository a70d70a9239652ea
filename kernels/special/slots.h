#ifndef KERNELS_SPECIAL_SLOTS_H
#define KERNELS_SPECIAL_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *placeholder;
} special_kernels;

extern special_kernels special_slots[DTYPE_COUNT];

#endif
