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

static bool is_divisor(tn_dtype dtype, Value y) { return among(dtype, INEXACTS) || y != 0; }

static void divide_refusals(Trial *t) {
    tn_tensor *x[] = {ONES(TN_I32, 3), VECTOR(TN_I32, 1, 0, 2)};
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "zero");
}

static Value square(const Trial *t, const Value *x) { return multiply_in(t->dtype, x[0], x[0]); }
static Integer integer_size(Integer x) { return x < 0 ? -x : x; }
static Value size(Value x) { return cabsl(x); }
static Real real_sign(Real x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
static Value direction(Value x) { return x == 0 ? x : x / cabsl(x); }
static Real real_reciprocal(Real x) { return 1 / x; }
static Value reciprocal(Value x) { return 1 / x; }
static Real real_reciprocal_root(Real x) { return 1 / sqrtl(x); }
static Value reciprocal_root(Value x) { return 1 / csqrtl(x); }

static Value squared_distance(const Trial *t, const Value *x) {
    Value distance = cabsl(x[0] - x[1]);
    return multiply_in(t->dtype, distance, distance);
}

static Real larger(Real x, Real y) { return isnan(x) || x > y || (x == y && signbit(y)) ? x : y; }
static Real smaller(Real x, Real y) { return isnan(x) || x < y || (x == y && signbit(x)) ? x : y; }

static void draw_scalar_and_tensor(Trial *t) {
    draw_operand(t, t->dtype, TN_SCALAR);
    draw_operand(t, t->dtype, draw_shape(t, 0, 4));
}

static tn_tensor *scalar_mul(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_scalar_mul(x[0], x[1]);
}

static void multiples(Trial *t) {
    Array *y = add_result(t, t->dtype, t->in[1].shape);
    for (int64_t i = 0; i < y->count; i++)
        y->at[i] = multiply_in(t->dtype, t->in[0].at[0], t->in[1].at[i]);
}

static void scalar_mul_refusals(Trial *t) {
    REFUSES(tn_scalar_mul(ONES(t->dtype, 1), ONES(t->dtype, 3)), TN_ERROR_SHAPE, "[1]");
    REFUSES(tn_scalar_mul(SCALAR(TN_U8, 2), ONES(t->dtype, 3)), TN_ERROR_DTYPE, "u8");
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
    {UNARY(square), .element = square, .dtypes = NUMBERS, .ulps = 0.5, .gradient = DIFFERENTIABLE},
    {UNARY(abs, .integer = integer_size, .value = size), .dtypes = NUMBERS,
     .result_dtype = gives_part, .ulps = 2, .gradient = DIFFERENTIABLE},
    {UNARY(sign, .real = real_sign, .value = direction), .dtypes = NUMBERS, .ulps = 0.5,
     .gradient = DIFFERENTIABLE},
    {UNARY(reciprocal, .real = real_reciprocal, .value = reciprocal), .dtypes = INEXACTS,
     .ulps = 0.5, .gradient = DIFFERENTIABLE},
    {UNARY(sqrt, .real = sqrtl, .value = csqrtl), .dtypes = INEXACTS,
     .domain[0] = {.low = 0.1, .high = 8}, .ulps = 0.5, .gradient = DIFFERENTIABLE},
    {UNARY(rsqrt, .real = real_reciprocal_root, .value = reciprocal_root), .dtypes = INEXACTS,
     .domain[0] = {.low = 0.1, .high = 8}, .ulps = 1.5, .gradient = DIFFERENTIABLE},
    {BINARY(squared_difference), .element = squared_distance, .dtypes = NUMBERS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {BINARY(maximum, .real = larger), .dtypes = REALS, .gradient = DIFFERENTIABLE},
    {BINARY(minimum, .real = smaller), .dtypes = REALS, .gradient = DIFFERENTIABLE},
    {.name = "scalar_mul",
     .draw = draw_scalar_and_tensor,
     .call = scalar_mul,
     .reference = multiples,
     .dtypes = NUMBERS,
     .ulps = 0.5,
     .gradient = DIFFERENTIABLE,
     .refusals = scalar_mul_refusals},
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

/* 3 + 4i has the magnitude 5 and the root 2 + i. The scales are even powers of 2. */
LOOP_TEST(complex_functions_have_no_intermediate_overflow, 4) {
    const tn_dtype dtype = _i < 2 ? TN_C64 : TN_C128;
    const Real scale = (Real[]){0x1p124L, 0x1p-126L, 0x1p1020L, 0x1p-1022L}[_i];
    const Real error = 2 * ulp_in(dtype, 1);
    tn_tensor *z = SCALAR(dtype, (3 + 4 * I) * scale);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_VALUES(tn_abs(z), 5 * scale);
        EXPECT_NEAR(tn_sign(z), error, (3 + 4.0L * I) / 5);
        EXPECT_NEAR(tn_reciprocal(z), error / scale, (3 - 4.0L * I) / 25 / scale);
        EXPECT_VALUES(tn_sqrt(z), (2 + I) * sqrtl(scale));
        EXPECT_NEAR(tn_rsqrt(z), error / sqrtl(scale), (2 - 1.0L * I) / 5 / sqrtl(scale));
    }
}

TEST(complex_signs_and_roots_at_the_edges) {
    const Real top = highest_in(TN_F64);
    EXPECT_NEAR(tn_sign(VECTOR(TN_C128, 0, complex_value(-INFINITY, 3), complex_value(top, top))),
                1e-15, 0, -1, (1 + I) * sqrtl(0.5L));
    tn_tensor *cut = VECTOR(TN_C64, complex_value(-4, 0.0), complex_value(-4, -0.0), 0);
    EXPECT_VALUES(tn_imag(tn_sqrt(cut)), 2, -2, 0);
}

static tn_tensor *gradient_at(tn_tensor *(*function)(tn_tensor *), tn_tensor *x) {
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *gradient;
    EXPECT_OK(tn_gradients(tape, function(x), &gradient, 1));
    return gradient;
}

static tn_tensor *zero_second(tn_tensor *x) {
    return tn_add(tn_maximum(x, tn_num(0)), tn_minimum(x, tn_num(0)));
}
static tn_tensor *zero_first(tn_tensor *x) {
    return tn_add(tn_maximum(tn_num(0), x), tn_minimum(tn_num(0), x));
}

/* Large enough for tall tiles, of which the last in each direction is cut short. */
LOOP_TEST(large_transposed_operands_keep_their_places, 4) {
    const tn_dtype dtype = (tn_dtype[]){TN_U8, TN_BF16, TN_F32, TN_F64}[_i];
    tn_tensor *rows = tn_expand_dims(tn_range(tn_int(0), tn_int(811), tn_int(1)), 1);
    tn_tensor *columns = tn_range(tn_int(0), tn_int(3 * 709), tn_int(3));
    tn_tensor *x = tn_cast(tn_add(rows, columns), dtype);
    tn_tensor *turned = tn_cast(tn_add(tn_transpose(rows), tn_expand_dims(columns, 1)), dtype);
    for (int isa = 0; use_nth_isa(isa); isa++)
        EXPECT_SAME(tn_add(x, tn_transpose(turned)), tn_add(x, x));
}

TEST(ties_credit_the_first_operand) {
    EXPECT_VALUES(gradient_at(zero_second, VECTOR(TN_F32, -1, 0, 1)), 1, 2, 1);
    EXPECT_VALUES(gradient_at(zero_first, VECTOR(TN_F32, -1, 0, 1)), 1, 0, 1);
}

TEST(abs_and_sign_have_no_gradient_at_zero) {
    EXPECT_VALUES(gradient_at(tn_abs, VECTOR(TN_F32, 0, -2)), 0, -1);
    EXPECT_VALUES(gradient_at(tn_abs, VECTOR(TN_C64, 0, 2 * I)), 0, I);
    EXPECT_VALUES(gradient_at(tn_sign, VECTOR(TN_C64, 0, 2 * I)), 0, 0.5);
}

static tn_tensor *roots_where_positive(tn_tensor *x) {
    tn_tensor *terms[] = {tn_sqrt(x), tn_rsqrt(x), tn_reciprocal(x)};
    return tn_where(tn_greater(x, tn_num(0)), tn_add_n(terms, 3), x);
}

TEST(a_branch_not_taken_poisons_nothing) {
    EXPECT_VALUES(gradient_at(roots_where_positive, VECTOR(TN_F32, -1, 0, 4)), 1, 1, 0.125);
}
