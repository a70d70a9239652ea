#ifndef KERNELS_LOGIC_SLOTS_H
#define KERNELS_LOGIC_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *placeholder;
} logic_kernels;

extern logic_kernels logic_slots[DTYPE_COUNT];

#endif
