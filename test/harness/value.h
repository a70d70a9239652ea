/* Elements of every dtype in one wide type, with arithmetic that owes nothing to the library. */
#ifndef TEST_VALUE_H
#define TEST_VALUE_H

#include <complex.h>
#include <tenon.h>

/* Real holds every 64-bit integer exactly. A quantized element is its code. */
typedef long double Real;
typedef long double complex Value;
__extension__ typedef __int128 Integer;

enum { DTYPE_COUNT = TN_QI32 + 1 };

/* Sets of dtypes, joined by |. */
#define ONLY(dtype) (1 << (dtype))
enum {
    BOOLS = ONLY(TN_BOOL),
    SIGNED_INTEGERS = ONLY(TN_I8) | ONLY(TN_I16) | ONLY(TN_I32) | ONLY(TN_I64),
    INTEGERS = SIGNED_INTEGERS | ONLY(TN_U8) | ONLY(TN_U16) | ONLY(TN_U32) | ONLY(TN_U64),
    HALVES = ONLY(TN_F16) | ONLY(TN_BF16),
    FLOATS = HALVES | ONLY(TN_F32) | ONLY(TN_F64),
    COMPLEXES = ONLY(TN_C64) | ONLY(TN_C128),
    QUANTIZED = ONLY(TN_QI8) | ONLY(TN_QU8) | ONLY(TN_QI16) | ONLY(TN_QU16) | ONLY(TN_QI32),
    INEXACTS = FLOATS | COMPLEXES,
    REALS = INTEGERS | FLOATS,
    NUMBERS = REALS | COMPLEXES,
    ANYTHING = BOOLS | NUMBERS | QUANTIZED
};

static inline bool among(tn_dtype dtype, int set) { return ONLY(dtype) & set; }

/* Unlike re + im * I, this keeps infinities and signed zeros. */
static inline Value complex_value(Real re, Real im) { return __builtin_complex(re, im); }

/* f32 for c64, f64 for c128, and any other dtype itself. */
tn_dtype part_dtype(tn_dtype dtype);

/* The extreme finite values. */
Real lowest_in(tn_dtype dtype);
Real highest_in(tn_dtype dtype);

/* The gap between floats of `dtype` around `x`: 1 gives the epsilon, 0 the least subnormal. */
Real ulp_in(tn_dtype dtype, Real x);

/* `x` modulo the width of an integer dtype. */
Real wrap_in(tn_dtype dtype, Integer x);

/* The nearest float, ties to even. For integers it truncates and wraps. */
Value round_in(tn_dtype dtype, Value x);

/* These wrap for integers, and keep the full precision of Value otherwise. */
Value add_in(tn_dtype dtype, Value x, Value y);
Value multiply_in(tn_dtype dtype, Value x, Value y);

/* Between a value that the dtype holds exactly and its bytes. */
void encode_value(tn_dtype dtype, Value x, void *element);
Value decode_value(tn_dtype dtype, const void *element);

#endif
