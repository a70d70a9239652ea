#ifndef KERNELS_COMPARE_SLOTS_H
#define KERNELS_COMPARE_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *equal, *not_equal, *less, *less_equal, *greater, *greater_equal, *where;
    map_kernel *is_nan, *is_inf, *is_finite;
    map_kernel *approximately_equal; /* the attribute is the tolerance, a double of 0 or more */
} compare_kernels;

extern compare_kernels compare_slots[DTYPE_COUNT];

#endif
