/* Rounding, wrapping and encoding, from the definitions of the formats. */
#include "internal.h"

_Static_assert(LDBL_MANT_DIG >= 64, "the references need a long double that holds 64-bit integers");

typedef struct {
    int digits;       /* of the significand, the leading one included */
    int max_exponent; /* the least normal exponent is 1 minus this */
} FloatFormat;

static FloatFormat float_format(tn_dtype dtype) {
    switch (part_dtype(dtype)) {
    case TN_F16: return (FloatFormat){11, 15};
    case TN_BF16: return (FloatFormat){8, 127};
    case TN_F32: return (FloatFormat){24, 127};
    default: return (FloatFormat){53, 1023};
    }
}

static bool has_sign_bit(tn_dtype dtype) {
    return among(dtype, SIGNED_INTEGERS | ONLY(TN_QI8) | ONLY(TN_QI16) | ONLY(TN_QI32));
}

static int width_of(tn_dtype dtype) { return 8 * (int)tn_dtype_size(dtype); }

static uint64_t twos_complement(Real x) { return x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x; }

static Real from_low_bits(tn_dtype dtype, uint64_t bits) {
    int unused = 64 - width_of(dtype);
    if (has_sign_bit(dtype)) return (int64_t)(bits << unused) >> unused;
    return bits << unused >> unused;
}

tn_dtype part_dtype(tn_dtype dtype) {
    return dtype == TN_C64 ? TN_F32 : dtype == TN_C128 ? TN_F64 : dtype;
}

Real highest_in(tn_dtype dtype) {
    if (dtype == TN_BOOL) return 1;
    if (!among(dtype, INEXACTS)) return UINT64_MAX >> (64 - width_of(dtype) + has_sign_bit(dtype));
    FloatFormat format = float_format(dtype);
    return ldexpl(2 - ldexpl(1, 1 - format.digits), format.max_exponent);
}

Real lowest_in(tn_dtype dtype) {
    if (among(dtype, INEXACTS)) return -highest_in(dtype);
    return has_sign_bit(dtype) ? -highest_in(dtype) - 1 : 0;
}

Real ulp_in(tn_dtype dtype, Real x) {
    FloatFormat format = float_format(dtype);
    int exponent = ilogb((double)x), least = 1 - format.max_exponent;
    if (exponent < least) exponent = least;
    if (exponent > format.max_exponent) exponent = format.max_exponent;
    return ldexp(1, exponent + 1 - format.digits);
}

Real wrap_in(tn_dtype dtype, Integer x) { return from_low_bits(dtype, (uint64_t)x); }

static Real round_to_half(tn_dtype dtype, Real x) {
    if (!isfinite(x)) return x;
    Real ulp = ulp_in(dtype, x), rounded = rintl(x / ulp) * ulp;
    bool overflows = fabsl(rounded) >= (dtype == TN_F16 ? 0x1p16L : 0x1p128L);
    return overflows ? copysignl(INFINITY, x) : rounded;
}

Value round_in(tn_dtype dtype, Value x) {
    switch (dtype) {
    case TN_BOOL: return x != 0;
    case TN_F16:
    case TN_BF16: return round_to_half(dtype, creall(x));
    case TN_F32: return (float)creall(x);
    case TN_F64: return (double)creall(x);
    case TN_C64: return (float complex)x;
    case TN_C128: return (double complex)x;
    default: return wrap_in(dtype, (Integer)creall(x));
    }
}

Value add_in(tn_dtype dtype, Value x, Value y) {
    if (among(dtype, INEXACTS)) return x + y;
    return from_low_bits(dtype, twos_complement(creall(x)) + twos_complement(creall(y)));
}

Value multiply_in(tn_dtype dtype, Value x, Value y) {
    if (among(dtype, COMPLEXES)) return x * y;
    if (among(dtype, FLOATS)) return creall(x) * creall(y);
    return from_low_bits(dtype, twos_complement(creall(x)) * twos_complement(creall(y)));
}

static uint16_t f16_bits(float x) {
    int sign = signbit(x) ? 0x8000 : 0;
    if (!isfinite(x)) return (uint16_t)(sign | (isnan(x) ? 0x7e00 : 0x7c00));
    int exponent = fabsf(x) < 0x1p-14f ? -14 : ilogbf(x);
    /* The leading one of a normal number carries into the exponent field. */
    return (uint16_t)(sign + ((exponent + 14) << 10) + (int)ldexpf(fabsf(x), 10 - exponent));
}

static float f16_value(uint16_t bits) {
    int field = bits >> 10 & 31, fraction = bits & 1023;
    float size = field ? ldexpf((float)(1024 + fraction), field - 25) : (float)fraction * 0x1p-24f;
    if (field == 31) size = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -size : size;
}

typedef union {
    float value;
    uint32_t bits;
} Single;

void encode_value(tn_dtype dtype, Value x, void *element) {
    Real re = creall(x);
    switch (dtype) {
    case TN_F16: *(uint16_t *)element = f16_bits((float)re); break;
    case TN_BF16: *(uint16_t *)element = (uint16_t)((Single){(float)re}.bits >> 16); break;
    case TN_F32: *(float *)element = (float)re; break;
    case TN_F64: *(double *)element = (double)re; break;
    case TN_C64: *(float complex *)element = (float complex)x; break;
    case TN_C128: *(double complex *)element = (double complex)x; break;
    default: memcpy(element, &(uint64_t){twos_complement(re)}, tn_dtype_size(dtype));
    }
}

Value decode_value(tn_dtype dtype, const void *element) {
    uint64_t bits = 0;
    switch (dtype) {
    case TN_F16: return f16_value(*(const uint16_t *)element);
    case TN_BF16: return (Single){.bits = (uint32_t) * (const uint16_t *)element << 16}.value;
    case TN_F32: return *(const float *)element;
    case TN_F64: return *(const double *)element;
    case TN_C64: return *(const float complex *)element;
    case TN_C128: return *(const double complex *)element;
    default: memcpy(&bits, element, tn_dtype_size(dtype)); return from_low_bits(dtype, bits);
    }
}
