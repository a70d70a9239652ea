/* The lane type of this object. Make compiles `name.<group>.c` once for each lane type of the group
 * and each ISA, with -DLANE=f32 -DSERVED=SERVED_float and the like. */
#ifndef KERNELS_SIMD_LANE_H
#define KERNELS_SIMD_LANE_H

#include "kernels/registry.h"
#include "kernels/simd/isa.h"

enum {
    DTYPE_i8 = TN_I8,
    DTYPE_i16,
    DTYPE_i32,
    DTYPE_i64,
    DTYPE_u8,
    DTYPE_u16,
    DTYPE_u32,
    DTYPE_u64,
    DTYPE_f32 = TN_F32,
    DTYPE_f64
};
#define LANE_DTYPE ((tn_dtype)JOIN(DTYPE_, LANE))

/* The hundreds give the kind, and the rest the bits. */
#define TRAITS_u8 8
#define TRAITS_u16 16
#define TRAITS_u32 32
#define TRAITS_u64 64
#define TRAITS_i8 108
#define TRAITS_i16 116
#define TRAITS_i32 132
#define TRAITS_i64 164
#define TRAITS_f32 232
#define TRAITS_f64 264
#define LANE_BITS (JOIN(TRAITS_, LANE) % 100)
#define LANE_IS_SIGNED (JOIN(TRAITS_, LANE) > 100)
#define LANE_IS_FLOAT (JOIN(TRAITS_, LANE) > 200)
#define LANES (VECTOR_BYTES * 8 / LANE_BITS)

#if LANE_BITS == 8
#define OF_LANE_WIDTH(kind) kind##8
#elif LANE_BITS == 16
#define OF_LANE_WIDTH(kind) kind##16
#elif LANE_BITS == 32
#define OF_LANE_WIDTH(kind) kind##32
#else
#define OF_LANE_WIDTH(kind) kind##64
#endif

typedef LANE lane;
typedef OF_LANE_WIDTH(i) signed_lane;
typedef OF_LANE_WIDTH(u) unsigned_lane;
typedef lane vec VECTOR;
typedef signed_lane ivec VECTOR;
typedef unsigned_lane uvec VECTOR;
typedef ivec mask;

#if LANE_IS_FLOAT
/* Picks a constant, or a libm function, by precision. */
#if LANE_BITS == 32
#define BY_PRECISION(single, double) single
#else
#define BY_PRECISION(single, double) double
#endif
#define LANE_HIGHEST ((lane)INFINITY)
#define LANE_LOWEST ((lane)-INFINITY)
#define LANE_LARGEST BY_PRECISION(FLT_MAX, DBL_MAX)
#define LANE_SMALLEST_NORMAL BY_PRECISION(FLT_MIN, DBL_MIN)
#define FRACTION_BITS BY_PRECISION(23, 52)
#define EXPONENT_BIAS BY_PRECISION(127, 1023)
#else
#define LANE_HIGHEST ((lane)(UINT64_MAX >> (64 - LANE_BITS + LANE_IS_SIGNED)))
#define LANE_LOWEST ((lane)(-LANE_IS_SIGNED * LANE_HIGHEST - LANE_IS_SIGNED))
#endif

/* The dtypes that a group's kernels serve. */
#define SERVED_real DTYPE_BIT(LANE_DTYPE)
#define SERVED_float SERVED_real
#define SERVED_integer SERVED_real
#define SERVED_one SERVED_real
#define SERVED_wrapping (LANE_IS_FLOAT ? SERVED_real : SERVED_real | SERVED_real >> (TN_U8 - TN_I8))
#define SERVED_unsigned SERVED_wrapping
#define SERVED_bits DTYPES_OF_SIZE(sizeof(lane))
#define SERVED_complex DTYPE_BIT(LANE_BITS == 32 ? TN_C64 : TN_C128)
#define SERVED_half DTYPES_HALF

/* Heads the function that ends a kernel file and puts its kernels in their slots. It runs once for
 * each dtype served. */
#define PROVIDE_KERNELS(dtype)                                                                     \
    static void provide_kernels(tn_dtype dtype);                                                   \
    static const kernel_file this_file KERNEL_FILE_SECTION = {THIS_ISA, SERVED, provide_kernels};  \
    static void provide_kernels(tn_dtype dtype)

#endif
