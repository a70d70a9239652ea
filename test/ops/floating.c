/* Records for tenon/floating.h. */
#include <float.h>

#include "test/harness/special_functions.h"
#include "test/ops/elementary.h"

static Value complex_log(Value z, Real ln_base) {
    return complex_value(creall(clogl(z)) / ln_base, cimagl(clogl(z)) / ln_base);
}
static Value complex_log2(Value z) { return complex_log(z, M_LN2l); }
static Value complex_log10(Value z) { return complex_log(z, M_LN10l); }

static Real log_add_exp(Real x, Real y) {
    return isinf(x) && x == y ? x : fmaxl(x, y) + log1pl(expl(-fabsl(x - y)));
}

static Integer itself(Integer x) { return x; }
static Real sign_bit(Real x) { return signbit(x) != 0; }
static bool is_number(tn_dtype dtype, Value x) { return (void)dtype, !isnan(creall(x)); }

static Value next_after(const Trial *t, const Value *operands) {
    const Real x = creall(operands[0]), y = creall(operands[1]);
    if (isnan(x) || isnan(y) || x == y) return isnan(x) ? x : y;
    if (isinf(x)) return copysignl(highest_in(t->dtype), x);
    Real gap = ulp_in(t->dtype, x);
    if (x != 0 && (y > x) == (x < 0)) gap = ulp_in(t->dtype, fabsl(x) - gap); /* toward 0 */
    const Real next = x + copysignl(gap, y - x);
    return next == 0 ? copysignl(0, x) : next;
}

static tn_tensor *tamed(tn_tensor *x) { return tn_nan_to_num(x, 7, INFINITY, -3); }
static Real tamed_part(tn_dtype dtype, Real x) {
    return isfinite(x) ? x : isnan(x) ? 7 : x > 0 ? highest_in(part_dtype(dtype)) : -3;
}
static Value tamed_element(const Trial *t, const Value *x) {
    return complex_value(tamed_part(t->dtype, creall(*x)), tamed_part(t->dtype, cimagl(*x)));
}

static const Record records[] = {
    {UNARY(log2, .real = log2l, .value = complex_log2), .dtypes = INEXACTS,
     .domain[0] = {.low = 0.1, .high = 8}, .ulps = 2, .gradient = DIFFERENTIABLE},
    {UNARY(log10, .real = log10l, .value = complex_log10), .dtypes = INEXACTS,
     .domain[0] = {.low = 0.1, .high = 8}, .ulps = 2, .gradient = DIFFERENTIABLE},
    {BINARY(log_add_exp, .real = log_add_exp), .dtypes = FLOATS, .ulps = 2, .least_magnitude = 1,
     .gradient = DIFFERENTIABLE},
    {UNARY(erfinv, .real = reference_erfinv), .dtypes = FLOATS,
     .domain[0] = {.low = -0.9, .high = 0.9}, .ulps = 4, .gradient = DIFFERENTIABLE},
    {BINARY(hypot, .real = hypotl), .dtypes = FLOATS, .ulps = 2, .gradient = DIFFERENTIABLE},
    /* The harness does not keep the signs of NaNs. */
    {BINARY(copysign, .real = copysignl), .dtypes = FLOATS, .domain[1].admits = is_number,
     .gradient = DIFFERENTIABLE},
    {UNARY(sign_bit, .real = sign_bit), .dtypes = FLOATS, .domain[0].admits = is_number,
     .result_dtype = gives_bool, .gradient = NO_GRADIENT},
    {BINARY(next_after, ), .element = next_after, .dtypes = FLOATS, .gradient = DIFFERENTIABLE},
    {UNARY(truncate, .integer = itself, .real = truncl), .dtypes = REALS,
     .gradient = ZERO_GRADIENT},
    {.name = "nan_to_num",
     .unary = {.function = tamed},
     .element = tamed_element,
     .dtypes = INEXACTS,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

TEST(logarithms_of_powers_are_whole) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
            for (int n = 0; n <= (dtype == TN_F32 ? 10 : 22); n++)
                EXPECT_VALUES(tn_log10(SCALAR(dtype, powl(10, n))), n);
            for (int n = -149; n < 128; n++) EXPECT_VALUES(tn_log2(SCALAR(dtype, ldexpl(1, n))), n);
        }
    }
}

TEST(a_nan_has_a_sign_bit_too) {
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++)
        EXPECT_VALUES(tn_sign_bit(tn_copysign(VECTOR(dtype, NAN, NAN), VECTOR(dtype, 1, -1))), 0,
                      1);
}

TEST(gradients_at_the_edges_are_zero) {
    tn_tensor *zero = SCALAR(TN_F32, 0), *lowest = SCALAR(TN_F32, -INFINITY);
    EXPECT_VALUES(partial_of(tn_hypot, 0, zero, tn_num(0)), 0);
    EXPECT_VALUES(partial_of(tn_copysign, 0, zero, tn_num(-1)), 0);
    EXPECT_VALUES(partial_of(tn_log_add_exp, 1, tn_num(-INFINITY), lowest), 0);
    EXPECT_VALUES(partial_of(tn_log_add_exp, 0, zero, lowest), 1);
    EXPECT_VALUES(slope_of(tamed, VECTOR(TN_F32, NAN, 2, INFINITY)), 0, 1, 0);
}

TEST(limits_are_those_of_the_formats) {
    for (tn_dtype dtype = TN_F16; dtype <= TN_C128; dtype++) {
        const tn_float_limits limits = tn_float_limits_of(dtype);
        const tn_dtype part = part_dtype(dtype);
        ck_assert(limits.epsilon == ulp_in(part, 1) && limits.largest == highest_in(part));
        ck_assert(limits.smallest_normal == ulp_in(part, 0) / ulp_in(part, 1));
    }
    ck_assert(tn_float_limits_of(TN_F64).smallest_normal == DBL_MIN);
    ck_assert(isnan(tn_float_limits_of(TN_I32).largest));
    EXPECT_ERROR(TN_ERROR_DTYPE, "i32");
}
