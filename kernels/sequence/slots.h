#ifndef KERNELS_SEQUENCE_SLOTS_H
#define KERNELS_SEQUENCE_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *placeholder;
} sequence_kernels;

extern sequence_kernels sequence_slots[DTYPE_COUNT];

#endif
