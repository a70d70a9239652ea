/* Records for tenon/compare.h. */
#include "test/harness/harness.h"

static Value equal(Value x, Value y) { return x == y; }
static Value not_equal(Value x, Value y) { return x != y; }
static Real less(Real x, Real y) { return x < y; }
static Real less_equal(Real x, Real y) { return x <= y; }
static Real greater(Real x, Real y) { return x > y; }
static Real greater_equal(Real x, Real y) { return x >= y; }

static void draw_where(Trial *t) {
    tn_shape shape = draw_shape(t, 0, 4);
    int64_t whole = draw_integer(t, 0, 2);
    for (int i = 0; i < 3; i++)
        draw_operand(t, i == 0 ? TN_BOOL : t->dtype,
                     i == whole ? shape : draw_broadcastable(t, shape));
}

static Value chosen(const Trial *t, const Value *x) {
    (void)t;
    return x[0] != 0 ? x[1] : x[2];
}

static void where_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 3);
    REFUSES(tn_where(x, x, x), TN_ERROR_DTYPE, "bool");
    REFUSES(tn_where(ONES(TN_BOOL, 2), x, x), TN_ERROR_SHAPE, "[2]");
}

static void draw_select(Trial *t) {
    tn_shape shape = draw_shape(t, 0, 4);
    const int64_t ranks[] = {shape.rank, shape.rank > 0, 0};
    draw_operand(t, TN_BOOL, dims_between(shape, 0, ranks[draw_integer(t, 0, 2)]));
    draw_operand(t, t->dtype, shape);
    draw_operand(t, t->dtype, shape);
}

static tn_tensor *call_select(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_select(x[0], x[1], x[2]);
}

static void selected(Trial *t) {
    Array *y = add_result(t, t->dtype, t->in[1].shape);
    for (int64_t i = 0; i < y->count; i++)
        y->at[i] = t->in[t->in[0].at[i / (y->count / t->in[0].count)] != 0 ? 1 : 2].at[i];
}

static void select_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3);
    REFUSES(tn_select(x, x, x), TN_ERROR_DTYPE, "bool");
    REFUSES(tn_select(ONES(TN_BOOL, 3), x, x), TN_ERROR_SHAPE, "first axis");
    REFUSES(tn_select(ONES(TN_BOOL, 2, 1), x, x), TN_ERROR_SHAPE, "[2, 1]");
    REFUSES(tn_select(ONES(TN_BOOL, 2), x, ONES(t->dtype, 3)), TN_ERROR_SHAPE, "[3]");
}

static void draw_tolerance(Trial *t) {
    static const double tolerances[] = {0, 0.1, 1, 2.5, 100, 4e4, 3e18, INFINITY, -0.5, NAN};
    tn_shape shape = draw_shape(t, 0, 4);
    draw_operand(t, t->dtype, draw_broadcastable(t, shape));
    draw_operand(t, t->dtype, shape);
    t->reals[0] = tolerances[(t->round + 3) % COUNT_OF(tolerances)];
}

static tn_tensor *call_near(Trial *t, tn_tensor **x) {
    return tn_approximately_equal(x[0], x[1], t->reals[0]);
}

static Value is_near(const Trial *t, const Value *x) {
    if (among(t->dtype, INTEGERS)) return cabsl(x[0] - x[1]) <= t->reals[0];
    const tn_dtype computing = among(t->dtype, HALVES) ? TN_F32 : t->dtype;
    Real distance = cabsl(round_in(computing, x[0] - x[1]));
    return creall(round_in(part_dtype(computing), distance)) <= t->reals[0];
}

static Real not_a_number(Real x) { return isnan(x) != 0; }
static Real infinite(Real x) { return isinf(x) != 0; }
static Real bounded(Real x) { return isfinite(x) != 0; }

#define PREDICATE .result_dtype = gives_bool, .gradient = NO_GRADIENT

static const Record records[] = {
    {BINARY(equal, .value = equal), .dtypes = ANYTHING, PREDICATE},
    {BINARY(not_equal, .value = not_equal), .dtypes = ANYTHING, PREDICATE},
    {BINARY(less, .real = less), .dtypes = REALS | QUANTIZED, PREDICATE},
    {BINARY(less_equal, .real = less_equal), .dtypes = REALS | QUANTIZED, PREDICATE},
    {BINARY(greater, .real = greater), .dtypes = REALS | QUANTIZED, PREDICATE},
    {BINARY(greater_equal, .real = greater_equal), .dtypes = REALS | QUANTIZED, PREDICATE},
    {TERNARY(where), .draw = draw_where, .element = chosen, .dtypes = ANYTHING,
     .gradient = DIFFERENTIABLE, .refusals = where_refusals},
    {.name = "select",
     .draw = draw_select,
     .call = call_select,
     .reference = selected,
     .dtypes = ANYTHING,
     .gradient = DIFFERENTIABLE,
     .refusals = select_refusals},
    {.name = "approximately_equal",
     .draw = draw_tolerance,
     .call = call_near,
     .element = is_near,
     .dtypes = NUMBERS,
     .rounds = 10,
     PREDICATE},
    {UNARY(is_nan, .real = not_a_number), .dtypes = FLOATS, PREDICATE},
    {UNARY(is_inf, .real = infinite), .dtypes = FLOATS, PREDICATE},
    {UNARY(is_finite, .real = bounded), .dtypes = FLOATS, PREDICATE},
};
RECORDS(records)

TEST(integer_distances_do_not_wrap) {
    tn_tensor *x = VECTOR(TN_I8, -128, 127, -128), *y = VECTOR(TN_I8, 127, -128, 126);
    EXPECT_VALUES(tn_approximately_equal(x, y, 254.9), 0, 0, 1);
    EXPECT_VALUES(tn_approximately_equal(x, y, 255), 1, 1, 1);
    EXPECT_VALUES(tn_approximately_equal(VECTOR(TN_U64, 0x1p63L, 0x1p63L + 1), tn_int(0), 0x1p63),
                  1, 0);
}

TEST(the_tolerance_is_not_rounded) {
    EXPECT_VALUES(tn_approximately_equal(VECTOR(TN_F32, 1, 1 - 0x1p-24), tn_num(0), 1 - 0x1p-40), 0,
                  1);
    EXPECT_VALUES(tn_approximately_equal(VECTOR(TN_F32, 3e38, INFINITY), tn_num(0), 1e300), 1, 0);
}

TEST(select_takes_a_vector_along_the_first_axis) {
    tn_tensor *x = TENSOR(TN_I32, TN_SHAPE(2, 2), 1, 2, 3, 4);
    EXPECT_VALUES(tn_select(VECTOR(TN_BOOL, 1, 0), x, tn_negate(x)), 1, 2, -3, -4);
}
