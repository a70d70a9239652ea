/* Records for tenon/exponential.h. */
#include "test/ops/elementary.h"

static Value complex_expm1(Value z) {
    return cabsl(z) < 1 ? 2 * cexpl(z / 2) * csinhl(z / 2) : cexpl(z) - 1;
}
static Value complex_log1p(Value z) {
    return cabsl(z) < 0.5 ? 2 * catanhl(z / (2 + z))
                          : clogl(complex_value(1 + creall(z), cimagl(z)));
}

static Real sigmoid(Real x) { return 1 / (1 + expl(-x)); }
static Value complex_sigmoid(Value z) { return 1 / (1 + cexpl(-z)); }
static Real log_sigmoid(Real x) { return x < -100 ? x : -log1pl(expl(-x)); }

static Integer integer_power(Integer x, Integer y) {
    if (y == 0) return 1;
    uint64_t root = (uint64_t)integer_power(x, y / 2);
    return root * root * (y % 2 ? (uint64_t)x : 1);
}

static Value complex_power(Value x, Value y) {
    if (y == 0) return 1;
    if (x == 0) return creall(y) > 0 ? 0 : cimagl(y) == 0 ? INFINITY : complex_value(NAN, NAN);
    return cpowl(x, y);
}

/* A large complex exponent magnifies the reference's own rounding past the bound. */
static bool is_exponent(tn_dtype dtype, Value y) {
    return among(dtype, INTEGERS) ? creall(y) >= 0 : among(dtype, FLOATS) || cabsl(y) < 20;
}

static void pow_refusals(Trial *t) {
    for (tn_dtype dtype = TN_I8; dtype <= TN_I64; dtype++) {
        tn_tensor *x[] = {ONES(dtype, 3), VECTOR(dtype, 1, -1, 2)};
        REFUSES(call_op(t, x), TN_ERROR_RANGE, "negative exponent");
    }
}

static const Record records[] = {
    {UNARY(exp, .real = expl, .value = cexpl), .dtypes = INEXACTS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {UNARY(expm1, .real = expm1l, .value = complex_expm1), .dtypes = INEXACTS, .ulps = 2,
     .gradient = DIFFERENTIABLE},
    {UNARY(log, .real = logl, .value = clogl), .dtypes = INEXACTS,
     .domain[0] = {.low = 0.1, .high = 8}, .ulps = 2, .gradient = DIFFERENTIABLE},
    {UNARY(log1p, .real = log1pl, .value = complex_log1p), .dtypes = INEXACTS,
     .domain[0] = {.low = -0.9, .high = 4}, .ulps = 2, .gradient = DIFFERENTIABLE},
    {BINARY(pow, .integer = integer_power, .real = powl, .value = complex_power), .dtypes = NUMBERS,
     .domain = {{.low = 0.2, .high = 4}, {.admits = is_exponent}}, .ulps = 2,
     .gradient = DIFFERENTIABLE, .refusals = pow_refusals},
    {UNARY(sigmoid, .real = sigmoid, .value = complex_sigmoid), .dtypes = INEXACTS, .ulps = 4,
     .gradient = DIFFERENTIABLE},
    {UNARY(log_sigmoid, .real = log_sigmoid), .dtypes = FLOATS, .ulps = 4,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

TEST(powers_that_fit_are_exact) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
            tn_tensor *x = VECTOR(dtype, 3, -3, -3, 10, 2, 81, 4095, -2);
            tn_tensor *y = VECTOR(dtype, 15, 3, 4, 7, -149, 0.25, 2, 0.5);
            EXPECT_VALUES(tn_pow(x, y), 14348907, -27, 81, 1e7, 0x1p-149, 3, 16769025, NAN);
        }
    }
    EXPECT_VALUES(tn_pow(VECTOR(TN_C128, I, 1 + I), VECTOR(TN_C128, 2, -4)), -1, -0.25);
}

static void expect_exact_powers(tn_dtype dtype, double limit, int first, int last) {
    for (int y = first; y <= last; y++) {
        const int64_t largest = (int64_t)pow(limit, 1.0 / y);
        tn_tensor *x = tn_range(tn_int(-largest), tn_int(largest + 1), tn_int(1));
        EXPECT_SAME(tn_cast(tn_pow(tn_cast(x, dtype), tn_int(y)), TN_I64), tn_pow(x, tn_int(y)));
    }
}

TEST(every_small_integer_power_is_exact) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        expect_exact_powers(TN_F32, 0x1p24, 2, 15);
        expect_exact_powers(TN_F64, 0x1p53, 4, 33);
    }
}

TEST(a_repeated_exponent_changes_no_bit) {
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
        tn_tensor *x = VECTOR(dtype, 4097, 0.1, -0.0, -INFINITY, NAN, 1e-22, -1e30);
        for (int halves = -2; halves <= 6; halves++)
            EXPECT_SAME(tn_pow(x, tn_num(halves / 2.0)),
                        tn_pow(x, tn_full(dtype, TN_SHAPE(7), halves / 2.0)));
    }
}

TEST(integer_powers_wrap) {
    EXPECT_VALUES(tn_pow(VECTOR(TN_I8, 2, 2, -3, 0, -1), VECTOR(TN_I8, 7, 8, 5, 0, 127)), -128, 0,
                  13, 1, -1);
    EXPECT_VALUES(tn_pow(SCALAR(TN_U8, 3), SCALAR(TN_U8, 255)), 171);
}

TEST(results_just_below_overflow_are_finite) {
    EXPECT_WITHIN(tn_exp(SCALAR(TN_F64, 709.7827125)), 2, expl(709.7827125));
    EXPECT_WITHIN(tn_pow(SCALAR(TN_F64, 2), tn_num(1023.9999999)), 2, exp2l(1023.9999999));
    EXPECT_WITHIN(tn_log1p(SCALAR(TN_F32, FLT_MAX)), 2, logl(FLT_MAX));
}

TEST(results_hold_through_the_subnormals_and_past_both_ends) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int power = -149; power < 128; power++) {
            const float x = ldexpf(1.4375F, power), exponent = (float)power * 0.8125F;
            tn_tensor *base = SCALAR(TN_F32, x);
            EXPECT_WITHIN(tn_log(base), 2, logl(x));
            EXPECT_WITHIN(tn_log(SCALAR(TN_F64, ldexp(x, -925))), 2, logl(ldexp(x, -925)));
            EXPECT_WITHIN(tn_exp(SCALAR(TN_F32, exponent)), 2, expl(exponent));
            EXPECT_WITHIN(tn_pow(base, tn_num(-1.25)), 2, powl(x, -1.25L));
            EXPECT_WITHIN(tn_pow(base, tn_num(30.5)), 2, powl(x, 30.5L));
        }
    }
}

TEST(complex_functions_keep_tiny_and_huge_arguments) {
    Value tiny = complex_value(1e-200, -3e-200);
    EXPECT_WITHIN(tn_expm1(SCALAR(TN_C128, tiny)), 2, tiny);
    EXPECT_WITHIN(tn_log1p(SCALAR(TN_C128, tiny)), 2, tiny);
    EXPECT_VALUES(tn_sigmoid(VECTOR(TN_C128, 1000 + I, -1000 + I)), 1, 0);
    EXPECT_WITHIN(tn_sigmoid(SCALAR(TN_C128, M_PI * I)), 8, 0.5 + tanl(M_PI / 2) / 2 * I);
    EXPECT_VALUES(tn_pow(SCALAR(TN_C64, 0), VECTOR(TN_C64, 0, 2 + I, -1)), 1, 0, INFINITY);
}

TEST(slopes_survive_where_the_result_saturates) {
    for (tn_dtype dtype = TN_F32; dtype <= TN_C128; dtype++) {
        EXPECT_WITHIN(slope_of(tn_expm1, SCALAR(dtype, -50)), 2, expl(-50));
        for (int x = -95; x <= 95; x += 38)
            EXPECT_WITHIN(slope_of(tn_sigmoid, SCALAR(dtype, x)), 8, sigmoid(x) * sigmoid(-x));
    }
    EXPECT_WITHIN(slope_of(tn_log_sigmoid, SCALAR(TN_F32, 50)), 4, expl(-50));
}

TEST(pow_has_gradients_at_its_edges) {
    tn_tensor *x = VECTOR(TN_F64, 0, 0, 0, 0, -2, -2), *y = VECTOR(TN_F64, 0, 1, 2, -1, 3, 0);
    EXPECT_NEAR(partial_of(tn_pow, 0, x, y), 0, 0, 1, 0, -INFINITY, 12, 0);
    EXPECT_NEAR(partial_of(tn_pow, 1, x, y), 0, 0, 0, 0, 0, 0, 0);
    EXPECT_WITHIN(partial_of(tn_pow, 1, SCALAR(TN_C128, -1), SCALAR(TN_C128, 2)), 2, -M_PI * I);
}

/* d/dy (y x^(y - 1)) is 1 / x at y = 0, although the first derivative is 0 there. */
TEST(pow_keeps_its_mixed_derivative_at_exponent_zero) {
    tn_tensor *y = SCALAR(TN_F64, 0), *mixed;
    tn_tape *tape = tn_tape_begin(&y, 1);
    EXPECT_OK(tn_gradients(tape, partial_of(tn_pow, 0, SCALAR(TN_F64, 4), y), &mixed, 1));
    EXPECT_VALUES(mixed, 0.25);
}

TEST(a_power_that_vanishes_at_infinity_is_flat) {
    tn_tensor *operands[] = {VECTOR(TN_F32, 0.5, 2, INFINITY),
                             VECTOR(TN_F32, INFINITY, -INFINITY, -1)};
    tn_tensor *gradients[2];
    tn_tape *tape = tn_tape_begin(operands, 2);
    tn_gradients(tape, tn_pow(operands[0], operands[1]), gradients, 2);
    EXPECT_VALUES(tn_abs(gradients[0]), 0, 0, 0);
    EXPECT_VALUES(tn_abs(gradients[1]), 0, 0, 0);
}

/* Each part is right by itself, signed zeros included, on the axes, the unit circle and far out. */
LOOP_TEST(complex_functions_follow_c_in_each_part, 2) {
    static const struct {
        tn_tensor *(*ours)(tn_tensor *);
        long double complex (*reference)(long double complex);
    } functions[] = {{tn_exp, cexpl}, {tn_log, clogl},   {tn_sin, csinl},   {tn_cos, ccosl},
                     {tn_tan, ctanl}, {tn_sinh, csinhl}, {tn_cosh, ccoshl}, {tn_tanh, ctanhl}};
    static const Real parts[] = {0, -0.0L, 1, -1, 0.6L, 0.8L, 1e-10L, -2.5L, 89, 710, INFINITY};
    enum { COUNT = COUNT_OF(parts) };
    const tn_dtype dtype = _i ? TN_C128 : TN_C64;
    Array z = host_array(dtype, TN_SHAPE(COUNT * COUNT));
    for (int i = 0; i < z.count; i++)
        z.at[i] = round_in(dtype, complex_value(parts[i / COUNT], parts[i % COUNT]));
    for (int f = 0; f < COUNT_OF(functions); f++) {
        const Array found = array_of(functions[f].ours(tensor_of(&z)));
        for (int i = 0; i < 2 * z.count; i++) {
            const Value exact = round_in(dtype, functions[f].reference(z.at[i / 2]));
            const Real want = i % 2 ? cimagl(exact) : creall(exact);
            const Real got = i % 2 ? cimagl(found.at[i / 2]) : creall(found.at[i / 2]);
            const bool is_close = got == want || fabsl(got - want) <= 8 * ulp_in(dtype, want);
            ck_assert_msg(isnan(want) ? isnan(got) : is_close && !signbit(got) == !signbit(want),
                          "function %d at %Lg, %Lg: %Lg, not %Lg", f, creall(z.at[i / 2]),
                          cimagl(z.at[i / 2]), got, want);
        }
    }
}
