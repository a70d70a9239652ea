#ifndef KERNELS_CAST_SLOTS_H
#define KERNELS_CAST_SLOTS_H

#include "kernels/signatures.h"

/* Halves and complex numbers meet other dtypes through a carrier: f32, or the type of a part. */
typedef struct {
    /* From a carrier or an integer: to any of those, and bool. From a half: to its carrier. From a
     * complex dtype: to its carrier, the other complex dtype, and bool. */
    map_kernel *to[DTYPE_COUNT];
    map_kernel *from_carrier;
    /* To f32, with the last bit set if inexact, so that a second rounding to a half is right. */
    map_kernel *to_odd_f32;
} cast_kernels;

extern cast_kernels cast_slots[DTYPE_COUNT];

#endif
