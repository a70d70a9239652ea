#ifndef KERNELS_CAST_BF16_H
#define KERNELS_CAST_BF16_H

#include "kernels/simd/isa.h"

/* Leaves the nearest bf16, ties to even, in the upper half of each lane. A NaN stays one. */
INLINE u32v round_to_bf16(f32v x) {
    u32v nearest_even = (u32v)x + 0x7fff + ((u32v)x >> 16 & 1);
    return nearest_even | (u32v)(x != x); /* NOLINT(misc-redundant-expression) */
}

#endif
