#ifndef KERNELS_EXPONENTIAL_SLOTS_H
#define KERNELS_EXPONENTIAL_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *exp, *log;
} exponential_kernels;

extern exponential_kernels exponential_slots[DTYPE_COUNT];

#endif
