/* Single elements, as C numbers. */
#ifndef RUNTIME_BASE_ELEMENT_H
#define RUNTIME_BASE_ELEMENT_H

#include "runtime/base/dtype.h"

/* Room for an element of any dtype. */
typedef union {
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32, c64[2];
    double f64, c128[2];
} any_element;

/* The value of a bool or real element, the code of a quantized one, or the real part. */
double element_to_double(tn_dtype dtype, const void *element);

/* The nearest value of a floating-point dtype, halves to even; infinite on overflow. */
double round_to_dtype(tn_dtype dtype, long double value);

/* The next value of a floating-point dtype below one of its values. */
double value_below(tn_dtype dtype, double value);

/* Converts to a dtype that is not quantized. TN_ERROR_RANGE if `value` overflows it, or is no
 * integer and the dtype is. long double holds every double and every 64-bit integer. */
tn_status element_from_number(const char *function, tn_dtype dtype, long double value,
                              any_element *element);

#endif
