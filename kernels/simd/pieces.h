/* Part of an x86 vector, stored as a half, a quarter and so on. */
#ifndef KERNELS_SIMD_PIECES_H
#define KERNELS_SIMD_PIECES_H

#include <immintrin.h>

/* The first `bytes` % 32, which are lanes of `size` bytes. */
INLINE void store_pieces(u8 *at, __m256i x, size_t bytes, size_t size) {
    __m128i rest = _mm256_castsi256_si128(x);
    if (bytes & 16) {
        _mm_storeu_si128((void *)at, rest);
        rest = _mm256_extracti128_si256(x, 1);
        at += 16;
    }
    if (bytes & 8) {
        _mm_storel_epi64((void *)at, rest);
        rest = _mm_unpackhi_epi64(rest, rest);
        at += 8;
    }
    u64 last = (u64)_mm_cvtsi128_si64(rest);
    UNROLLED for (size_t piece = 4; piece >= size; piece /= 2) {
        if (!(bytes & piece)) continue;
        memcpy(at, &last, piece);
        last >>= 8 * piece;
        at += piece;
    }
}

#endif
