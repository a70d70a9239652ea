/* Sets of dtypes, as bit masks. */
#ifndef KERNELS_DTYPES_H
#define KERNELS_DTYPES_H

#include "tenon/dtype.h"

typedef uint32_t dtype_set;

#define DTYPE_COUNT (TN_QI32 + 1)
#define DTYPE_BIT(dtype) ((dtype_set)1 << (dtype))
#define DTYPES_FROM(first, last) (DTYPE_BIT((last) + 1) - DTYPE_BIT(first))

enum {
    DTYPES_BOOL = DTYPE_BIT(TN_BOOL),
    DTYPES_SIGNED = DTYPES_FROM(TN_I8, TN_I64),
    DTYPES_INTEGER = DTYPES_FROM(TN_I8, TN_U64),
    DTYPES_INDEX = DTYPES_FROM(TN_I32, TN_I64),
    DTYPES_HALF = DTYPES_FROM(TN_F16, TN_BF16),
    DTYPES_WIDE_FLOAT = DTYPES_FROM(TN_F32, TN_F64),
    DTYPES_FLOAT = DTYPES_FROM(TN_F16, TN_F64),
    DTYPES_COMPLEX = DTYPES_FROM(TN_C64, TN_C128),
    DTYPES_QUANTIZED = DTYPES_FROM(TN_QI8, TN_QI32),
    DTYPES_INEXACT = DTYPES_FLOAT | DTYPES_COMPLEX,
    DTYPES_REAL = DTYPES_INTEGER | DTYPES_FLOAT,
    DTYPES_ORDERED = DTYPES_REAL | DTYPES_QUANTIZED,
    DTYPES_NUMBER = DTYPES_REAL | DTYPES_COMPLEX,
    DTYPES_PLAIN = DTYPES_NUMBER | DTYPES_BOOL,
    DTYPES_ANY = DTYPES_PLAIN | DTYPES_QUANTIZED,

    DTYPES_1_BYTE = DTYPES_BOOL | DTYPE_BIT(TN_I8) | DTYPE_BIT(TN_U8) | DTYPES_FROM(TN_QI8, TN_QU8),
    DTYPES_2_BYTES =
        DTYPES_HALF | DTYPE_BIT(TN_I16) | DTYPE_BIT(TN_U16) | DTYPES_FROM(TN_QI16, TN_QU16),
    DTYPES_4_BYTES = DTYPE_BIT(TN_I32) | DTYPE_BIT(TN_U32) | DTYPE_BIT(TN_F32) | DTYPE_BIT(TN_QI32),
    DTYPES_8_BYTES = DTYPE_BIT(TN_I64) | DTYPE_BIT(TN_U64) | DTYPE_BIT(TN_F64) | DTYPE_BIT(TN_C64)
};

#define DTYPES_OF_SIZE(size)                                                                       \
    ((size) == 1   ? DTYPES_1_BYTE                                                                 \
     : (size) == 2 ? DTYPES_2_BYTES                                                                \
     : (size) == 4 ? DTYPES_4_BYTES                                                                \
                   : DTYPES_8_BYTES)

/* False for a value that is no dtype. */
static inline bool dtype_in(tn_dtype dtype, dtype_set set) {
    return (unsigned)dtype < DTYPE_COUNT && (set & DTYPE_BIT(dtype));
}

#endif
