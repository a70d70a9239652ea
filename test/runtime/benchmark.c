/* Timing and predicting. A busy machine only ever adds time, so the bounds here are one-sided. */
#include <math.h>

#include "runtime/base/clock.h"
#include "runtime/base/core_model.h"
#include "test/harness/harness.h"

enum { MICROSECOND = 1000 };

static void spin(int64_t nanoseconds) {
    const int64_t end = monotonic_nanoseconds() + nanoseconds;
    while (monotonic_nanoseconds() < end) {
    }
}

static tn_status make_and_wait(void *calls) {
    ++*(int64_t *)calls;
    if (tn_live_bytes()) return TN_ERROR_STATE; /* the last step's scope is still open */
    spin(20 * MICROSECOND);
    return ONES(TN_F32, 4) ? TN_OK : tn_error_code();
}

TEST(a_step_is_warmed_up_and_timed_in_a_scope) {
    int64_t calls = 0;
    tn_timing t;
    EXPECT_OK(tn_benchmark(make_and_wait, &calls, (tn_benchmark_options){.seconds = 0.005}, &t));
    ck_assert(t.steps >= 5 && calls >= t.steps + 2);
    ck_assert(t.best_ns >= 20 * MICROSECOND && t.median_ns >= t.best_ns && t.spread >= 0);
    ck_assert_double_eq(t.roofline_ns, 0);

    const tn_benchmark_options bare = {.without_scope = true};
    REFUSES(tn_benchmark(make_and_wait, &calls, bare, &t), TN_ERROR_STATE, "the step returned 6");
}

static tn_status do_nothing(void *user) {
    (void)user;
    return TN_OK;
}

TEST(the_roofline_is_the_longer_of_memory_and_arithmetic) {
    for (int n = 0; use_nth_isa(n); n++) {
        tn_timing t;
        tn_benchmark_options work = {.seconds = 0.001,
                                     .read_bytes = 1 << 20,
                                     .written_bytes = 1 << 20,
                                     .first_pass_bytes = 1 << 16,
                                     .f32_flops = 1,
                                     .threads = 3};
        EXPECT_OK(tn_benchmark(do_nothing, NULL, work, &t));
        ck_assert(t.roofline_ns > 100 && !t.bound_by_arithmetic);
        work.f64_flops = 1e18;
        EXPECT_OK(tn_benchmark(do_nothing, NULL, work, &t));
        ck_assert(t.roofline_ns > 1e12 && t.bound_by_arithmetic);
    }
    tn_set_memory_limit(1 << 20);
    const tn_benchmark_options large = {.seconds = 0.001, .read_bytes = 1e20};
    REFUSES(tn_benchmark(do_nothing, NULL, large, &(tn_timing){0}), TN_ERROR_MEMORY, "limit");
}

static tn_status overlook_a_failure(void *user) {
    (void)user;
    tn_matmul(ONES(TN_F32, 2, 3), ONES(TN_F32, 2, 3));
    return TN_OK;
}

static tn_status predict_again(void *user) {
    return tn_predict_scaling(do_nothing, user, 2, &(tn_scaling_prediction){0});
}

TEST(bad_arguments_and_failing_steps_are_refused) {
    tn_timing t = {.steps = -1};
    tn_scaling_prediction s;
    const tn_benchmark_options usual = {0}, bad[] = {{.seconds = NAN},
                                                     {.read_bytes = -1},
                                                     {.f64_flops = INFINITY},
                                                     {.threads = -1},
                                                     {.reserved = {&t}}};
    for (int i = 0; i < COUNT_OF(bad); i++)
        REFUSES(tn_benchmark(do_nothing, NULL, bad[i], &t), TN_ERROR_ARGUMENT, "");
    REFUSES(tn_benchmark(NULL, NULL, usual, &t), TN_ERROR_ARGUMENT, "step");
    REFUSES(tn_benchmark(do_nothing, NULL, usual, NULL), TN_ERROR_ARGUMENT, "result");
    ck_assert_int_eq(tn_benchmark(overlook_a_failure, NULL, usual, &t), TN_ERROR_SHAPE);
    EXPECT_ERROR(TN_ERROR_SHAPE, "matmul");
    ck_assert_int_eq(t.steps, -1);

    REFUSES(tn_predict_scaling(do_nothing, NULL, 0, &s), TN_ERROR_ARGUMENT, "cores");
    REFUSES(tn_predict_scaling(predict_again, NULL, 2, &s), TN_ERROR_STATE, "already");
    REFUSES(tn_profile_start_predicting(0, TN_MAX_THREADS + 1), TN_ERROR_ARGUMENT, "257");
    ck_assert_int_eq(tn_threads(), 1);
}

typedef struct {
    int64_t tasks, runs[64];
    uint64_t workers;
} Job;

static void wait_in_a_task(void *context, int64_t task, int worker) {
    Job *job = context;
    job->runs[task]++;
    job->workers |= (uint64_t)1 << worker;
    spin(50 * MICROSECOND);
}

static tn_status serial_then_shared(void *context) {
    Job *job = context;
    spin(100 * MICROSECOND);
    pool_run(tn_threads(), job->tasks, wait_in_a_task, job);
    return TN_OK;
}

TEST(the_model_follows_amdahls_law) {
    Job job = {.tasks = 64};
    tn_scaling_prediction s;
    EXPECT_OK(tn_predict_scaling(serial_then_shared, &job, 16, &s));
    ck_assert(s.jobs == 1 && s.tasks == 64 && job.workers >> 16 == 0 && job.workers > 1);
    for (int i = 0; i < 64; i++) ck_assert(job.runs[i] >= 8 && job.runs[i] == job.runs[0]);
    ck_assert_double_ge(s.one_core_ns, (100 + 64 * 50) * MICROSECOND);
    ck_assert_double_ge(s.serial_ns, 100 * MICROSECOND);
    ck_assert_double_ge(s.predicted_ns, s.serial_ns + 4 * 50 * MICROSECOND);
    ck_assert_double_eq(s.speedup, s.one_core_ns / s.predicted_ns);
}

static void second_task_takes(void *nanoseconds, int64_t task, int worker) {
    (void)worker;
    if (task == 1) spin(*(int64_t *)nanoseconds);
}

TEST(workers_share_a_delay_only_if_the_task_has_run_without_it) {
    task_record records[16] = {0};
    int64_t delays[] = {2000 * MICROSECOND, 0, 200000 * MICROSECOND};
    for (int i = 0; i < 3; i++) {
        core_model model = {.cores = 16, .records = records, .record_count = 16};
        ck_assert(model_job(&model, 16, 16, second_task_takes, &delays[i]));
        ck_assert_int_ge(model.in_jobs, i < 2 ? delays[i] : delays[i] / 32);
        if (i == 2) ck_assert_int_lt(model.in_jobs, delays[i]);
    }
}

TEST(a_predicting_profile_counts_less_than_the_time_that_passed) {
    tn_tensor *x = ONES(TN_F64, 1 << 20), *expected = tn_log_gamma(tn_exp(x));
    const int64_t start = monotonic_nanoseconds();
    EXPECT_OK(tn_profile_start_predicting(0, 64));
    ck_assert_int_eq(tn_threads(), 64);
    tn_tensor *y = tn_log_gamma(tn_exp(x));
    tn_profile *profile = tn_profile_stop();
    const int64_t passed = monotonic_nanoseconds() - start;
    ck_assert_int_eq(tn_threads(), 1);
    EXPECT_SAME(y, expected);
    ck_assert_uint_eq(tn_profile_row_count(profile), 2);
    const int64_t predicted = tn_profile_row_at(profile, 0)->nanoseconds;
    ck_assert(predicted > 0 && predicted < passed);
    tn_profile_free(profile);
}
