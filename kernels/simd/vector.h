/* What kernels are written in: C's operators on `vec`, and these functions for the rest. */
#ifndef KERNELS_SIMD_VECTOR_H
#define KERNELS_SIMD_VECTOR_H

#include "kernels/simd/lane.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

INLINE size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* Shuffles. Lane i of SHUFFLE(a, b, index) is lane index(i) of a and b joined. */

#define LIST_2(f, i) f(i), f((i) + 1)
#define LIST_4(f, i) LIST_2(f, i), LIST_2(f, (i) + 2)
#define LIST_8(f, i) LIST_4(f, i), LIST_4(f, (i) + 4)
#define LIST_16(f, i) LIST_8(f, i), LIST_8(f, (i) + 8)
#define LIST_32(f, i) LIST_16(f, i), LIST_16(f, (i) + 16)
#define LIST_64(f, i) LIST_32(f, i), LIST_32(f, (i) + 32)
#if LANES == 2
#define EACH_LANE(f) LIST_2(f, 0)
#elif LANES == 4
#define EACH_LANE(f) LIST_4(f, 0)
#elif LANES == 8
#define EACH_LANE(f) LIST_8(f, 0)
#elif LANES == 16
#define EACH_LANE(f) LIST_16(f, 0)
#elif LANES == 32
#define EACH_LANE(f) LIST_32(f, 0)
#else
#define EACH_LANE(f) LIST_64(f, 0)
#endif

#define SHUFFLE(a, b, index) SHUFFLE_BY(ivec, a, b, EACH_LANE(index))

/* Unzipping and zipping two vectors. */
#define EVEN_LANES(i) (2 * (i))
#define ODD_LANES(i) (2 * (i) + 1)
#define FIRST_PAIRS(i) ((i) / 2 + (i) % 2 * LANES)
#define LAST_PAIRS(i) (FIRST_PAIRS(i) + LANES / 2)

#define SAME_LANE(i) (i)
INLINE ivec lane_indices(void) { return (ivec){EACH_LANE(SAME_LANE)}; }

/* Lane i goes to lane i ^ distance, for a constant power of two below LANES. */
#define FLIP_1(i) (((i) ^ 1) % LANES)
#define FLIP_2(i) (((i) ^ 2) % LANES)
#define FLIP_4(i) (((i) ^ 4) % LANES)
#define FLIP_8(i) (((i) ^ 8) % LANES)
#define FLIP_16(i) (((i) ^ 16) % LANES)
#define FLIP_32(i) (((i) ^ 32) % LANES)
INLINE vec swap_lanes(vec x, int distance) {
    switch (distance) {
    case 1: return SHUFFLE(x, x, FLIP_1);
    case 2: return SHUFFLE(x, x, FLIP_2);
    case 4: return SHUFFLE(x, x, FLIP_4);
    case 8: return SHUFFLE(x, x, FLIP_8);
    case 16: return SHUFFLE(x, x, FLIP_16);
    default: return SHUFFLE(x, x, FLIP_32);
    }
}

/* Combines all lanes in a balanced tree. */
INLINE lane fold_lanes(vec x, vec (*combine)(vec, vec)) {
    UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2) x =
        combine(x, swap_lanes(x, distance));
    return x[0];
}

INLINE vec plus(vec a, vec b) { return a + b; }
INLINE lane sum_lanes(vec x) { return fold_lanes(x, plus); }

/* x86 cannot multiply bytes, and compilers would shuffle them apart. In pairs they need no moving:
 * the even bytes' products end in the lower halves, and the odd bytes' in the upper. */
INLINE vec times(vec a, vec b) {
#if LANE_BITS == 8 && defined(__x86_64__)
    const u16v x = (u16v)a, y = (u16v)b;
    return (vec)((x * y & 0xff) | (x >> 8) * (y & 0xff00));
#else
    return a * b;
#endif
}

/* Masks */

INLINE vec splat(lane x) { return x - (vec){0}; } /* subtracting keeps -0 */
INLINE bool any(mask m) { return any_set((u8v)m); }
INLINE size_t first_set(mask m) { return first_set_byte((u8v)m) / sizeof(lane); }
INLINE vec choose(mask m, vec a, vec b) {
    /* Only in the lanes' own type do compilers see that a mask register will do. */
    if (HAS_MASKED_ACCESS) return (vec)((m & (mask)a) | (~m & (mask)b));
    return (vec)blend((u8v)m, (u8v)a, (u8v)b);
}
INLINE vec zero_unless(mask m, vec x) { return (vec)(m & (mask)x); }
INLINE mask first_lanes(size_t count) { return lane_indices() < (signed_lane)count; }

/* Memory. Addresses need only a lane's alignment. The _first forms take a count from 1 to LANES. */

INLINE vec load(const lane *from) {
    vec x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void store(lane *to, vec x) { memcpy(to, &x, sizeof x); }

/* Half a vector from each place. */
INLINE vec load_halves(const lane *lower, const lane *upper) {
#if defined(TARGET_avx512)
    return (vec)_mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256((const void *)lower)),
                                   _mm256_loadu_si256((const void *)upper), 1);
#else
    vec x;
    memcpy(&x, lower, sizeof x / 2);
    memcpy((char *)&x + sizeof x / 2, upper, sizeof x / 2);
    return x;
#endif
}

INLINE vec load_first(const lane *from, size_t count, lane padding) {
#if defined(TARGET_avx512)
    if (__builtin_constant_p(count) && count == LANES) return load(from);
    return (vec)_mm512_mask_loadu_epi8((__m512i)splat(padding), first_bytes(count * sizeof(lane)),
                                       from);
#else
    if (count == LANES) return load(from);
    return choose(first_lanes(count), (vec)load_partial(from, count, sizeof(lane)), splat(padding));
#endif
}

INLINE void store_first(lane *to, vec x, size_t count) {
    if (count == LANES)
        store(to, x);
    else
        store_partial(to, (u8v)x, count, sizeof(lane));
}

/* For short rows, one after another. A masked store would hold up, for several nanoseconds, any
 * load within a whole vector of it, or of the same place in another page. */
INLINE void update_first(lane *to, vec x, size_t count) {
#if defined(TARGET_avx512)
    const size_t bytes = count * sizeof(lane);
    __m256i rest = _mm512_castsi512_si256((__m512i)x);
    if (count == LANES) {
        store(to, x);
        return;
    }
    if (bytes & 32) {
        _mm256_storeu_si256((void *)to, rest);
        rest = _mm512_extracti64x4_epi64((__m512i)x, 1);
    }
    store_pieces((u8 *)to + (bytes & 32), rest, bytes, sizeof(lane));
#else
    store_first(to, x, count);
#endif
}

#if LANE_IS_FLOAT

/* These take f32v or f64v, so that an f32 kernel can do part of its work in f64. */
#define FOR_FLOATS(name, x) _Generic((x), f32v : name##_f32, f64v : name##_f64)
#define vfma(a, b, c) FOR_FLOATS(fma, a)(a, b, c)
#define vsqrt(x) FOR_FLOATS(sqrt, x)(x)
#define vround(x) FOR_FLOATS(round, x)(x)
#define vfloor(x) FOR_FLOATS(floor, x)(x)
#define lesser(a, b) FOR_FLOATS(lesser, a)(a, b)
#define greater(a, b) FOR_FLOATS(greater, a)(a, b)

#define SIGN_BIT ((unsigned_lane)1 << (LANE_BITS - 1))

INLINE mask is_nan(vec x) { return (mask)(x != x); } /* NOLINT(misc-redundant-expression) */
INLINE vec vabs(vec x) { return (vec)((uvec)x & ~SIGN_BIT); }
INLINE mask is_finite(vec x) { return (mask)(vabs(x) <= LANE_LARGEST); }

/* x, negated where the sign bit of `sign` is set. */
INLINE vec flip_sign(vec x, vec sign) { return (vec)((uvec)x ^ ((uvec)sign & SIGN_BIT)); }

/* c[0] + c[1] x + c[2] x^2 + ..., by Horner's rule. */
INLINE vec horner(vec x, const lane *c, size_t count) {
    vec sum = splat(c[count - 1]);
    UNROLLED for (size_t i = count - 1; i > 0; i--) sum = vfma(sum, x, splat(c[i - 1]));
    return sum;
}
#define POLYNOMIAL(x, coefficients) horner(x, coefficients, COUNT_OF(coefficients))

#else

INLINE mask is_nan(vec x) { return (mask)x & 0; }

/* GCC finds the single instruction only in a loop, and Clang only in a compare and a blend. Few
 * ISAs have one for 64 bits. */
#ifdef __clang__
#define ORDERS_BY_BLEND 1
#else
#define ORDERS_BY_BLEND (LANE_BITS == 64)
#endif

INLINE vec lesser(vec a, vec b) {
    if (ORDERS_BY_BLEND) return choose((mask)(a < b), a, b);
    vec result = a;
    for (int i = 0; i < LANES; i++) result[i] = (lane)(a[i] < b[i] ? a[i] : b[i]);
    return result;
}

INLINE vec greater(vec a, vec b) {
    if (ORDERS_BY_BLEND) return choose((mask)(a > b), a, b);
    vec result = a;
    for (int i = 0; i < LANES; i++) result[i] = (lane)(a[i] > b[i] ? a[i] : b[i]);
    return result;
}

#endif

#endif
