#ifndef KERNELS_SCAN_SLOTS_H
#define KERNELS_SCAN_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *placeholder;
} scan_kernels;

extern scan_kernels scan_slots[DTYPE_COUNT];

#endif
