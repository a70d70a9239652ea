/* A model of the pool on a machine with more cores. Ops plan for that many threads, and the caller
 * runs and times each task itself, in the order in which the pool would deal them out. The model's
 * clock counts only the longest worker of a job, and all the time between jobs. */
#ifndef RUNTIME_BASE_CORE_MODEL_H
#define RUNTIME_BASE_CORE_MODEL_H

#include <stdbool.h>

#include "runtime/base/clock.h"
#include "runtime/base/pool.h"
#include "runtime/base/thread.h"

/* What the pool and its model agree on: how long an idle worker spins before it sleeps, which
 * others each one wakes, and where its share of the tasks starts. */
enum { SPIN_NANOSECONDS = 200000, WAKE_FAN_OUT = 6 };

/* The caller wakes only worker 1, so that a short job does not wait for many system calls. */
static inline int first_child(int worker) { return worker ? (worker - 1) * WAKE_FAN_OUT + 2 : 1; }

static inline int64_t share_start(int64_t count, int workers, int worker) {
    return count * worker / workers;
}

/* The least time that a task has taken in the runs of a step so far. */
typedef struct {
    task_fn *run;
    int64_t count; /* of its job's tasks */
    int64_t nanoseconds;
} task_record;

/* All zeros, apart from `cores`, is a new model. With no cores, its clock is the real one. */
typedef struct core_model {
    int cores;
    bool in_job;
    int64_t saved;   /* nanoseconds by which its clock is behind the real one */
    int64_t in_jobs; /* nanoseconds of its clock */
    int64_t jobs, tasks;
    task_record *records; /* by which to tell interrupts, for the first `record_count` tasks */
    int64_t record_count;
    int64_t idle_since[TN_MAX_THREADS];
} core_model;

static inline int64_t model_nanoseconds(const core_model *model) {
    return monotonic_nanoseconds() - model->saved;
}

/* Fails unless this thread can start a model of that many cores. */
tn_status check_model(const thread_state *thread, int cores, const char *function);

/* As pool_run, for 2 to `count` workers. False, with nothing done, inside a task. */
bool model_job(core_model *model, int workers, int64_t count, task_fn *run, void *context);

#endif
