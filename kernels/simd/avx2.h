/* The wrappers for AVX2 with FMA and F16C. portable.h states what each does. */
#ifndef KERNELS_SIMD_AVX2_H
#define KERNELS_SIMD_AVX2_H

#include "kernels/simd/pieces.h"

#define THIS_ISA ISA_AVX2
#define VECTOR_REGISTERS 16

#define FMA_IS_FUSED 1
INLINE f32v fma_f32(f32v a, f32v b, f32v c) { return _mm256_fmadd_ps(a, b, c); }
INLINE f64v fma_f64(f64v a, f64v b, f64v c) { return _mm256_fmadd_pd(a, b, c); }

INLINE f32v sqrt_f32(f32v x) { return _mm256_sqrt_ps(x); }
INLINE f64v sqrt_f64(f64v x) { return _mm256_sqrt_pd(x); }

INLINE u8v blend(u8v mask, u8v a, u8v b) {
#ifdef __clang__
    return (u8v)_mm256_blendv_epi8((__m256i)b, (__m256i)a, (__m256i)mask);
#else
    /* GCC would compare the mask with 0 before the intrinsic. */
    u8v blended;
    __asm__("vpblendvb %1, %2, %3, %0" : "=x"(blended) : "x"(mask), "xm"(a), "x"(b));
    return blended;
#endif
}

INLINE f32v lesser_f32(f32v a, f32v b) { return _mm256_min_ps(a, b); }
INLINE f64v lesser_f64(f64v a, f64v b) { return _mm256_min_pd(a, b); }
INLINE f32v greater_f32(f32v a, f32v b) { return _mm256_max_ps(a, b); }
INLINE f64v greater_f64(f64v a, f64v b) { return _mm256_max_pd(a, b); }

#define TO_NEAREST (_MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)
INLINE f32v round_f32(f32v x) { return _mm256_round_ps(x, TO_NEAREST); }
INLINE f64v round_f64(f64v x) { return _mm256_round_pd(x, TO_NEAREST); }
INLINE f32v floor_f32(f32v x) { return _mm256_floor_ps(x); }
INLINE f64v floor_f64(f64v x) { return _mm256_floor_pd(x); }

INLINE u64v multiply_halves(u64v a, u64v b) {
    return (u64v)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}

INLINE bool any_set(u8v mask) { return _mm256_movemask_epi8((__m256i)mask) != 0; }

INLINE size_t first_set_byte(u8v mask) {
    return _tzcnt_u32((u32)_mm256_movemask_epi8((__m256i)mask));
}

INLINE f64v widen_low(f32v x) { return _mm256_cvtps_pd(_mm256_castps256_ps128(x)); }
INLINE f64v widen_high(f32v x) { return _mm256_cvtps_pd(_mm256_extractf128_ps(x, 1)); }
INLINE f32v narrow(f64v low, f64v high) {
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}

INLINE f32v load_f16(const u16 *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
}
INLINE void store_f16(u16 *to, f32v x) {
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE u16v upper_halves(u32v first, u32v second) {
    return (u16v)_mm256_permute4x64_epi64(
        _mm256_packus_epi32((__m256i)(first >> 16), (__m256i)(second >> 16)), 0xd8);
}

INLINE u8v load_partial(const void *from, size_t count, size_t size) {
    if (size >= 4) {
        i32v wanted = (i32v){0, 1, 2, 3, 4, 5, 6, 7} < (i32)(count * size / 4);
        return (u8v)_mm256_maskload_epi32(from, (__m256i)wanted);
    }
    u8v x = {0};
    memcpy(&x, from, count * size);
    return x;
}

/* Masked stores are microcoded on AMD. */
INLINE void store_partial(void *to, u8v x, size_t count, size_t size) {
    if (count * size == VECTOR_BYTES) _mm256_storeu_si256(to, (__m256i)x);
    store_pieces(to, (__m256i)x, count * size, size);
}

INLINE void store_streaming(void *to, u8v x) { _mm256_stream_si256(to, (__m256i)x); }

INLINE u8v load_bools(const u8 *from, size_t size) {
    if (size == 1) return (u8v)((u8v)_mm256_loadu_si256((const void *)from) != 0);
    if (size == 2)
        return (u8v)((i16v)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)from)) > 0);
    if (size == 4)
        return (u8v)((i32v)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from)) > 0);
    i32 four;
    memcpy(&four, from, sizeof four);
    return (u8v)((i64v)_mm256_cvtepu8_epi64(_mm_cvtsi32_si128(four)) > 0);
}

INLINE u8v halve_masks(u8v first, u8v second) {
    return (u8v)_mm256_permute4x64_epi64(_mm256_packs_epi16((__m256i)first, (__m256i)second), 0xd8);
}

INLINE void store_bools(u8 *to, u8v mask, size_t size) {
    if (size == 1) {
        _mm256_storeu_si256((void *)to, _mm256_abs_epi8((__m256i)mask));
        return;
    }
    __m128i packed = _mm_packs_epi16(_mm256_castsi256_si128((__m256i)mask),
                                     _mm256_extracti128_si256((__m256i)mask, 1));
    if (size >= 4) packed = _mm_packs_epi16(packed, packed);
    if (size == 8) packed = _mm_packs_epi16(packed, packed);
    packed = _mm_abs_epi8(packed);
    memcpy(to, &packed, VECTOR_BYTES / size);
}

#endif
