#ifndef KERNELS_COMPARE_SLOTS_H
#define KERNELS_COMPARE_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *equal, *not_equal, *less, *less_equal, *greater, *greater_equal, *where;
} compare_kernels;

extern compare_kernels compare_slots[DTYPE_COUNT];

#endif
