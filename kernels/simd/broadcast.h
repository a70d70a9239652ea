/* One element from memory into every lane. */
#ifndef KERNELS_SIMD_BROADCAST_H
#define KERNELS_SIMD_BROADCAST_H

#include "kernels/simd/vector.h"

/* x86 broadcasts a float with a load alone, where an integer takes a shuffle unit too. */
INLINE vec broadcast(const lane *from) {
#if defined(TARGET_avx2) && LANE_BITS == 32 && !LANE_IS_FLOAT
    return (vec)_mm256_broadcast_ss((const float *)from);
#else
    return splat(*from);
#endif
}

#endif
