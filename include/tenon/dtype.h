/* Element types. The headers use these groups: floating-point (float, for short) is f16, bf16, f32
 * and f64; real adds the eight integer types; number adds c64 and c128. The operands of an op share
 * one dtype: nothing is promoted. Integers wrap. f16 and bf16 compute in f32 and round once. */
#ifndef TENON_DTYPE_H
#define TENON_DTYPE_H

#include "base.h"

TN_BEGIN_API

typedef enum {
    TN_NO_DTYPE = -1,
    TN_BOOL = 0, /* one byte; all but 0 are true. Ops compute 0 or 1, and move bytes as they are */
    TN_I8 = 1,
    TN_I16 = 2,
    TN_I32 = 3,
    TN_I64 = 4,
    TN_U8 = 5,
    TN_U16 = 6,
    TN_U32 = 7,
    TN_U64 = 8,
    TN_F16 = 9,   /* IEEE binary16, held in a uint16_t */
    TN_BF16 = 10, /* the upper half of an f32, held in a uint16_t */
    TN_F32 = 11,
    TN_F64 = 12,
    TN_C64 = 13,  /* two f32: real, imaginary */
    TN_C128 = 14, /* two f64 */
    TN_QI8 = 15,  /* quantized: integer codes that stand for a float range */
    TN_QU8 = 16,
    TN_QI16 = 17,
    TN_QU16 = 18,
    TN_QI32 = 19
} tn_dtype;

/* "f32", "qu8" and so on; "none" for a value that is no dtype. */
const char *tn_dtype_name(tn_dtype dtype);

/* Bytes in one element; 0 for a value that is no dtype. */
size_t tn_dtype_size(tn_dtype dtype);

TN_END_API

#endif
