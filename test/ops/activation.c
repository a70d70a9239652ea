/* Records for tenon/activation.h. */
#include "test/harness/harness.h"

static Real rectified(Real x) { return x < 0 ? 0 : x; }
static Real capped(Real x) { return x > 6 ? 6 : rectified(x); }
static Real gated(Real x, Real gate) { return gate == 0 ? 0 : x * gate; }
static Real gelu(Real x) { return gated(x, erfcl(-x / sqrtl(2)) / 2); }
static Real silu(Real x) { return gated(x, 1 / (1 + expl(-x))); }
static Real softplus(Real x) { return x > 100 ? x : log1pl(expl(x)); }

static Real tanh_argument(Real x) { return sqrtl(2 / M_PIl) * (x + 0.044715L * x * x * x); }
static Real gelu_tanh(Real x) { return gated(x, 1 / (1 + expl(-2 * tanh_argument(x)))); }

static bool is_not_six(tn_dtype dtype, Value x) {
    (void)dtype;
    return x != 6;
}

static void draw_leaky_relu(Trial *t) {
    draw_operand(t, t->dtype, draw_shape(t, 0, 4));
    t->reals[0] = (double)draw_integer(t, -8, 24) / 16;
}
static tn_tensor *call_leaky_relu(Trial *t, tn_tensor **x) {
    return tn_leaky_relu(x[0], t->reals[0]);
}
static Value leaked(const Trial *t, const Value *x) {
    return creall(x[0]) > 0 ? creall(x[0]) : creall(x[0]) * t->reals[0];
}
static void leaky_relu_refusals(Trial *t) {
    REFUSES(tn_leaky_relu(ONES(t->dtype, 2), INFINITY), TN_ERROR_RANGE, "inf");
}

/* Some rounds have few columns, under many short lines or some long ones. */
static void draw_softmax(Trial *t) {
    if (t->size == MODEST && t->round % 4 == 3) {
        const bool is_long = t->round % 8 == 3;
        const int64_t outer = is_long ? draw_integer(t, 1, 3) : draw_integer(t, 32, 140);
        const int64_t length = is_long ? draw_integer(t, 32, 50) : draw_integer(t, 1, 9);
        draw_operand(t, t->dtype, TN_SHAPE(outer, length, draw_integer(t, 2, is_long ? 7 : 3)));
        t->axis = 1;
        return;
    }
    t->axis = draw_axis(t, draw_operand(t, t->dtype, draw_shape(t, 1, 4))->shape);
}
static tn_tensor *call_softmax(Trial *t, tn_tensor **x) { return tn_softmax(x[0], t->axis); }
static tn_tensor *call_log_softmax(Trial *t, tn_tensor **x) {
    return tn_log_softmax(x[0], t->axis);
}

static void log_softmax_reference(Trial *t) {
    const Array *x = &t->in[0];
    const AxisSplit split = split_at(x->shape, t->axis);
    Array *y = add_result(t, t->dtype, x->shape);
    for (int64_t line = 0; line < split.outer * split.inner; line++) {
        const int64_t first = line / split.inner * split.length * split.inner + line % split.inner;
        const int64_t end = first + split.length * split.inner;
        Real sum = 0;
        for (int64_t i = first; i < end; i += split.inner) sum += expl(creall(x->at[i]));
        for (int64_t i = first; i < end; i += split.inner) y->at[i] = x->at[i] - logl(sum);
    }
}

static void softmax_reference(Trial *t) {
    log_softmax_reference(t);
    for (int64_t i = 0; i < t->out[0].count; i++) t->out[0].at[i] = expl(creall(t->out[0].at[i]));
}

static void softmax_refusals(Trial *t) {
    t->axis = 2;
    REFUSES(call_op(t, (tn_tensor *[]){ONES(t->dtype, 3, 4)}), TN_ERROR_SHAPE, "2");
}

static void draw_dropout(Trial *t) {
    draw_operand(t, t->dtype, draw_shape(t, 0, 3));
    t->reals[0] = (double)(t->round % 5) / 4;
    t->ints[0] = draw_integer(t, 0, 1000);
}

static tn_tensor *call_dropout(Trial *t, tn_tensor **x) {
    return tn_dropout(x[0], t->reals[0], &(tn_rng){(uint64_t)t->ints[0], 5});
}

/* A uniform f32 is made of the same random bits. */
static void dropout_reference(Trial *t) {
    const Array *x = &t->in[0];
    tn_tensor *drawn =
        tn_random_uniform(&(tn_rng){(uint64_t)t->ints[0], 5}, TN_F32, x->shape, 0, 1);
    const Array chances = array_of(drawn);
    tn_release(drawn);
    Array *y = add_result(t, t->dtype, x->shape);
    for (int64_t i = 0; i < x->count; i++)
        y->at[i] = creall(chances.at[i]) < t->reals[0] ? 0 : creall(x->at[i]) / (1 - t->reals[0]);
}

static void dropout_refusals(Trial *t) {
    tn_rng rng = tn_rng_from_seed(1);
    REFUSES(tn_dropout(ONES(t->dtype, 2), 1.5, &rng), TN_ERROR_RANGE, "1.5");
    REFUSES(tn_dropout(ONES(t->dtype, 2), NAN, &rng), TN_ERROR_RANGE, "nan");
    REFUSES(tn_dropout(ONES(t->dtype, 2), 0.5, NULL), TN_ERROR_ARGUMENT, "stream");
    ck_assert_uint_eq(rng.counter, 0);
}

#define ACTIVATION .dtypes = FLOATS, .any_zero_sign = true, .gradient = DIFFERENTIABLE
#define SOFTMAX(op)                                                                                \
    .name = #op, .draw = draw_softmax, .call = call_##op, .reference = op##_reference,             \
    .refusals = softmax_refusals, .ulps = 16, .rounds = 16

static const Record records[] = {
    {UNARY(relu, .real = rectified), ACTIVATION},
    {UNARY(relu6, .real = capped), ACTIVATION, .domain[0] = {-4, 9, is_not_six}},
    {UNARY(gelu, .real = gelu), ACTIVATION, .ulps = 8},
    {UNARY(gelu_tanh, .real = gelu_tanh), ACTIVATION, .ulps = 8, .least_magnitude = 0.125},
    {UNARY(silu, .real = silu), ACTIVATION, .ulps = 4},
    {UNARY(softplus, .real = softplus), ACTIVATION, .ulps = 4},
    {.name = "leaky_relu",
     ACTIVATION,
     .draw = draw_leaky_relu,
     .call = call_leaky_relu,
     .element = leaked,
     .refusals = leaky_relu_refusals},
    {SOFTMAX(softmax), ACTIVATION},
    {SOFTMAX(log_softmax), ACTIVATION, .least_magnitude = 1},
    {.name = "dropout",
     ACTIVATION,
     .draw = draw_dropout,
     .call = call_dropout,
     .reference = dropout_reference,
     .refusals = dropout_refusals,
     .ulps = 2},
};
RECORDS(records)

static tn_tensor *slope_of(tn_tensor *(*function)(tn_tensor *), tn_tensor *x) {
    tn_tensor *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_gradients(tape, function(x), &gradient, 1));
    return gradient;
}

TEST(rectifiers_have_a_zero_derivative_at_their_corners) {
    EXPECT_VALUES(slope_of(tn_relu, VECTOR(TN_F32, -1, -0.0, 0, 2)), 0, 0, 0, 1);
    EXPECT_VALUES(slope_of(tn_relu6, VECTOR(TN_F32, 0, 2, 6, 7)), 0, 1, 0, 0);
}

LOOP_TEST(smooth_rectifiers_have_the_slopes_of_relu_far_out, 4) {
    tn_tensor *(*const functions[])(tn_tensor *) = {tn_gelu, tn_gelu_tanh, tn_silu, tn_softplus};
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
        tn_tensor *x = VECTOR(dtype, -INFINITY, -1e30, -1000, 1000, 1e30, INFINITY, NAN);
        EXPECT_VALUES(slope_of(functions[_i], x), 0, 0, 0, 1, 1, 1, NAN);
    }
}

TEST(gelu_keeps_its_tail) {
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
        for (int isa = 0; use_nth_isa(isa); isa++) {
            for (int i = 0; i * 0.0317L < 39; i++) {
                const Real step = -40 + i * 0.0317L;
                const Real x = creall(round_in(dtype, step)), exact = gelu(x), near = gelu_tanh(x);
                EXPECT_NEAR(tn_gelu(SCALAR(dtype, x)), 8 * ulp_in(dtype, exact), exact);
                EXPECT_NEAR(tn_gelu_tanh(SCALAR(dtype, x)),
                            -8 * tanh_argument(x) * ulp_in(dtype, near), near);
            }
        }
    }
}

TEST(softmax_takes_huge_and_masked_logits) {
    tn_tensor *x = TENSOR(TN_F32, TN_SHAPE(3, 3), 1e30, -INFINITY, 1e30, 0, NAN, 1, -INFINITY,
                          -INFINITY, -INFINITY);
    EXPECT_VALUES(tn_softmax(x, 1), 0.5, 0, 0.5, NAN, NAN, NAN, NAN, NAN, NAN);
    EXPECT_VALUES(tn_softmax(x, 0), 1, NAN, 1, 0, NAN, 0, 0, NAN, 0);
    EXPECT_NEAR(tn_log_softmax(x, 1), FLT_EPSILON, -M_LN2, -INFINITY, -M_LN2, NAN, NAN, NAN, NAN,
                NAN, NAN);
}

TEST(dropout_advances_the_stream) {
    tn_rng rng = tn_rng_from_seed(3);
    tn_tensor *x = ONES(TN_F32, 100000);
    tn_tensor *first = tn_dropout(x, 0.3, &rng), *second = tn_dropout(x, 0.3, &rng);
    EXPECT_NEAR(tn_zeros_fraction(first), 0.01, 0.3);
    EXPECT_NEAR(tn_zeros_fraction(tn_add(first, second)), 0.01, 0.09);
}

LOOP_TEST(a_long_dropout_gives_its_gradient_the_same_choices, 3) {
    const tn_dtype dtype = (tn_dtype[]){TN_F32, TN_F64, TN_BF16}[_i];
    tn_rng rng = tn_rng_from_seed(4);
    tn_tensor *x = ONES(dtype, 7, 1009), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *y = tn_dropout(x, 0.5, &rng);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_OK(tn_gradients(tape, y, &gradient, 1));
        EXPECT_SAME(gradient, y);
    }
}

/* Short rows are transposed, and long ones are not. */
LOOP_TEST(softmax_down_wide_columns_matches_that_along_rows, 4) {
    tn_tensor *(*const function)(tn_tensor *, int) = _i % 2 ? tn_log_softmax : tn_softmax;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = tn_random_normal(&rng, TN_F64, TN_SHAPE(2, _i / 2 ? 70 : 11, 301), 0, 1);
    tn_tensor *seed = tn_random_normal(&rng, TN_F64, tn_shape_of(x), 0, 1), *got, *expected;
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_vjp(tape, function(x, 1), seed, &got, 1));
    EXPECT_OK(tn_vjp(tape, tn_transpose(function(tn_transpose(x), 2)), seed, &expected, 1));
    EXPECT_NEAR(tn_max(tn_abs(tn_subtract(got, expected)), TN_ALL_AXES, 0), 1e-13, 0);
}

/* Along rows and down columns, with the dominant logit in a whole vector and in a tail. */
LOOP_TEST(a_dominant_logit_keeps_its_small_results, 16) {
    const int64_t length = _i / 8 ? 3 : 37;
    const tn_dtype dtype = _i % 2 ? TN_F64 : TN_F32;
    const int axis = _i / 2 % 2;
    const int64_t place = _i / 4 % 2 ? length - 1 : 1;
    const Real rest = (length - 1) * expl(-50), eps = _i % 2 ? DBL_EPSILON : FLT_EPSILON;
    tn_tensor *x = tn_full(dtype, axis ? TN_SHAPE(1, length) : TN_SHAPE(length, 2), -50);
    EXPECT_OK(tn_assign(tn_slice(x, axis, place, place + 1, 1), tn_num(0)));
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int is_log = 0; is_log < 2; is_log++) {
            tn_tape *tape = tn_tape_begin(&x, 1);
            tn_tensor *y = (is_log ? tn_log_softmax : tn_softmax)(x, axis);
            y = tn_slice(y, axis, place, place + 1, 1);
            if (is_log) EXPECT_NEAR(tn_max(y, TN_ALL_AXES, 0), 8 * eps * rest, -rest);
            EXPECT_NEAR(tn_max(gradient_of(tape, y), TN_ALL_AXES, 0), 8 * eps * rest, rest);
        }
    }
}
