#ifndef KERNELS_SEGMENT_SLOTS_H
#define KERNELS_SEGMENT_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *placeholder;
} segment_kernels;

extern segment_kernels segment_slots[DTYPE_COUNT];

#endif
