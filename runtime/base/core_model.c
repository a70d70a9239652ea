#include "runtime/base/core_model.h"

#include "runtime/base/dims.h"
#include "runtime/base/error.h"

/* Typical costs in nanoseconds: to the caller, of inviting a worker and seeing it off; of a cache
 * line's way to another core and back; of waking a sleeper, to the waker and until it runs. */
enum { PER_WORKER = 100, HAND_OVER = 500, RING = 3000, WAKE_UP = 40000 };

typedef struct {
    int64_t clock;     /* since the job began */
    int64_t next, end; /* its share */
} modelled_worker;

tn_status check_model(const thread_state *thread, int cores, const char *function) {
    if (cores < 1 || cores > TN_MAX_THREADS)
        return fail(function, TN_ERROR_ARGUMENT, "the cores are from 1 to %d, not %d",
                    TN_MAX_THREADS, cores);
    if (thread->model) return fail(function, TN_ERROR_STATE, "this thread is predicting already");
    return thread->reserve ? fail(function, TN_ERROR_STATE, "this thread is in real time") : TN_OK;
}

static void invite(const core_model *model, int64_t now, modelled_worker *team, int workers,
                   int64_t count) {
    for (int i = 0; i < workers; i++) {
        team[i] =
            (modelled_worker){workers * PER_WORKER + (i ? HAND_OVER : 0),
                              share_start(count, workers, i), share_start(count, workers, i + 1)};
        if (i == 0 || now - model->idle_since[i] < SPIN_NANOSECONDS) continue;
        modelled_worker *parent = &team[(i - 1) / WAKE_FAN_OUT];
        parent->clock += RING;
        team[i].clock = parent->clock + WAKE_UP;
    }
}

bool model_job(core_model *model, int workers, int64_t count, task_fn *run, void *context) {
    if (model->in_job) return false;
    model->in_job = true;
    const int64_t start = model_nanoseconds(model);
    modelled_worker team[TN_MAX_THREADS];
    invite(model, start, team, workers, count);
    int64_t length = 0;
    for (int64_t done = 0; done < count; done++) {
        int first_free = 0;
        for (int i = 1; i < workers; i++)
            if (team[i].clock < team[first_free].clock) first_free = i;
        int share = first_free;
        while (team[share].next == team[share].end) share = (share + 1) % workers;
        const int64_t before = monotonic_nanoseconds();
        run(context, team[share].next++, first_free);
        team[first_free].clock += monotonic_nanoseconds() - before;
        length = most(length, team[first_free].clock);
    }
    length += HAND_OVER;
    for (int i = 1; i < workers; i++) model->idle_since[i] = start + team[i].clock;
    model->in_jobs += length;
    model->jobs++;
    model->tasks += count;
    model->in_job = false;
    model->saved = monotonic_nanoseconds() - (start + length);
    return true;
}
