/* Products of bytes, summed in fours into 32-bit lanes, and loads and stores of narrow lanes.
 *
 * multiply_byte_pairs  u[2i] s[2i] + u[2i + 1] s[2i + 1] in 16-bit lane i, where that must fit
 * add_word_pairs       x[2i] + x[2i + 1] in 32-bit lane i
 * add_byte_dots        adds the four products in each 32-bit lane to its sum, in one instruction.
 *                      Only if processor_has_byte_dots. It reads `u` as signed if
 *                      BYTE_DOTS_ARE_SIGNED.
 * add_word_products    adds a[2i] b[2i] + a[2i + 1] b[2i + 1] to sum i; no factor is -2^15
 * add_bf16_dots        the same for bf16 and f32 sums, with subnormals read and written as 0. Only
 *                      if processor_has_bf16_dots. If BF16_DOTS_ARE_FMAS, it is two multiply-adds,
 *                      of which the upper comes first. Otherwise both sums round to odd.
 * load_bytes_as_u32    one byte for each lane, zero-extended
 * load_bf16            a bf16 for each f32 lane
 * store_low_bytes      the lowest byte of each 32-bit lane
 *
 * The dot products are written as assembly, so that no object needs other compiler flags. */
#ifndef KERNELS_SIMD_BYTES_H
#define KERNELS_SIMD_BYTES_H

#include "kernels/simd/isa.h"

#ifdef TARGET_portable
#define MAY_HAVE_BYTE_DOTS 0
#else
#define MAY_HAVE_BYTE_DOTS 1
#endif

/* Whether multiply_byte_pairs is one instruction. */
#if defined(TARGET_avx512) || defined(TARGET_avx2)
#define HAS_BYTE_PAIRS 1
#else
#define HAS_BYTE_PAIRS 0
#endif

#if defined(TARGET_avx512) || defined(TARGET_neon)
#define MAY_HAVE_BF16_DOTS 1
#else
#define MAY_HAVE_BF16_DOTS 0
#endif

#ifdef TARGET_neon
#define BYTE_DOTS_ARE_SIGNED 1
#define BF16_DOTS_ARE_FMAS 0
/* Clang 14 assembles sdot and bfdot only if the whole object may use them. So they are spelled as
 * their encodings, from the numbers of their registers. */
#define ARM_DOTS(encoding, sums, a, b)                                                             \
    __asm__ volatile(".inst " #encoding                                                            \
                     " | .Lnumber_%0 | (.Lnumber_%1 << 5) | (.Lnumber_%2 << 16)"                   \
                     : "+w"(sums)                                                                  \
                     : "w"(a), "w"(b))
__asm__(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,"
        "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lnumber_v\\n, \\n\n"
        ".endr");
#else
#define BYTE_DOTS_ARE_SIGNED 0
#define BF16_DOTS_ARE_FMAS MAY_HAVE_BF16_DOTS
#endif

INLINE i16v multiply_byte_pairs(u8v u, i8v s) {
#if defined(TARGET_avx512)
    return (i16v)_mm512_maddubs_epi16((__m512i)u, (__m512i)s);
#elif defined(TARGET_avx2)
    return (i16v)_mm256_maddubs_epi16((__m256i)u, (__m256i)s);
#else
    return (i16v)(((u16v)u & 0xff) * (u16v)((i16v)((u16v)s << 8) >> 8) +
                  ((u16v)u >> 8) * (u16v)((i16v)s >> 8));
#endif
}

INLINE i32v add_word_pairs(i16v x) {
#if defined(TARGET_avx512)
    return (i32v)_mm512_madd_epi16((__m512i)x, _mm512_set1_epi16(1));
#elif defined(TARGET_avx2)
    return (i32v)_mm256_madd_epi16((__m256i)x, _mm256_set1_epi16(1));
#elif defined(TARGET_neon)
    return vpaddlq_s16(x);
#else
    return ((i32v)((u32v)x << 16) >> 16) + ((i32v)x >> 16);
#endif
}

INLINE i32v add_byte_dots(i32v sums, u8v u, i8v s) {
#if defined(TARGET_avx512) && defined(__AVX512F__) /* not under emulation */
    __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(u), "v"(s));
#elif defined(TARGET_avx512)
    sums = (i32v)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)u, (__m512i)s);
#elif defined(TARGET_avx2)
    __asm__ volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(u), "x"(s));
#elif defined(TARGET_neon)
    ARM_DOTS(0x4e809400, sums, u, s);
#else
    for (int i = 0; i < VECTOR_BYTES; i++) sums[i / 4] += u[i] * s[i];
#endif
    return sums;
}

INLINE u32v add_word_products(u32v sums, i16v a, i16v b) {
#if defined(TARGET_avx512)
    return sums + (u32v)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(TARGET_avx2)
    return sums + (u32v)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(TARGET_neon)
    return sums +
           (u32v)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#else
    return sums + (u32v)(((i32v)((u32v)a << 16) >> 16) * ((i32v)((u32v)b << 16) >> 16) +
                         ((i32v)a >> 16) * ((i32v)b >> 16));
#endif
}

/* The sums are the bits of f32. With a cast on either side, GCC would move them about. */
INLINE u32v add_bf16_dots(u32v sums, u16v a, u16v b) {
#if defined(TARGET_avx512) && defined(__AVX512F__)
    __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif defined(TARGET_avx512)
    sums = (u32v)_mm512_dpbf16_ps((f32v)sums, (__m512i)a, (__m512i)b);
#elif defined(TARGET_neon)
    ARM_DOTS(0x6e40fc00, sums, a, b);
#else
    (void)a, (void)b;
#endif
    return sums;
}

INLINE u32v load_bytes_as_u32(const u8 *from) {
#if defined(TARGET_avx512)
    return (u32v)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
#elif defined(TARGET_avx2)
    return (u32v)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
#elif defined(TARGET_neon)
    u32 four;
    memcpy(&four, from, sizeof four);
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four))));
#else
    return (u32v){from[0], from[1], from[2], from[3]};
#endif
}

INLINE f32v load_bf16(const u16 *from) {
#if defined(TARGET_avx512)
    return (f32v)((u32v)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from)) << 16);
#elif defined(TARGET_avx2)
    /* One shuffle of a broadcast, where widening and shifting would be two steps. */
    const i8v places = {-1, -1, 0, 1, -1, -1, 2,  3,  -1, -1, 4,  5,  -1, -1, 6,  7,
                        -1, -1, 8, 9, -1, -1, 10, 11, -1, -1, 12, 13, -1, -1, 14, 15};
    return (f32v)_mm256_shuffle_epi8(
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)from)), (__m256i)places);
#elif defined(TARGET_neon)
    return (f32v)vshll_n_u16(vld1_u16(from), 16);
#else
    u64 four;
    memcpy(&four, from, sizeof four);
    return (f32v)SHUFFLE_BY(u16v, (u16v){0}, (u16v)(u64v){four}, 0, 8, 1, 9, 2, 10, 3, 11);
#endif
}

INLINE void store_low_bytes(void *to, u32v x) {
#if defined(TARGET_avx512)
    _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)x));
#elif defined(TARGET_avx2)
    const __m256i fours = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64(
        to, _mm_unpacklo_epi32(_mm256_castsi256_si128(fours), _mm256_extracti128_si256(fours, 1)));
#else
    OVER_LANES for (int i = 0; i < 4; i++)((u8 *)to)[i] = (u8)x[i];
#endif
}

#endif
