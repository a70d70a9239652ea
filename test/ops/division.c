/* Records for tenon/division.h. */
#include "test/harness/harness.h"

static Integer integer_truncated(Integer x, Integer y) { return x / y; }
static Integer integer_remainder(Integer x, Integer y) { return x % y; }
static Integer integer_modulus(Integer x, Integer y) { return (x % y + y) % y; }
static Integer integer_floored(Integer x, Integer y) { return (x - integer_modulus(x, y)) / y; }

static Real real_quotient(Real x, Real y) { return x / y; }
static Value quotient(Value x, Value y) { return x / y; }

static Real modulus(Real x, Real y) {
    Real rest = fmodl(x, y);
    return rest == 0 ? copysignl(0, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}

/* Long division in 128 bits, for quotients from 1 to 2^70. The lowest of the 64 bits kept is set if
 * any after it is, so that rounding again is harmless. */
static Real divide_wholly(Real x, Real y, bool upward) {
    int x_exponent, y_exponent;
    Integer numerator = (Integer)ldexpl(frexpl(x, &x_exponent), 53);
    Integer denominator = (Integer)ldexpl(frexpl(y, &y_exponent), 53);
    numerator <<= x_exponent - y_exponent;
    Integer whole = (numerator + (upward ? denominator - 1 : 0)) / denominator;
    int dropped = 0;
    for (; whole >> 64; dropped++) whole = whole >> 1 | (whole & 1);
    return ldexpl((Real)whole, dropped);
}

static Real whole_quotient(Real x, Real y, bool floored) {
    Real q = x / y;
    bool upward = floored && q < 0;
    if (q == 0 || !(fabsl(q) < 0x1p70L)) return q;
    return copysignl(fabsl(x) < fabsl(y) ? upward : divide_wholly(fabsl(x), fabsl(y), upward), q);
}

static Real truncated(Real x, Real y) { return whole_quotient(x, y, false); }
static Real floored(Real x, Real y) { return whole_quotient(x, y, true); }

static bool is_divisor(tn_dtype dtype, Value y) { return among(dtype, INEXACTS) || y != 0; }

static void zero_divisor(Trial *t) {
    for (tn_dtype dtype = TN_I8; dtype <= TN_U64; dtype++) {
        tn_tensor *x[] = {ONES(dtype, 3), VECTOR(dtype, 1, 0, 2)};
        REFUSES(call_op(t, x), TN_ERROR_RANGE, "zero");
    }
}

#define DIVISION .dtypes = REALS, .domain[1].admits = is_divisor, .refusals = zero_divisor

static const Record records[] = {
    {BINARY(real_divide, .real = real_quotient, .value = quotient), .dtypes = INEXACTS, .ulps = 0.5,
     .gradient = DIFFERENTIABLE},
    {BINARY(truncate_divide, .integer = integer_truncated, .real = truncated), DIVISION,
     .gradient = ZERO_GRADIENT},
    {BINARY(floor_divide, .integer = integer_floored, .real = floored), DIVISION,
     .gradient = ZERO_GRADIENT},
    {BINARY(mod, .integer = integer_remainder, .real = fmodl), DIVISION,
     .gradient = DIFFERENTIABLE},
    {BINARY(truncate_mod, .integer = integer_remainder, .real = fmodl), DIVISION,
     .gradient = DIFFERENTIABLE},
    {BINARY(floor_mod, .integer = integer_modulus, .real = modulus), DIVISION, .ulps = 0.5,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

TEST(the_exact_quotient_is_rounded) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
            tn_tensor *x = VECTOR(dtype, 1, -1, ulp_in(dtype, 0));
            tn_tensor *y = VECTOR(dtype, 0.1L, 0.1L, -1e30L);
            EXPECT_VALUES(tn_floor_divide(x, y), 9, -10, -1);
            EXPECT_VALUES(tn_truncate_divide(x, y), 9, -9, -0.0);
        }
    }
}

/* Quotients on both sides of the last one with a fraction, where the kernels change their method.
 */
LOOP_TEST(quotients_near_the_precision_are_exact, 2) {
    enum { COUNT = 4000 };
    const tn_dtype dtype = _i ? TN_F64 : TN_F32;
    Array x = host_array(dtype, TN_SHAPE(COUNT)), y = host_array(dtype, TN_SHAPE(COUNT));
    Array expected = host_array(dtype, TN_SHAPE(COUNT));
    for (int i = 0; i < COUNT; i++) {
        x.at[i] = round_in(dtype, ldexpl(sinl(i + 1), i % 12 - 5) / ulp_in(dtype, 1));
        y.at[i] = round_in(dtype, cosl(3 * i));
    }
    for (int op = 1; op < COUNT_OF(records); op++) {
        const BinaryForm *form = &records[op].binary;
        for (int i = 0; i < COUNT; i++)
            expected.at[i] = round_in(dtype, form->real(creall(x.at[i]), creall(y.at[i])));
        for (int isa = 0; use_nth_isa(isa); isa++)
            EXPECT_SAME(form->function(tensor_of(&x), tensor_of(&y)), tensor_of(&expected));
    }
}
