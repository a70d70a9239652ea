/* Adam against its formula, and steps that are all or nothing. */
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
