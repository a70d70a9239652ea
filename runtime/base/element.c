#include "runtime/base/element.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "runtime/base/error.h"

static double f16_to_double(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

double element_to_double(tn_dtype dtype, const void *element) {
    any_element value;
    memcpy(&value, element, dtype_size(dtype));
    if (dtype == TN_BOOL) return value.u8 != 0;
    if (dtype == TN_F16) return f16_to_double(value.u16);
    if (dtype == TN_BF16) value.u32 = (uint32_t)value.u16 << 16;
    switch (part_dtype(computing_dtype(dtype))) {
    case TN_I8: return value.i8;
    case TN_I16: return value.i16;
    case TN_I32: return value.i32;
    case TN_I64: return (double)value.i64;
    case TN_U8: return value.u8;
    case TN_U16: return value.u16;
    case TN_U32: return value.u32;
    case TN_U64: return (double)value.u64;
    case TN_F32: return value.f32;
    default: return value.f64;
    }
}

/* The distance from a value of a half type to its neighbour away from 0. */
static double half_spacing(tn_dtype half, double value) {
    int lowest_exponent = half == TN_F16 ? -14 : -126;
    int exponent = value == 0 ? lowest_exponent : ilogb(value);
    return ldexp(1, (exponent > lowest_exponent ? exponent : lowest_exponent) -
                        (half == TN_F16 ? 10 : 7));
}

double round_to_dtype(tn_dtype dtype, long double value) {
    if (dtype == TN_F32) return (float)value;
    if (dtype == TN_F64 || !isfinite(value)) return (double)value;
    double spacing = half_spacing(dtype, (double)value);
    double rounded = (double)nearbyintl(value / spacing) * spacing;
    return fabs(rounded) > (dtype == TN_F16 ? 65504 : FLT_MAX) ? copysign(INFINITY, rounded)
                                                               : rounded;
}

double value_below(tn_dtype dtype, double value) {
    if (dtype == TN_F32) return nextafterf((float)value, -INFINITY);
    double just_below = nextafter(value, -INFINITY);
    return dtype == TN_F64 ? just_below : value - half_spacing(dtype, just_below);
}

static bool integer_fits(tn_dtype dtype, long double value) {
    long double half_range = (long double)((uint64_t)1 << (8 * dtype_size(dtype) - 1));
    long double lowest = dtype_in(dtype, DTYPES_SIGNED) ? -half_range : 0;
    return value >= lowest && value < lowest + 2 * half_range &&
           value == (value < 0 ? (long double)(int64_t)value : (long double)(uint64_t)value);
}

tn_status element_from_number(const char *function, tn_dtype dtype, long double value,
                              any_element *element) {
    *element = (any_element){.c128 = {0, 0}};
    bool fits = true;
    if (dtype == TN_BOOL) {
        element->u8 = value != 0;
    } else if (dtype_in(dtype, DTYPES_INTEGER)) {
        fits = integer_fits(dtype, value);
        /* Little-endian, so the narrower members are set too. */
        if (fits) element->u64 = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    } else {
        double rounded = round_to_dtype(part_dtype(dtype), value);
        float single = (float)rounded;
        fits = !isinf(rounded) || rounded == value;
        if (part_dtype(dtype) == TN_F64)
            element->f64 = rounded;
        else if (part_dtype(dtype) == TN_F32)
            element->f32 = single;
        else
            narrowing_kernel(dtype)(&(map_run){.out = element, .in = {&single}, .count = 1});
    }
    return fits
               ? TN_OK
               : fail(function, TN_ERROR_RANGE, "%s cannot hold %.19Lg", dtypes[dtype].name, value);
}
