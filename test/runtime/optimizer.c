/* Adam against its formula; refusals, settings, state and schedules. */
#include "test/harness/harness.h"

enum { LENGTH = 37, STEPS = 5 };

static void follow_adam(tn_dtype dtype, bool strided) {
    const Real rate = 0.125;
    Real value[LENGTH], mean[LENGTH] = {0}, square[LENGTH] = {0};
    for (int i = 0; i < LENGTH; i++) value[i] = 1;
    tn_tensor *x =
        strided ? tn_slice(ONES(dtype, 2 * LENGTH), 0, -1, INT64_MIN, -2) : ONES(dtype, LENGTH);
    tn_optimizer *adam = tn_adam(&x, 1, (double)rate);
    for (int step = 1; step <= STEPS; step++) {
        Array g = host_array(dtype, TN_SHAPE(LENGTH));
        for (int i = 0; i < LENGTH; i++) g.at[i] = round_in(dtype, sinl(i * step) / (1 << i % 13));
        tn_tensor *gradient = tensor_of(&g);
        EXPECT_OK(tn_optimizer_step(adam, &gradient, 1));
        Array got = array_of(x);
        for (int i = 0; i < LENGTH; i++) {
            mean[i] = 0.9L * mean[i] + 0.1L * creall(g.at[i]);
            square[i] = 0.999L * square[i] + 0.001L * creall(g.at[i] * g.at[i]);
            Real spread = sqrtl(square[i] / (1 - powl(0.999L, step))) + 1e-8L;
            value[i] -= rate * mean[i] / (1 - powl(0.9L, step)) / spread;
            ck_assert_ldouble_eq_tol(creall(got.at[i]), value[i], 2 * step * ulp_in(dtype, 1));
        }
    }
    tn_optimizer_free(adam);
}

LOOP_TEST(adam_follows_its_formula, 4) {
    for (int isa = 0; use_nth_isa(isa); isa++)
        for (int strided = 0; strided < 2; strided++) follow_adam((tn_dtype)(TN_F16 + _i), strided);
}

TEST(a_failed_step_changes_nothing) {
    tn_tensor *x[] = {ONES(TN_F64, 2), ONES(TN_F64, 2)}, *g[] = {VECTOR(TN_F64, 3, -3), NULL};
    tn_optimizer *adam = tn_adam(x, 2, 0.5);
    REFUSES(tn_optimizer_step(adam, g, 2), TN_ERROR_ARGUMENT, "");
    REFUSES(tn_optimizer_step(adam, g, 1), TN_ERROR_ARGUMENT, "");
    g[1] = ONES(TN_F64, 3);
    REFUSES(tn_optimizer_step(adam, g, 2), TN_ERROR_SHAPE, "[3]");
    g[1] = ONES(TN_F32, 2);
    REFUSES(tn_optimizer_step(adam, g, 2), TN_ERROR_DTYPE, "f32");
    g[1] = VECTOR(TN_F64, 1, NAN);
    REFUSES(tn_optimizer_step(adam, g, 2), TN_ERROR_RANGE, "");
    g[1] = VECTOR(TN_F64, -INFINITY, 1);
    REFUSES(tn_optimizer_step(adam, g, 2), TN_ERROR_RANGE, "");
    EXPECT_VALUES(x[0], 1, 1);

    /* Only a first step, from zero moments, moves by the learning rate. */
    g[0] = g[1] = VECTOR(TN_F64, -1, 1);
    EXPECT_OK(tn_optimizer_step(adam, g, 2));
    EXPECT_NEAR(x[0], 1e-7, 1.5, 0.5);
    tn_optimizer_free(adam);
}

TEST(adam_refuses_bad_parameters) {
    tn_tensor *x = ONES(TN_F32, 2, 2), *shared[] = {x, tn_transpose(x)};
    tn_tensor *whole = ONES(TN_I32, 2), *number = tn_num(1);
    REFUSES(tn_adam(shared, 2, 0.1), TN_ERROR_ARGUMENT, "");
    REFUSES(tn_adam(&whole, 1, 0.1), TN_ERROR_DTYPE, "i32");
    REFUSES(tn_adam(&number, 1, 0.1), TN_ERROR_ARGUMENT, "");
    REFUSES(tn_optimizer_step(NULL, &x, 1), TN_ERROR_ARGUMENT, "");
    tn_optimizer_free(NULL);
}

TEST(an_optimizer_holds_its_parameters_and_its_step_is_a_write) {
    tn_tensor *x = ONES(TN_F32, 1), *g = ONES(TN_F32, 1);
    tn_scope scope = tn_scope_begin();
    tn_tensor *view = tn_reshape(x, TN_SHAPE(1));
    tn_optimizer *adam = tn_adam(&view, 1, 0.5);
    tn_scope_end(scope);
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_optimizer_step(adam, &g, 1));
    EXPECT_NEAR(x, 1e-6, 0.5);
    REFUSES(tn_gradients(tape, x, &g, 1), TN_ERROR_STATE, "");
    tn_optimizer_free(adam);
}

TEST(settings_apply_to_their_kinds_and_ranges) {
    tn_tensor *x = ONES(TN_F32, 1);
    tn_optimizer *adamw = tn_adamw(&x, 1, 0.5), *sgd = tn_sgd(&x, 1, 0.5);
    ck_assert(tn_optimizer_get(adamw, TN_WEIGHT_DECAY) == 0.01);
    REFUSES(tn_optimizer_set(adamw, TN_MOMENTUM, 0.9), TN_ERROR_ARGUMENT, "adamw has no momentum");
    REFUSES(tn_optimizer_set(adamw, (tn_optimizer_setting)40, 0), TN_ERROR_ARGUMENT, "40");
    REFUSES(tn_optimizer_set(adamw, TN_BETA1, 1), TN_ERROR_RANGE, "beta1 is 1");
    REFUSES(tn_optimizer_set(adamw, TN_EPSILON, 0), TN_ERROR_RANGE, "epsilon is 0");
    REFUSES(tn_optimizer_set(sgd, TN_NESTEROV, 0.5), TN_ERROR_RANGE, "0 or 1");
    REFUSES(tn_optimizer_set(sgd, TN_LEARNING_RATE, NAN), TN_ERROR_RANGE, "learning_rate");
    REFUSES(tn_optimizer_set(NULL, TN_LEARNING_RATE, 1), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_optimizer_set_factor(sgd, 1, TN_WEIGHT_DECAY, 0), TN_ERROR_RANGE, "index 1");
    REFUSES(tn_optimizer_set_factor(sgd, 0, TN_WEIGHT_DECAY, -1), TN_ERROR_RANGE, "-1");
    REFUSES(tn_optimizer_set_factor(sgd, 0, TN_MOMENTUM, 1), TN_ERROR_ARGUMENT, "momentum");
    REFUSES(tn_rmsprop(&x, 1, -1), TN_ERROR_RANGE, "learning_rate is -1");
    ck_assert(isnan(tn_optimizer_get(sgd, TN_ALPHA)));
    EXPECT_ERROR(TN_ERROR_ARGUMENT, "optimizer_get: sgd has no alpha");
    ck_assert(tn_optimizer_get(adamw, TN_BETA1) == 0.9);
    tn_optimizer_free(adamw);
    tn_optimizer_free(sgd);
}

LOOP_TEST(factors_multiply_later_settings, 2) {
    tn_tensor *x[] = {ONES(TN_F64, 1), ONES(TN_F64, 1), ONES(TN_F64, 1)};
    tn_tensor *one = ONES(TN_F64, 1), *g[] = {one, one, one};
    tn_optimizer *optimizer = (_i ? tn_adamw : tn_sgd)(x, 3, 7);
    EXPECT_OK(tn_optimizer_set_factor(optimizer, 1, TN_WEIGHT_DECAY, 0));
    EXPECT_OK(tn_optimizer_set_factor(optimizer, 2, TN_LEARNING_RATE, 2));
    EXPECT_OK(tn_optimizer_set(optimizer, TN_LEARNING_RATE, 0.25));
    EXPECT_OK(tn_optimizer_set(optimizer, TN_WEIGHT_DECAY, 0.5));
    EXPECT_OK(tn_optimizer_step(optimizer, g, 3));
    EXPECT_NEAR(tn_concat(x, 3, 0), 1e-7, 0.625, 0.75, 0.25);
    tn_optimizer_free(optimizer);
}

TEST(a_momentum_of_zero_forgets_the_velocity) {
    static const double momenta[] = {0.5, 0.25, 0, 0.5}, positions[] = {-1, -2.25, -3.25, -4.25};
    tn_tensor *g = ONES(TN_F32, 1), *x = tn_zeros_like(g);
    tn_optimizer *sgd = tn_sgd(&x, 1, 1);
    for (int i = 0; i < COUNT_OF(momenta); i++) {
        EXPECT_OK(tn_optimizer_set(sgd, TN_MOMENTUM, momenta[i]));
        EXPECT_OK(tn_optimizer_step(sgd, &g, 1));
        EXPECT_VALUES(x, positions[i]);
    }
    tn_optimizer_free(sgd);
}

COVERS(optimizer_parameter)
COVERS(optimizer_state)

TEST(state_is_listed_and_restored_whole_or_not_at_all) {
    static const char *const names[] = {"steps",    "factors",  "learning_rate",     "weight_decay",
                                        "momentum", "nesterov", "0.momentum_buffer", "0.master"};
    enum { COUNT = COUNT_OF(names), VELOCITY = COUNT - 2, MASTER };
    tn_tensor *x = ONES(TN_F16, 2), *g = VECTOR(TN_F16, 1, 2), *state[COUNT];
    tn_optimizer *sgd = tn_sgd(&x, 1, 1), *fresh = tn_sgd(&x, 1, 9);
    tn_optimizer_set(sgd, TN_MOMENTUM, 0.5);
    EXPECT_OK(tn_optimizer_step(sgd, &g, 1));
    ck_assert_uint_eq(tn_optimizer_state_count(sgd), COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        ck_assert_str_eq(tn_optimizer_state_name(sgd, i), names[i]);
        state[i] = tn_optimizer_state(sgd, i);
    }
    EXPECT_SAME(state[VELOCITY], VECTOR(TN_F32, 1, 2));
    EXPECT_TYPE(tn_optimizer_state(fresh, VELOCITY), TN_F32, TN_SHAPE(0));
    REFUSES(tn_optimizer_state(sgd, COUNT), TN_ERROR_RANGE, "index 8");
    REFUSES(tn_optimizer_parameter(sgd, 1), TN_ERROR_RANGE, "index 1");
    REFUSES(tn_optimizer_restore(sgd, state, COUNT), TN_ERROR_ARGUMENT, "tn_copy");
    REFUSES(tn_optimizer_restore(fresh, state, VELOCITY), TN_ERROR_ARGUMENT, "has 8");

    const struct {
        tn_tensor *value;
        int index;
        tn_status status;
    } faults[] = {{SCALAR(TN_I64, -1), 0, TN_ERROR_RANGE},
                  {TENSOR(TN_F64, TN_SHAPE(1, 2), 1, NAN), 1, TN_ERROR_RANGE},
                  {SCALAR(TN_F64, 1), 4, TN_ERROR_RANGE},
                  {ONES(TN_F16, 2), VELOCITY, TN_ERROR_DTYPE},
                  {ONES(TN_F32, 3), VELOCITY, TN_ERROR_SHAPE},
                  {ONES(TN_F32, 3), MASTER, TN_ERROR_SHAPE}};
    for (int i = 0; i < COUNT_OF(faults); i++) {
        state[faults[i].index] = faults[i].value;
        REFUSES(tn_optimizer_restore(fresh, state, COUNT), faults[i].status, "");
        state[faults[i].index] = tn_optimizer_state(sgd, (size_t)faults[i].index);
    }
    EXPECT_OK(tn_optimizer_check_state(fresh, state, COUNT));
    ck_assert(tn_optimizer_get(fresh, TN_LEARNING_RATE) == 9);
    EXPECT_OK(tn_optimizer_restore(fresh, state, COUNT));
    EXPECT_OK(tn_optimizer_step(fresh, &g, 1));
    EXPECT_VALUES(tn_optimizer_parameter(fresh, 0), -1.5, -4);
    tn_optimizer_free(sgd);
    tn_optimizer_free(fresh);
}

/* The expected rates are those of PyTorch's LinearLR and then CosineAnnealingLR. */
TEST(rates_warm_up_and_follow_a_cosine) {
    static const double rates[] = {
        0.075, 0.15,   0.225,           0.3,  0.3, 0.2819134295109, 0.2325,
        0.165, 0.0975, 0.0480865704891, 0.03, 0.03};
    for (int step = 0; step < COUNT_OF(rates); step++) {
        ck_assert_double_eq_tol(tn_cosine_rate(step, 4, 10, 0.3, 0.03), rates[step], 1e-12);
        ck_assert_double_eq_tol(tn_warmup_rate(step, 4, 0.3), step < 4 ? rates[step] : 0.3, 1e-12);
    }
    ck_assert(tn_cosine_rate(0, 0, 10, 0.3, 0) == 0.3 && tn_cosine_rate(0, 0, 0, 0.3, 0) == 0);
    ck_assert(isnan(tn_warmup_rate(-1, 4, 1)));
    EXPECT_ERROR(TN_ERROR_ARGUMENT, "warmup_rate: the step is -1");
    ck_assert(isnan(tn_cosine_rate(0, 4, 10, 1, INFINITY)));
    EXPECT_ERROR(TN_ERROR_RANGE, "last rate is inf");

    tn_tensor *x = ONES(TN_F32, 1);
    tn_optimizer *sgd = tn_sgd(&x, 1, 1);
    ck_assert(tn_optimizer_set(sgd, TN_LEARNING_RATE, tn_cosine_rate(0, 4, 3, 1, 0)));
    EXPECT_ERROR(TN_ERROR_ARGUMENT, "cosine_rate: a warm-up of 4 steps, and 3 in all");
    tn_optimizer_free(sgd);
}
