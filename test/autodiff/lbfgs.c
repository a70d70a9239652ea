/* L-BFGS on problems whose minima are known. */
#include "test/harness/training.h"

#define DEFAULTS ((tn_lbfgs_options){0})

static tn_tensor *total(tn_tensor *x) { return tn_sum(x, TN_ALL_AXES, 0); }

static tn_tensor *rosenbrock(tn_tensor *const *inputs, size_t count, void *user) {
    (void)count, (void)user;
    const int64_t length = tn_elements_of(inputs[0]);
    tn_tensor *x = tn_slice(inputs[0], 0, 0, length - 1, 1);
    tn_tensor *bend = tn_subtract(tn_slice(inputs[0], 0, 1, length, 1), tn_square(x));
    return total(
        tn_add(tn_multiply(tn_square(bend), tn_num(100)), tn_square(tn_subtract(x, tn_num(1)))));
}

LOOP_TEST(rosenbrocks_valley_takes_few_steps, 2) {
    tn_tensor *x = VECTOR(_i ? TN_F64 : TN_F32, -1.2, 1);
    tn_lbfgs_result result;
    EXPECT_OK(tn_lbfgs(&x, 1, rosenbrock, NULL, DEFAULTS, &result));
    EXPECT_NEAR(x, _i ? 1e-14 : 1e-5, 1, 1);
    ck_assert(result.outcome == TN_LBFGS_CONVERGED || result.outcome == TN_LBFGS_STALLED);
    ck_assert(result.iterations < 50 && result.evaluations < 100);
    ck_assert(result.loss == tn_item(rosenbrock(&x, 1, NULL)));
}

typedef struct {
    double loss, x, offset;
} Scales;

static tn_tensor *scaled_rosenbrock(tn_tensor *const *inputs, size_t count, void *user) {
    const Scales *scales = user;
    tn_tensor *x = tn_divide(inputs[0], tn_num(scales->x));
    return tn_multiply(tn_add(rosenbrock(&x, count, NULL), tn_num(scales->offset)),
                       tn_num(scales->loss));
}

TEST(no_scale_of_the_loss_or_the_parameters_matters) {
    Scales cases[] = {{1e-200, 1, 0}, {1e200, 1, 0}, {1, 1e-20, 0}, {1, 1e30, 0}, {1, 1, 1e6}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        tn_tensor *x = tn_multiply(VECTOR(TN_F64, -1.2, 1), tn_num(cases[i].x));
        EXPECT_OK(tn_lbfgs(&x, 1, scaled_rosenbrock, &cases[i], DEFAULTS, NULL));
        EXPECT_NEAR(tn_divide(x, tn_num(cases[i].x)), 1e-9, 1, 1);
    }
}

/* The table's rows 0 and 2 are drawn to 3, the complex number to 1 + 2i, and the view to 5. */
static tn_tensor *mixed_loss(tn_tensor *const *inputs, size_t count, void *user) {
    (void)count, (void)user;
    tn_tensor *errors[] = {tn_subtract(tn_embedding(inputs[0], VECTOR(TN_I32, 0, 2, 0)), tn_num(3)),
                           tn_subtract(inputs[1], SCALAR(TN_C64, 1 + 2 * I)),
                           tn_subtract(inputs[2], tn_num(5))};
    errors[1] = tn_concat((tn_tensor *[]){tn_reshape(tn_real(errors[1]), TN_SHAPE(1)),
                                          tn_reshape(tn_imag(errors[1]), TN_SHAPE(1))},
                          2, 0);
    for (int i = 0; i < COUNT_OF(errors); i++)
        errors[i] = tn_cast(total(tn_square(errors[i])), TN_F64);
    return tn_add_n(errors, COUNT_OF(errors));
}

TEST(parameters_may_be_complex_strided_empty_or_looked_up) {
    tn_tensor *whole = ONES(TN_F64, 4);
    tn_tensor *x[] = {ONES(TN_F32, 3, 1), SCALAR(TN_C64, 0), tn_slice(whole, 0, 0, 4, 2),
                      ONES(TN_F64, 0)};
    EXPECT_OK(tn_lbfgs(x, COUNT_OF(x), mixed_loss, NULL, DEFAULTS, NULL));
    EXPECT_NEAR(x[0], 1e-6, 3, 1, 3);
    EXPECT_NEAR(x[1], 1e-6, 1 + 2 * I);
    EXPECT_NEAR(whole, 1e-6, 5, 1, 5, 1);
}

/* 100 x - log x is least at 0.01. From 0.5, the first trial is negative. */
static tn_tensor *barrier(tn_tensor *const *inputs, size_t count, void *failure) {
    (void)count;
    if (*(tn_status *)failure && tn_item(inputs[0]) <= 0)
        return (void)tn_set_error(*(tn_status *)failure, "barrier: outside"), NULL;
    return tn_subtract(tn_multiply(inputs[0], tn_num(100)), tn_log(inputs[0]));
}

TEST(a_step_out_of_the_domain_is_shortened) {
    tn_status failures[] = {TN_OK, TN_ERROR_RANGE, TN_ERROR_IO};
    for (int i = 0; i < COUNT_OF(failures); i++) {
        tn_tensor *x = SCALAR(TN_F64, 0.5);
        tn_set_error(TN_ERROR_STATE, "earlier: pending");
        const tn_status status = tn_lbfgs(&x, 1, barrier, &failures[i], DEFAULTS, NULL);
        ck_assert_int_eq(status, i < 2 ? TN_OK : TN_ERROR_IO);
        EXPECT_ERROR(i < 2 ? TN_ERROR_STATE : TN_ERROR_IO, i < 2 ? "earlier" : "outside");
        EXPECT_NEAR(x, 1e-10, i < 2 ? 0.01 : 0.5);
    }
    tn_tensor *outside = SCALAR(TN_F64, -1);
    REFUSES(tn_lbfgs(&outside, 1, barrier, failures, DEFAULTS, NULL), TN_ERROR_RANGE,
            "at the start");
}

static bool watch_five_iterations(const tn_lbfgs_result *so_far, void *last_loss) {
    ck_assert(so_far->loss < *(double *)last_loss && so_far->outcome == TN_LBFGS_RUNNING);
    *(double *)last_loss = so_far->loss;
    return so_far->iterations < 5;
}

static tn_lbfgs_result run_with(tn_lbfgs_options options, tn_lbfgs_outcome outcome) {
    tn_tensor *x = sine_wave(TN_F64, TN_SHAPE(20), 0);
    double last_loss = INFINITY;
    tn_lbfgs_result result;
    EXPECT_OK(tn_lbfgs(&x, 1, rosenbrock, &last_loss, options, &result));
    ck_assert_int_eq(result.outcome, outcome);
    ck_assert(result.loss == tn_item(rosenbrock(&x, 1, NULL)));
    return result;
}

TEST(each_option_ends_the_search) {
    ck_assert_int_eq(
        run_with((tn_lbfgs_options){.max_iterations = 7}, TN_LBFGS_OUT_OF_STEPS).iterations, 7);
    for (int64_t most = 1; most < 12; most++)
        ck_assert_int_eq(
            run_with((tn_lbfgs_options){.max_evaluations = most}, TN_LBFGS_OUT_OF_STEPS)
                .evaluations,
            most);
    ck_assert_int_eq(
        run_with((tn_lbfgs_options){.progress = watch_five_iterations}, TN_LBFGS_STOPPED)
            .iterations,
        5);
    const tn_lbfgs_result flat =
        run_with((tn_lbfgs_options){.gradient_tolerance = 1e-3, .history = 3}, TN_LBFGS_CONVERGED);
    ck_assert(flat.largest_gradient <= 1e-3 && flat.largest_gradient > 1e-9);
    ck_assert(run_with((tn_lbfgs_options){.loss_tolerance = 0.1}, TN_LBFGS_CONVERGED).loss > 1);
}

/* (x - 50)^2 / 100 + cos x, whose slope is known. */
static tn_tensor *ripples(tn_tensor *const *inputs, size_t count, void *user) {
    (void)count, (void)user;
    return tn_add(tn_divide(tn_square(tn_subtract(inputs[0], tn_num(50))), tn_num(100)),
                  tn_cos(inputs[0]));
}

TEST(a_step_meets_the_strong_wolfe_conditions) {
    for (int i = 0; i < 200; i++) {
        const double from = -200 + 2.3 * i;
        tn_tensor *x = SCALAR(TN_F64, from);
        const double before = tn_item(ripples(&x, 1, NULL)), slope = (from - 50) / 50 - sin(from);
        tn_lbfgs_result result;
        EXPECT_OK(tn_lbfgs(&x, 1, ripples, NULL, (tn_lbfgs_options){.max_iterations = 1}, &result));
        ck_assert(result.loss <= before + 1e-4 * (tn_item(x) - from) * slope);
        ck_assert(result.largest_gradient <= 0.9 * fabs(slope));
    }
}

static tn_tensor *first_input(tn_tensor *const *inputs, size_t count, void *other) {
    (void)count;
    return other ? other : inputs[0];
}

TEST(an_unbounded_loss_ends) {
    tn_tensor *x = SCALAR(TN_F32, 0);
    tn_lbfgs_result result;
    EXPECT_OK(tn_lbfgs(&x, 1, first_input, NULL, DEFAULTS, &result));
    ck_assert(result.outcome == TN_LBFGS_STALLED && tn_item(x) < -1e38 && isfinite(tn_item(x)));
}

TEST(mistakes_are_refused) {
    tn_tensor *x = ONES(TN_F64, 2), *half = ONES(TN_F16, 2),
              *twice[] = {x, tn_flip(x, TN_ALL_AXES)};
    tn_tensor *number = SCALAR(TN_C64, 1), *repeated = tn_broadcast_to(x, TN_SHAPE(2, 2));
    REFUSES(tn_lbfgs(&x, 1, NULL, NULL, DEFAULTS, NULL), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_lbfgs(&half, 1, rosenbrock, NULL, DEFAULTS, NULL), TN_ERROR_DTYPE, "f16");
    REFUSES(tn_lbfgs(twice, 2, rosenbrock, NULL, DEFAULTS, NULL), TN_ERROR_ARGUMENT,
            "share memory");
    REFUSES(tn_lbfgs(&repeated, 1, rosenbrock, NULL, DEFAULTS, NULL), TN_ERROR_ARGUMENT, "itself");
    REFUSES(tn_lbfgs(&x, 1, first_input, NULL, DEFAULTS, NULL), TN_ERROR_SHAPE, "not one number");
    REFUSES(tn_lbfgs(&number, 1, first_input, NULL, DEFAULTS, NULL), TN_ERROR_DTYPE, "c64");
    REFUSES(tn_lbfgs(&x, 1, first_input, total(x), DEFAULTS, NULL), TN_ERROR_ARGUMENT,
            "not depend");
    const tn_lbfgs_options bad[] = {{.history = 1001}, {.max_iterations = -1}, {.reserved[0] = x}};
    for (int i = 0; i < COUNT_OF(bad); i++)
        REFUSES(tn_lbfgs(&x, 1, rosenbrock, NULL, bad[i], NULL), TN_ERROR_ARGUMENT, "");
    REFUSES(tn_lbfgs(&x, 1, rosenbrock, NULL, (tn_lbfgs_options){.loss_tolerance = NAN}, NULL),
            TN_ERROR_RANGE, "nan");
}

static tn_tensor *distance_from(tn_tensor *const *inputs, size_t count, void *target) {
    (void)count;
    return total(tn_cosh(tn_subtract(inputs[0], target)));
}

static bool minimize_briefly(void *unused) {
    (void)unused;
    tn_tensor *x = VECTOR(TN_F64, 0, 1), *target = VECTOR(TN_F64, 2, 2);
    const bool done = x && target &&
                      !tn_lbfgs(&x, 1, distance_from, target,
                                (tn_lbfgs_options){.max_iterations = 3, .history = 1}, NULL);
    stop_failing_allocations();
    if (x) EXPECT_NEAR(x, done ? 0.2 : 0, done ? 2 : 0, done ? 2 : 1);
    return done;
}

TEST(a_search_without_memory_changes_nothing) {
    ck_assert_int_gt(fail_each_allocation(minimize_briefly, NULL), 50);
}

TEST(a_gradient_through_the_minimum_is_refused) {
    tn_tensor *x = VECTOR(TN_F64, 0), *target = VECTOR(TN_F64, 2), *gradient;
    tn_tape *tape = tn_tape_begin(&target, 1);
    EXPECT_OK(tn_lbfgs(&x, 1, distance_from, target, DEFAULTS, NULL));
    REFUSES(tn_gradients(tape, tn_square(x), &gradient, 1), TN_ERROR_STATE, "tn_stop_gradient");
}
