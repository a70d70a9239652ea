#ifndef KERNELS_FLOATING_SLOTS_H
#define KERNELS_FLOATING_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *log2, *log10, *log_add_exp, *erfinv, *hypot;
    map_kernel *copysign, *sign_bit, *next_after, *truncate;
    map_kernel *nan_to_num; /* x, then what replaces NaN, +inf and -inf */
} floating_kernels;

extern floating_kernels floating_slots[DTYPE_COUNT];

#endif
