/* Updates that are tiny beside a half parameter, gradients that are huge, and many parameters. */
#include "test/harness/training.h"

static void take_steps(tn_optimizer *optimizer, tn_tensor *gradient, int count) {
    for (int i = 0; i < count; i++) tn_optimizer_step(optimizer, &gradient, 1);
    EXPECT_OK(tn_error_code());
}

LOOP_TEST(a_half_parameter_is_the_f32_one_rounded, 2 * RECIPE_COUNT) {
    const tn_dtype dtype = _i % 2 ? TN_BF16 : TN_F16;
    tn_tensor *half = tn_transpose(sine_wave(dtype, TN_SHAPE(3, 701), 0));
    tn_tensor *gradient = sine_wave(dtype, TN_SHAPE(701, 3), 1), *wide = tn_cast(half, TN_F32);
    tn_tensor *parameters[] = {half, wide}, *gradients[] = {gradient, tn_cast(gradient, TN_F32)};
    tn_optimizer *optimizer = follow_recipe(&recipes[_i / 2], parameters, 2);
    tn_optimizer_set(optimizer, TN_LEARNING_RATE, 1e-4);
    for (int step = 0; step < 50; step++) EXPECT_OK(tn_optimizer_step(optimizer, gradients, 2));
    EXPECT_SAME(half, tn_cast(wide, dtype));
    tn_optimizer_free(optimizer);
}

TEST(a_write_that_nothing_announces_replaces_only_its_own_master) {
    uint16_t bits[] = {0x3f80, 0x3f80}; /* ones in bf16, whose last place is 2^-8 below 1 */
    tn_tensor *x = tn_wrap(TN_BF16, TN_SHAPE(2), NULL, bits, NULL, NULL);
    tn_optimizer *sgd = tn_sgd(&x, 1, 0x1p-10);
    take_steps(sgd, ONES(TN_BF16, 2), 1);
    EXPECT_VALUES(x, 1, 1);
    bits[1] = 0;
    take_steps(sgd, ONES(TN_BF16, 2), 2);
    EXPECT_VALUES(x, 1 - 0x1p-8, -0x1p-9);
    tn_optimizer_free(sgd);
}

LOOP_TEST(a_state_without_masters_starts_them_from_the_parameters, 2) {
    enum { COUNT = 8 };
    tn_tensor *x = ONES(TN_BF16, 1), *state[COUNT];
    tn_optimizer *sgd = tn_sgd(&x, 1, 0x1p-10);
    take_steps(sgd, ONES(TN_BF16, 1), 1);
    for (size_t i = 0; i < COUNT; i++) state[i] = tn_copy(tn_optimizer_state(sgd, i));
    EXPECT_VALUES(state[COUNT - 1], 1 - 0x1p-10);
    state[COUNT - 1] = ONES(TN_F32, 0);
    EXPECT_OK(tn_optimizer_restore(sgd, state, COUNT - (size_t)_i));
    EXPECT_VALUES(tn_optimizer_state(sgd, COUNT - 1), 1);
    tn_optimizer_free(sgd);
}

/* Both formulas divide the size of a gradient out, and forget it in time. */
LOOP_TEST(the_largest_gradient_takes_an_ordinary_step_and_is_forgotten, 6) {
    const tn_dtype dtype = (tn_dtype)(TN_BF16 + _i % 3);
    const Recipe adam = {tn_adam, {{TN_BETA1, 0.25}, {TN_BETA2, 0.25}}};
    const Recipe rmsprop = {tn_rmsprop, {{TN_ALPHA, 0.25}}};
    const double largest = dtype == TN_F64 ? DBL_MAX : 3e38;
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_tensor *x = tn_zeros(dtype, TN_SHAPE(2));
        tn_optimizer *optimizer = follow_recipe(_i < 3 ? &adam : &rmsprop, &x, 1);
        take_steps(optimizer, VECTOR(dtype, largest, -largest), 1);
        const double first = _i < 3 ? 0.02 : 0.02 / sqrt(0.75);
        EXPECT_NEAR(x, 1e-4, -first, first);
        take_steps(optimizer, ONES(dtype, 2), 600);
        tn_assign(x, tn_num(0));
        take_steps(optimizer, ONES(dtype, 2), 1);
        EXPECT_NEAR(x, 1e-4, -0.02, -0.02);
        tn_optimizer_free(optimizer);
    }
}

TEST(a_mean_square_that_was_saved_infinite_recovers) {
    tn_tensor *x = tn_zeros(TN_F32, TN_SHAPE(1));
    tn_optimizer *rmsprop = follow_recipe(&(Recipe){tn_rmsprop, {{TN_ALPHA, 0.25}}}, &x, 1);
    tn_assign(tn_optimizer_state(rmsprop, tn_optimizer_state_count(rmsprop) - 1), tn_num(INFINITY));
    take_steps(rmsprop, ONES(TN_F32, 1), 100);
    ck_assert_double_lt(tn_item(x), -0.5);
    tn_optimizer_free(rmsprop);
}

TEST(an_overlap_is_found_among_many_parameters) {
    enum { COUNT = 40 };
    tn_tensor *flat = tn_range(tn_num(0), tn_num(2 * COUNT), tn_num(1)), *x[COUNT], *g[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const int64_t first = (int64_t)2 * (i * 7 % COUNT);
        x[i] = tn_slice(flat, 0, first, first + 2, 1);
    }
    for (int i = 0; i < COUNT; i++) g[i] = x[(i + COUNT - 1) % COUNT];
    tn_tensor *expected = tn_subtract(tn_concat(x, COUNT, 0), tn_concat(g, COUNT, 0));
    tn_optimizer *sgd = tn_sgd(x, COUNT, 1);
    EXPECT_OK(tn_optimizer_step(sgd, g, COUNT));
    EXPECT_SAME(tn_concat(x, COUNT, 0), expected);
    tn_optimizer_free(sgd);
    x[COUNT - 1] = tn_flip(tn_slice(x[3], 0, 1, 2, 1), TN_AXES(0));
    REFUSES(tn_sgd(x, COUNT, 1), TN_ERROR_ARGUMENT, "parameters 3 and 39");
}

TEST(a_gradient_through_a_step_is_refused) {
    tn_tensor *scale = VECTOR(TN_F32, 2), *x = ONES(TN_F32, 1), *g;
    tn_optimizer *sgd = tn_sgd(&x, 1, 1);
    tn_tape *tape = tn_tape_begin(&scale, 1);
    take_steps(sgd, tn_square(scale), 1);
    REFUSES(tn_gradients(tape, tn_square(x), &g, 1), TN_ERROR_STATE, "tn_stop_gradient");
    tn_optimizer_free(sgd);
}
