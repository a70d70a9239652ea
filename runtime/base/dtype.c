#include "runtime/base/dtype.h"

#include <stdio.h>

#include "runtime/base/error.h"

const dtype_facts dtypes[DTYPE_COUNT] = {
    [TN_BOOL] = {"bool", 1, TN_U8, TN_BOOL},   [TN_I8] = {"i8", 1, TN_I8, TN_I8},
    [TN_I16] = {"i16", 2, TN_I16, TN_I16},     [TN_I32] = {"i32", 4, TN_I32, TN_I32},
    [TN_I64] = {"i64", 8, TN_I64, TN_I64},     [TN_U8] = {"u8", 1, TN_U8, TN_U8},
    [TN_U16] = {"u16", 2, TN_U16, TN_U16},     [TN_U32] = {"u32", 4, TN_U32, TN_U32},
    [TN_U64] = {"u64", 8, TN_U64, TN_U64},     [TN_F16] = {"f16", 2, TN_F32, TN_F16},
    [TN_BF16] = {"bf16", 2, TN_F32, TN_BF16},  [TN_F32] = {"f32", 4, TN_F32, TN_F32},
    [TN_F64] = {"f64", 8, TN_F64, TN_F64},     [TN_C64] = {"c64", 8, TN_C64, TN_F32},
    [TN_C128] = {"c128", 16, TN_C128, TN_F64}, [TN_QI8] = {"qi8", 1, TN_I8, TN_QI8},
    [TN_QU8] = {"qu8", 1, TN_U8, TN_QU8},      [TN_QI16] = {"qi16", 2, TN_I16, TN_QI16},
    [TN_QU16] = {"qu16", 2, TN_U16, TN_QU16},  [TN_QI32] = {"qi32", 4, TN_I32, TN_QI32},
};

const char *tn_dtype_name(tn_dtype dtype) {
    return dtype_in(dtype, DTYPES_ANY) ? dtypes[dtype].name : "none";
}
size_t tn_dtype_size(tn_dtype dtype) { return dtype_in(dtype, DTYPES_ANY) ? dtype_size(dtype) : 0; }

tn_status check_dtype(const char *function, const char *role, tn_dtype dtype, dtype_set accepted) {
    if (dtype_in(dtype, accepted)) return TN_OK;
    /* What tn_dtype_of gives for NULL keeps the pending error, as NULL itself does. */
    if (dtype == TN_NO_DTYPE && tn_error_code()) return tn_error_code();
    if (!dtype_in(dtype, DTYPES_ANY))
        return fail(function, TN_ERROR_DTYPE, "%d is not a dtype", (int)dtype);
    if (dtype_in(dtype, DTYPES_QUANTIZED) && !(accepted & DTYPES_QUANTIZED))
        return fail(function, TN_ERROR_DTYPE,
                    "%s cannot be %s; convert with tn_quantize and tn_dequantize", role,
                    dtypes[dtype].name);
    char names[DTYPE_COUNT * sizeof ", bool"] = "";
    size_t length = 0;
    for (tn_dtype other = 0; other < DTYPE_COUNT; other++)
        if (dtype_in(other, accepted))
            length += (size_t)snprintf(names + length, sizeof names - length,
                                       length ? ", %s" : "%s", dtypes[other].name);
    return fail(function, TN_ERROR_DTYPE, "%s cannot be %s, only %s", role, dtypes[dtype].name,
                names);
}
