#ifndef KERNELS_QUANTIZE_SLOTS_H
#define KERNELS_QUANTIZE_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *placeholder;
} quantize_kernels;

extern quantize_kernels quantize_slots[DTYPE_COUNT];

#endif
