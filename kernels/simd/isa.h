/* Vector types and the wrappers of the instruction set that this object is compiled for. It does
 * not depend on the lane type, so Make precompiles it.
 *
 * Every ISA header offers the same functions; portable.h states what each does. A mask has all bits
 * of a lane set or clear. A `size` argument is a lane's bytes, and a constant after inlining. */
#ifndef KERNELS_SIMD_ISA_H
#define KERNELS_SIMD_ISA_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define PRAGMA(text) _Pragma(#text)
/* UNROLLED is for a loop whose count is constant after inlining. Given a factor, Clang would unroll
 * before. It also finds the vector instruction in a loop over lanes only once that is unrolled, and
 * GCC only while it is not. GCC_UNROLLS is where Clang would shuffle or spill. */
#ifdef __clang__
#define UNROLLED PRAGMA(clang loop unroll(full))
#define OVER_LANES UNROLLED
#define GCC_UNROLLS(factor)
#else
#define UNROLLED PRAGMA(GCC unroll 64)
#define OVER_LANES
#define GCC_UNROLLS(factor) PRAGMA(GCC unroll factor)
#endif
#define RARELY(condition) __builtin_expect((condition), 0)
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b

#if defined(TARGET_avx512)
#define VECTOR_BYTES 64
#elif defined(TARGET_avx2)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

/* Whether one instruction reads or writes any part of a vector. */
#define HAS_MASKED_ACCESS (VECTOR_BYTES == 64)

/* Whether a vector is a whole cache line, so that a short row fills few of its lanes. */
#define HAS_WIDE_VECTORS (VECTOR_BYTES == 64)

/* Whether binade.h is available. With it, exp and log take any operand at full speed. */
#define HAS_BINADE_OPS (VECTOR_BYTES == 64)

typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;
typedef double f64;

#define VECTOR __attribute__((vector_size(VECTOR_BYTES)))
typedef i8 i8v VECTOR;
typedef i16 i16v VECTOR;
typedef i32 i32v VECTOR;
typedef i64 i64v VECTOR;
typedef u8 u8v VECTOR;
typedef u16 u16v VECTOR;
typedef u32 u32v VECTOR;
typedef u64 u64v VECTOR;
typedef f32 f32v VECTOR;
typedef f64 f64v VECTOR;

/* The listed lanes of a and b joined. `indices` is an integer vector type with as many lanes. */
#ifdef __clang__
#define SHUFFLE_BY(indices, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE_BY(indices, a, b, ...) __builtin_shuffle(a, b, (indices){__VA_ARGS__})
#endif

#if defined(TARGET_avx512)
#include "kernels/simd/avx512.h"
#elif defined(TARGET_avx2)
#include "kernels/simd/avx2.h"
#elif defined(TARGET_neon)
#include "kernels/simd/neon.h"
#else
#include "kernels/simd/portable.h"
#endif

#endif
