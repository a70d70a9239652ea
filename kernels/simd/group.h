/* Splats that share one load: 16 bytes are repeated across a vector, and a shuffle picks a lane. */
#ifndef KERNELS_SIMD_GROUP_H
#define KERNELS_SIMD_GROUP_H

#include "kernels/simd/opaque.h"
#include "kernels/simd/transpose.h"

INLINE vec load_group(const lane *from) {
#if defined(TARGET_avx512)
    return opaque((vec)_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)from)));
#else
    vec x = {0};
    UNROLLED for (int i = 0; i < LANES; i++) x[i] = from[i % GROUP_LANES];
    return x;
#endif
}

#define IN_GROUP(i, index) ((i) / GROUP_LANES * GROUP_LANES + (index) % GROUP_LANES)
#define FIRST_IN_GROUP(i) IN_GROUP(i, 0)
#define SECOND_IN_GROUP(i) IN_GROUP(i, 1)
#define THIRD_IN_GROUP(i) IN_GROUP(i, 2)
#define FOURTH_IN_GROUP(i) IN_GROUP(i, 3)

/* For lanes of 4 or 8 bytes, and a constant index. */
INLINE vec splat_from_group(vec group, int index) {
    switch (index) {
    case 0: return SHUFFLE(group, group, FIRST_IN_GROUP);
    case 1: return SHUFFLE(group, group, SECOND_IN_GROUP);
    case 2: return SHUFFLE(group, group, THIRD_IN_GROUP);
    default: return SHUFFLE(group, group, FOURTH_IN_GROUP);
    }
}

#endif
