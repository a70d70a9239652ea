/* Stands in for the compiler's header in `make test-avx512`: AVX-512 through SIMDe on top of AVX2,
 * and here the intrinsics that SIMDe 0.7.4 lacks. */
#include_next <immintrin.h>

#ifndef TEST_SIMDE_IMMINTRIN_H
#define TEST_SIMDE_IMMINTRIN_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef union {
    __m512i whole;
    __m256i half[2];
    __m128i quarter[4];
    __m512 floats;
    __m512d doubles;
    __m256 half_floats[2];
    __m256d half_doubles[2];
    __m128 quarter_floats[4];
    uint8_t bytes[64];
} emulated_vector;

static inline __m512i emulated_widen_bytes(emulated_vector x, int lane_bytes) {
    emulated_vector wide = {0};
    for (int i = 0; i < 64 / lane_bytes; i++) wide.bytes[i * lane_bytes] = x.bytes[i];
    return wide.whole;
}

static inline __m512i emulated_widen_words(emulated_vector x) {
    emulated_vector wide = {0};
    for (int i = 0; i < 32; i++) wide.bytes[i / 2 * 4 + i % 2] = x.bytes[i];
    return wide.whole;
}

static inline __m128i emulated_low_bytes(emulated_vector x, int lane_bytes) {
    emulated_vector narrow = {0};
    for (int i = 0; i < 64 / lane_bytes; i++) narrow.bytes[i] = x.bytes[i * lane_bytes];
    return narrow.quarter[0];
}

#define _mm512_cvtepu8_epi16(x) emulated_widen_bytes((emulated_vector){.half[0] = x}, 2)
#define _mm512_cvtepu8_epi32(x) emulated_widen_bytes((emulated_vector){.quarter[0] = x}, 4)
#define _mm512_cvtepu16_epi32(x) emulated_widen_words((emulated_vector){.half[0] = x})
#define _mm512_cvtepu8_epi64(x) emulated_widen_bytes((emulated_vector){.quarter[0] = x}, 8)
#define _mm512_cvtepi32_epi8(x) emulated_low_bytes((emulated_vector){x}, 4)
#define _mm512_cvtepi64_epi8(x) emulated_low_bytes((emulated_vector){x}, 8)

static inline __m512d emulated_cvtps_pd(__m256 x) { return __builtin_convertvector(x, __m512d); }
static inline __m256 emulated_cvtpd_ps(__m512d x) { return __builtin_convertvector(x, __m256); }

static inline __m512 emulated_cvtph_ps(__m256i x) {
    const emulated_vector from = {.half[0] = x};
    return (emulated_vector){
        .half_floats = {_mm256_cvtph_ps(from.quarter[0]), _mm256_cvtph_ps(from.quarter[1])}}
        .floats;
}

static inline __m256i emulated_cvtps_ph(__m512 x, int rounding) {
    if (rounding != _MM_FROUND_TO_NEAREST_INT) __builtin_trap();
    const emulated_vector from = {.floats = x};
    return _mm256_set_m128i(_mm256_cvtps_ph(from.half_floats[1], _MM_FROUND_TO_NEAREST_INT),
                            _mm256_cvtps_ph(from.half_floats[0], _MM_FROUND_TO_NEAREST_INT));
}

static inline __m256 emulated_extractf32x8_ps(__m512 x, int half) {
    return (emulated_vector){.floats = x}.half_floats[half];
}

/* Like the instructions, these two touch no byte outside the mask. */
static inline __m512i emulated_mask_loadu_epi8(__m512i others, uint64_t mask, const void *from) {
    emulated_vector x = {others};
    for (; mask; mask &= mask - 1)
        x.bytes[_tzcnt_u64(mask)] = ((const uint8_t *)from)[_tzcnt_u64(mask)];
    return x.whole;
}

static inline void emulated_mask_storeu_epi8(void *to, uint64_t mask, __m512i x) {
    const emulated_vector from = {x};
    for (; mask; mask &= mask - 1) ((uint8_t *)to)[_tzcnt_u64(mask)] = from.bytes[_tzcnt_u64(mask)];
}

/* Like the instruction, it faults on an address that is not aligned. */
static inline void emulated_stream_si512(void *to, __m512i x) {
    if ((uintptr_t)to % sizeof x) __builtin_trap();
    memcpy(to, &x, sizeof x);
}

/* The lanes of x in turn go where the mask is set. */
static inline __m512i emulated_expand(__m512i others, uint64_t mask, __m512i x, int lane_bytes) {
    emulated_vector to = {others};
    const emulated_vector from = {x};
    for (const uint8_t *next = from.bytes; mask; mask &= mask - 1, next += lane_bytes)
        memcpy(to.bytes + _tzcnt_u64(mask) * lane_bytes, next, lane_bytes);
    return to.whole;
}

#define _mm512_mask_expand_epi32(others, mask, x) emulated_expand(others, (__mmask16)(mask), x, 4)
#define _mm512_mask_expand_epi64(others, mask, x) emulated_expand(others, (__mmask8)(mask), x, 8)

#define _mm512_mask_cmp_ps_mask(mask, x, y, test) ((mask)&_mm512_cmp_ps_mask(x, y, test))
#define _mm512_mask_cmp_pd_mask(mask, x, y, test) ((mask)&_mm512_cmp_pd_mask(x, y, test))

/* Only the interval [3/4, 3/2), with NaN for negative numbers. */
static inline double emulated_mantissa(double x) {
    if (x < 0 || isnan(x)) return NAN;
    if (x == 0 || isinf(x)) return copysign(1, x);
    const double m = scalbn(x, -ilogb(x));
    return m < 1.5 ? m : m / 2;
}

static inline double emulated_scaling(double x, double n) {
    return isnan(n) ? n : scalbn(x, (int)floor(fmax(-4096, fmin(n, 4096))));
}

#define EMULATED_BY_LANE(vector, operand, expression)                                              \
    ({                                                                                             \
        vector lanes = (operand);                                                                  \
        for (size_t i = 0; i < sizeof lanes / sizeof lanes[0]; i++) lanes[i] = (expression);       \
        lanes;                                                                                     \
    })

#undef _mm512_getmant_ps
#undef _mm512_getmant_pd
#undef _mm512_scalef_ps
#undef _mm512_scalef_pd
#define _mm512_getexp_ps(x) EMULATED_BY_LANE(__m512, x, logb(lanes[i]))
#define _mm512_getexp_pd(x) EMULATED_BY_LANE(__m512d, x, logb(lanes[i]))
#define _mm512_getmant_ps(x, ...) EMULATED_BY_LANE(__m512, x, emulated_mantissa(lanes[i]))
#define _mm512_getmant_pd(x, ...) EMULATED_BY_LANE(__m512d, x, emulated_mantissa(lanes[i]))
#define _mm512_scalef_ps(x, n) EMULATED_BY_LANE(__m512, x, emulated_scaling(lanes[i], (n)[i]))
#define _mm512_scalef_pd(x, n) EMULATED_BY_LANE(__m512d, x, emulated_scaling(lanes[i], (n)[i]))

static inline float emulated_flush(float x) { return fabsf(x) < 0x1p-126F ? copysignf(0, x) : x; }

static inline float emulated_bf16(emulated_vector x, int i) {
    const emulated_vector wide = {.bytes = {0, 0, x.bytes[2 * i], x.bytes[2 * i + 1]}};
    return emulated_flush(wide.floats[0]);
}

/* Two multiply-adds in each lane, the upper first, which read and write subnormals as 0. */
static inline __m512 emulated_dpbf16_ps(__m512 sums, __m512i a, __m512i b) {
    for (int i = 31; i >= 0; i--)
        sums[i / 2] = emulated_flush(fmaf(emulated_bf16((emulated_vector){a}, i),
                                          emulated_bf16((emulated_vector){b}, i),
                                          emulated_flush(sums[i / 2])));
    return sums;
}

#undef _mm512_dpbf16_ps
#define _mm512_dpbf16_ps emulated_dpbf16_ps

/* SIMDe's own alias takes the wrong number of arguments. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_extractf32x8_ps
#define _mm512_cvtps_pd emulated_cvtps_pd
#define _mm512_cvtpd_ps emulated_cvtpd_ps
#define _mm512_cvtph_ps emulated_cvtph_ps
#define _mm512_cvtps_ph emulated_cvtps_ph
#define _mm512_extractf32x8_ps emulated_extractf32x8_ps
#define _mm512_mask_loadu_epi8 emulated_mask_loadu_epi8
#define _mm512_maskz_loadu_epi8(mask, from) emulated_mask_loadu_epi8((__m512i){0}, mask, from)
#define _mm512_mask_storeu_epi8 emulated_mask_storeu_epi8
#define _mm512_stream_si512 emulated_stream_si512

#endif
