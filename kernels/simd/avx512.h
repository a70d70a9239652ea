/* The wrappers for AVX-512 F, BW, DQ and VL. portable.h states what each does. */
#ifndef KERNELS_SIMD_AVX512_H
#define KERNELS_SIMD_AVX512_H

#include "kernels/simd/pieces.h"

#define THIS_ISA ISA_AVX512
#define VECTOR_REGISTERS 32

#define FMA_IS_FUSED 1
INLINE f32v fma_f32(f32v a, f32v b, f32v c) { return _mm512_fmadd_ps(a, b, c); }
INLINE f64v fma_f64(f64v a, f64v b, f64v c) { return _mm512_fmadd_pd(a, b, c); }

INLINE f32v sqrt_f32(f32v x) { return _mm512_sqrt_ps(x); }
INLINE f64v sqrt_f64(f64v x) { return _mm512_sqrt_pd(x); }

INLINE u8v blend(u8v mask, u8v a, u8v b) { return (mask & a) | (~mask & b); }

INLINE f32v lesser_f32(f32v a, f32v b) { return _mm512_min_ps(a, b); }
INLINE f64v lesser_f64(f64v a, f64v b) { return _mm512_min_pd(a, b); }
INLINE f32v greater_f32(f32v a, f32v b) { return _mm512_max_ps(a, b); }
INLINE f64v greater_f64(f64v a, f64v b) { return _mm512_max_pd(a, b); }

#define TO_NEAREST (_MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)
#define DOWNWARD (_MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)
INLINE f32v round_f32(f32v x) { return _mm512_roundscale_ps(x, TO_NEAREST); }
INLINE f64v round_f64(f64v x) { return _mm512_roundscale_pd(x, TO_NEAREST); }
INLINE f32v floor_f32(f32v x) { return _mm512_roundscale_ps(x, DOWNWARD); }
INLINE f64v floor_f64(f64v x) { return _mm512_roundscale_pd(x, DOWNWARD); }

INLINE u64v multiply_halves(u64v a, u64v b) {
    return (u64v)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}

INLINE bool any_set(u8v mask) { return _mm512_movepi8_mask((__m512i)mask) != 0; }

INLINE size_t first_set_byte(u8v mask) { return _tzcnt_u64(_mm512_movepi8_mask((__m512i)mask)); }

INLINE f64v widen_low(f32v x) { return _mm512_cvtps_pd(_mm512_castps512_ps256(x)); }
INLINE f64v widen_high(f32v x) { return _mm512_cvtps_pd(_mm512_extractf32x8_ps(x, 1)); }
INLINE f32v narrow(f64v low, f64v high) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high),
                              1);
}

INLINE f32v load_f16(const u16 *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
}
INLINE void store_f16(u16 *to, f32v x) {
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE u16v upper_halves(u32v first, u32v second) {
    const i64v in_order = {0, 2, 4, 6, 1, 3, 5, 7};
    return (u16v)_mm512_permutexvar_epi64(
        (__m512i)in_order, _mm512_packus_epi32((__m512i)(first >> 16), (__m512i)(second >> 16)));
}

INLINE __mmask64 first_bytes(size_t bytes) { return _bzhi_u64(UINT64_MAX, (unsigned)bytes); }

INLINE u8v load_partial(const void *from, size_t count, size_t size) {
    return (u8v)_mm512_maskz_loadu_epi8(first_bytes(count * size), from);
}
INLINE void store_partial(void *to, u8v x, size_t count, size_t size) {
    _mm512_mask_storeu_epi8(to, first_bytes(count * size), (__m512i)x);
}

INLINE void store_streaming(void *to, u8v x) { _mm512_stream_si512(to, (__m512i)x); }

INLINE u8v load_bools(const u8 *from, size_t size) {
    if (size == 1) return (u8v)((u8v)_mm512_loadu_si512(from) != 0);
    if (size == 2)
        return (u8v)((i16v)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)from)) > 0);
    if (size == 4)
        return (u8v)((i32v)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from)) > 0);
    return (u8v)((i64v)_mm512_cvtepu8_epi64(_mm_loadl_epi64((const void *)from)) > 0);
}

INLINE u8v halve_masks(u8v first, u8v second) {
    const i64v in_order = {0, 2, 4, 6, 1, 3, 5, 7};
    return (u8v)_mm512_permutexvar_epi64((__m512i)in_order,
                                         _mm512_packs_epi16((__m512i)first, (__m512i)second));
}

INLINE void store_bools(u8 *to, u8v mask, size_t size) {
    __m512i ones = (__m512i)(mask & 1);
    if (size == 1) _mm512_storeu_si512(to, ones);
    if (size == 2) _mm256_storeu_si256((void *)to, _mm512_cvtepi16_epi8(ones));
    if (size == 4) _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8(ones));
    if (size == 8) _mm_storel_epi64((void *)to, _mm512_cvtepi64_epi8(ones));
}

#endif
