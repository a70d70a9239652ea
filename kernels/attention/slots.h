#ifndef KERNELS_ATTENTION_SLOTS_H
#define KERNELS_ATTENTION_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *forward;
} attention_kernels;

extern attention_kernels attention_slots[DTYPE_COUNT];

#endif
