/* Vectors of lanes from the dtype that they are stored in: the lanes' own, or f16 or bf16. */
#ifndef KERNELS_SIMD_STORED_H
#define KERNELS_SIMD_STORED_H

#include "kernels/simd/vector.h"

INLINE size_t stored_size(tn_dtype dtype) { return dtype == LANE_DTYPE ? sizeof(lane) : 2; }

INLINE vec load_stored(tn_dtype dtype, const void *from) {
    if (LANE_BITS == 64 || dtype == LANE_DTYPE) return load(from);
    if (dtype == TN_F16) return (vec)load_f16(from);
#if defined(TARGET_avx2)
    return (vec)((u32v)_mm256_cvtepu16_epi32(_mm_loadu_si128(from)) << 16);
#elif defined(TARGET_avx512) && defined(__AVX512F__) /* not under emulation */
    return (vec)((u32v)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from)) << 16);
#else
    u16 __attribute__((vector_size(VECTOR_BYTES / 2))) halves;
    memcpy(&halves, from, sizeof halves);
    return (vec)(__builtin_convertvector(halves, u32v) << 16);
#endif
}

#endif
