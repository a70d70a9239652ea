#ifndef KERNELS_JOIN_SLOTS_H
#define KERNELS_JOIN_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *placeholder;
} join_kernels;

extern join_kernels join_slots[DTYPE_COUNT];

#endif
