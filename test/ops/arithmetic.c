/* Records for tenon/arithmetic.h. */
#include "test/harness/harness.h"

static Integer integer_sum(Integer x, Integer y) { return x + y; }
static Integer integer_difference(Integer x, Integer y) { return x - y; }
static Integer integer_quotient(Integer x, Integer y) { return x / y; }

static Value sum(Value x, Value y) { return x + y; }
static Value difference(Value x, Value y) { return x - y; }
static Value product(const Trial *t, const Value *x) { return multiply_in(t->dtype, x[0], x[1]); }
static Value negative(Value x) { return -x; }
static Value quotient(Value x, Value y) { return x / y; }
static Real real_quotient(Real x, Real y) { return x / y; }

static bool is_divisor(tn_dtype dtype, Value y) { return among(dtype, FLOATS) || y != 0; }

static void divide_refusals(Trial *t) {
    tn_tensor *x[] = {ONES(TN_I32, 3), VECTOR(TN_I32, 1, 0, 2)};
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "zero");
}

static const Record records[] = {
    {BINARY(add, .integer = integer_sum, .value = sum), .dtypes = NUMBERS, .ulps = 0.5,
     .gradient = DIFFERENTIABLE},
    {BINARY(subtract, .integer = integer_difference, .value = difference), .dtypes = NUMBERS,
     .ulps = 0.5, .gradient = DIFFERENTIABLE},
    {BINARY(multiply), .element = product, .dtypes = NUMBERS, .ulps = 0.5,
     .gradient = DIFFERENTIABLE},
    {UNARY(negate, .value = negative), .dtypes = NUMBERS, .gradient = DIFFERENTIABLE},
    {BINARY(divide, .integer = integer_quotient, .real = real_quotient, .value = quotient),
     .dtypes = NUMBERS, .domain[1].admits = is_divisor, .ulps = 0.5, .gradient = DIFFERENTIABLE,
     .refusals = divide_refusals},
};
RECORDS(records)

TEST(complex_division_has_no_intermediate_overflow) {
    static const struct {
        tn_dtype dtype;
        Real scale;
    } cases[] = {
        {TN_C64, 0x1p124L}, {TN_C64, 0x1p-140L}, {TN_C128, 0x1p1020L}, {TN_C128, 0x1p-1060L}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        tn_tensor *x = SCALAR(cases[i].dtype, (11 + 2 * I) * cases[i].scale);
        tn_tensor *y = SCALAR(cases[i].dtype, (3 - 4 * I) * cases[i].scale);
        EXPECT_NEAR(tn_divide(x, y), 8 * ulp_in(cases[i].dtype, 2), 1 + 2 * I);
    }
}
