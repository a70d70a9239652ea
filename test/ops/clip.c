/* Records for tenon/clip.h. */
#include "test/harness/harness.h"

static Real norm_of(const Array *arrays, int count) {
    Real squares = 0;
    for (const Array *x = arrays; x < arrays + count; x++)
        for (int64_t i = 0; i < x->count; i++) squares += creall(x->at[i]) * creall(x->at[i]);
    return sqrtl(squares);
}

static void draw_list(Trial *t) {
    for (int64_t left = t->size == LARGE ? 2 : draw_integer(t, 1, 3); left > 0; left--)
        draw_operand(t, t->dtype, draw_shape(t, 0, 3));
}

static tn_tensor *call_global_norm(Trial *t, tn_tensor **x) {
    return tn_global_norm(x, (size_t)t->count);
}

static void global_norm_reference(Trial *t) {
    add_result(t, t->dtype, TN_SCALAR)->at[0] = norm_of(t->in, t->count);
}

static void global_norm_refusals(Trial *t) {
    tn_tensor *mixed[] = {ONES(t->dtype, 2), ONES(TN_F64, 2)};
    REFUSES(tn_global_norm(mixed, 2), TN_ERROR_DTYPE, "f64");
    REFUSES(tn_global_norm(NULL, 2), TN_ERROR_ARGUMENT, "");
}

/* The limit comes last, and lies well to one side of the norm. */
static void draw_list_and_limit(Trial *t) {
    draw_list(t);
    Real limit = norm_of(t->in, t->count) * (t->round % 3 == 1 ? 2 : 0.25) + 0x1p-6;
    Array *operand = draw_operand(t, t->dtype, TN_SCALAR);
    if (among(t->dtype, DECIMALS)) operand->at[0] = round_in(t->dtype, limit);
}

static tn_tensor *call_clip_by_global_norm(Trial *t, tn_tensor **x) {
    return tn_clip_by_global_norm(x, (size_t)t->count - 1, x[t->count - 1], t->more);
}

static void clip_by_global_norm_reference(Trial *t) {
    Real norm = norm_of(t->in, t->count - 1), limit = creall(t->in[t->count - 1].at[0]);
    add_result(t, t->dtype, TN_SCALAR)->at[0] = norm;
    for (const Array *x = t->in; x < t->in + t->count - 1; x++) {
        Array *y = add_result(t, t->dtype, x->shape);
        for (int64_t i = 0; i < y->count; i++)
            y->at[i] = creall(x->at[i]) * limit / fmaxl(norm, limit);
    }
}

static void clip_by_global_norm_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2), *y = x;
    REFUSES(tn_clip_by_global_norm(&x, 1, tn_num(-1), &y), TN_ERROR_RANGE, "-1");
    ck_assert_ptr_null(y);
    REFUSES(tn_clip_by_global_norm(&x, 1, tn_num(NAN), &x), TN_ERROR_RANGE, "");
    EXPECT_VALUES(x, 1, 1);
    REFUSES(tn_clip_by_global_norm(&x, 1, x, &y), TN_ERROR_SHAPE, "[2]");
    REFUSES(tn_clip_by_global_norm(&x, 1, tn_num(1), NULL), TN_ERROR_ARGUMENT, "");
}

static const Record records[] = {
    {.name = "global_norm",
     .dtypes = DECIMALS,
     .draw = draw_list,
     .call = call_global_norm,
     .reference = global_norm_reference,
     .ulps = 16,
     .gradient = DIFFERENTIABLE,
     .refusals = global_norm_refusals},
    {.name = "clip_by_global_norm",
     .dtypes = DECIMALS,
     .draw = draw_list_and_limit,
     .call = call_clip_by_global_norm,
     .reference = clip_by_global_norm_reference,
     .ulps = 16,
     .gradient = DIFFERENTIABLE,
     .refusals = clip_by_global_norm_refusals},
};
RECORDS(records)

static tn_tensor *clipped(tn_tensor *x, double limit) {
    tn_clip_by_global_norm(&x, 1, tn_num(limit), &x);
    EXPECT_OK(tn_error_code());
    return x;
}

LOOP_TEST(values_within_the_limit_come_back_bit_for_bit, 4) {
    tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    tn_tensor *x = VECTOR(dtype, 0.3, -0.0, ulp_in(dtype, 0), -1.7), *edge = VECTOR(dtype, 3, 4);
    EXPECT_SAME(clipped(x, 3), x);
    EXPECT_SAME(clipped(x, INFINITY), x);
    EXPECT_SAME(clipped(edge, 5), edge);
    EXPECT_VALUES(clipped(VECTOR(dtype, 0, 0), 0), 0, 0);
}

TEST(within_the_limit_the_gradient_is_the_identity) {
    static const double cases[][3] = {{3, 4, 5}, {3, 4, INFINITY}, {0, 0, 1}, {0, 0, 0}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        tn_tensor *x = VECTOR(TN_F32, cases[i][0], cases[i][1]), *gradient;
        tn_tape *tape = tn_tape_begin(&x, 1);
        EXPECT_OK(tn_vjp(tape, clipped(x, cases[i][2]), VECTOR(TN_F32, 2, 7), &gradient, 1));
        EXPECT_VALUES(gradient, 2, 7);
    }
}

TEST(the_norm_has_a_zero_gradient_at_zero) {
    tn_tensor *x = VECTOR(TN_F64, 0, 0), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_gradients(tape, tn_global_norm(&x, 1), &gradient, 1));
    EXPECT_NEAR(gradient, 0, 0, 0);
}

LOOP_TEST(norms_neither_overflow_nor_underflow, 4) {
    tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    Real top = highest_in(dtype), huge = ldexpl(1, ilogbl(top) - 2), tiny = ulp_in(dtype, 0);
    tn_tensor *large = VECTOR(dtype, 3 * huge, 4 * huge),
              *small = VECTOR(dtype, 3 * tiny, 4 * tiny);
    EXPECT_NEAR(tn_global_norm(&large, 1), 2 * ulp_in(dtype, 5 * huge), 5 * huge);
    EXPECT_VALUES(tn_global_norm(&small, 1), 5 * tiny);
    EXPECT_NEAR(clipped(VECTOR(dtype, top, -top, top, top), 2), 4 * ulp_in(dtype, 1), 1, -1, 1, 1);
}

LOOP_TEST(a_non_finite_input_spoils_every_output, 4) {
    tn_tensor *x[] = {VECTOR(TN_F32, 1, _i % 2 ? NAN : INFINITY), VECTOR(TN_F32, 0, 2)};
    ck_assert_ptr_nonnull(tn_clip_by_global_norm(x, 2, tn_num(_i / 2 ? INFINITY : 1), x));
    EXPECT_VALUES(x[0], NAN, NAN);
    EXPECT_VALUES(x[1], NAN, NAN);
}

TEST(a_long_norm_does_not_drift) {
    tn_tensor *x = tn_full(TN_F32, TN_SHAPE(1000, 1000), 0.1);
    EXPECT_NEAR(tn_global_norm(&x, 1), 16 * FLT_EPSILON * 100, 1000 * (Real)0.1f);
}
