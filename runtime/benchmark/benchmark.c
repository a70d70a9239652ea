/* Measuring a step of the user's. */
#include <math.h>
#include <string.h>

#include "runtime/base/core_model.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/benchmark/roofline.h"
#include "runtime/benchmark/timing.h"

#define DEFAULT_SECONDS 0.1
#define MOST_SECONDS 1e6
#define MOST_WORK 1e30

/* A prediction takes the best of this many steps: more than the least while there is time. */
enum { LEAST_TRIES = 3, MOST_TRIES = 25, TRYING_NANOSECONDS = 80000000 };

typedef struct {
    const char *name;
    tn_step_fn step;
    void *user;
    bool without_scope;
} users_step;

static tn_status run_steps(void *context, int64_t count) {
    const users_step s = *(const users_step *)context;
    const thread_state *thread = current_thread();
    const bool was_clear = thread->error == TN_OK;
    tn_status status = TN_OK;
    HOST_FLOAT_MODE;
    for (int64_t i = 0; i < count && !status; i++) {
        const tn_scope scope = s.without_scope ? 0 : tn_scope_begin();
        status = s.step(s.user);
        if (scope) tn_scope_end(scope);
        if (!status && was_clear) status = thread->error;
    }
    if (!status || thread->error == status) return status;
    const bool is_code = status > TN_OK && status <= TN_ERROR_FORMAT;
    return fail(s.name, is_code ? status : TN_ERROR_ARGUMENT, "the step returned %d", (int)status);
}

static tn_status check_given(const char *name, tn_step_fn step, const void *result) {
    if (step && result) return TN_OK;
    return fail(name, TN_ERROR_ARGUMENT, "the %s is NULL", step ? "result" : "step");
}

static tn_status check_options(const char *name, const tn_benchmark_options *o) {
    if (!(o->seconds >= 0 && o->seconds <= MOST_SECONDS))
        return fail(name, TN_ERROR_ARGUMENT, "the seconds are from 0 to %g, not %g", MOST_SECONDS,
                    o->seconds);
    const double work[] = {o->read_bytes, o->written_bytes, o->first_pass_bytes, o->f32_flops,
                           o->f64_flops};
    for (size_t i = 0; i < sizeof work / sizeof *work; i++)
        if (!(work[i] >= 0 && work[i] <= MOST_WORK))
            return fail(name, TN_ERROR_ARGUMENT, "bytes and flops are from 0 to %g, not %g",
                        MOST_WORK, work[i]);
    if (o->threads < 0 || o->threads > TN_MAX_THREADS)
        return fail(name, TN_ERROR_ARGUMENT, "the threads are from 0 to %d, not %d", TN_MAX_THREADS,
                    o->threads);
    return check_reserved(name, o->reserved, sizeof o->reserved);
}

tn_status tn_benchmark(tn_step_fn step, void *user, tn_benchmark_options options,
                       tn_timing *timing) {
    STANDARD_FLOAT_MODE;
    users_step s = {"benchmark", step, user, options.without_scope};
    if (check_given(s.name, step, timing) || check_options(s.name, &options))
        return TN_ERROR_ARGUMENT;
    if (options.seconds == 0) options.seconds = DEFAULT_SECONDS;
    if (options.threads == 0) options.threads = tn_threads();
    tn_timing measured;
    tn_status status = time_batches(run_steps, &s, options.seconds, &measured);
    if (!status) status = measure_roofline(&options, &measured);
    if (!status) *timing = measured;
    return status;
}

/* Makes room for a record of as many tasks as the model has run. */
static tn_status start_records(core_model *model, const char *name) {
    if (!model->tasks) return TN_OK;
    model->records =
        memory_allocate_array(current_thread(), (size_t)model->tasks, sizeof(task_record), name);
    if (!model->records) return TN_ERROR_MEMORY;
    memset(model->records, 0, (size_t)model->tasks * sizeof(task_record));
    model->record_count = model->tasks;
    return TN_OK;
}

/* A model, and its best step so far, without one_core_ns and speedup. */
typedef struct {
    core_model model;
    int64_t paused_at; /* on its clock, which stands still between steps */
    tn_scaling_prediction best;
} prediction;

static tn_status try_step(users_step *s, prediction *p) {
    thread_state *thread = current_thread();
    core_model *model = &p->model;
    model->in_jobs = model->jobs = model->tasks = 0;
    model->saved = monotonic_nanoseconds() - p->paused_at;
    thread->model = model;
    const tn_status status = run_steps(s, 1);
    thread->model = NULL;
    const int64_t time = model_nanoseconds(model) - p->paused_at + 1;
    p->paused_at += time;
    if ((double)time < p->best.predicted_ns)
        p->best = (tn_scaling_prediction){.predicted_ns = (double)time,
                                          .serial_ns = (double)(time - model->in_jobs),
                                          .jobs = model->jobs,
                                          .tasks = model->tasks};
    return status;
}

/* The two take turns, so that other load on the machine slows both alike. The first step of each
 * only warms up. */
static tn_status predict(users_step *s, prediction *alone, prediction *shared) {
    tn_status status = try_step(s, alone);
    if (!status) status = try_step(s, shared);
    if (!status) status = start_records(&shared->model, s->name);
    alone->best.predicted_ns = shared->best.predicted_ns = INFINITY;
    const int64_t deadline = monotonic_nanoseconds() + TRYING_NANOSECONDS;
    for (int i = 0; !status && i < MOST_TRIES; i++) {
        if (i >= LEAST_TRIES && monotonic_nanoseconds() > deadline) break;
        status = try_step(s, alone);
        if (!status) status = try_step(s, shared);
    }
    memory_free(current_thread(), shared->model.records);
    return status;
}

tn_status tn_predict_scaling(tn_step_fn step, void *user, int cores,
                             tn_scaling_prediction *scaling) {
    STANDARD_FLOAT_MODE;
    users_step s = {"predict_scaling", step, user, false};
    prediction alone = {.model.cores = 1};
    prediction shared = {.model.cores = cores};
    tn_status status = check_given(s.name, step, scaling);
    if (!status) status = check_model(current_thread(), cores, s.name);
    if (!status) status = predict(&s, &alone, &shared);
    if (status) return status;
    *scaling = shared.best;
    scaling->one_core_ns = alone.best.predicted_ns;
    scaling->speedup = scaling->one_core_ns / scaling->predicted_ns;
    return TN_OK;
}
