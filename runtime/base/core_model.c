#include "runtime/base/core_model.h"

#include "runtime/base/dims.h"
#include "runtime/base/error.h"

/* Nanoseconds by `make bench-hand-over`, between Zen 3 cores that share no cache: for a store to
 * reach another core; for each of many lines that are fetched together; and for waking a sleeper,
 * to the waker and then until it runs. */
enum { HAND_OVER = 250, PER_LINE = 10, RING = 5000, WAKE_UP = 15000 };

/* An interrupt takes longer than this, and the same task varies by less from run to run. */
enum { LEAST_INTERRUPT = 4000 };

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

/* The job's line goes to each worker in turn, who then fetches its seat and the context. */
static void invite(const core_model *model, int64_t now, modelled_worker *team, int workers,
                   int64_t count) {
    for (int i = 0; i < workers; i++)
        team[i] = (modelled_worker){2 * HAND_OVER + i * PER_LINE, share_start(count, workers, i),
                                    share_start(count, workers, i + 1)};
    for (int parent = 0; first_child(parent) < workers; parent++) {
        for (int i = first_child(parent); i < least(first_child(parent + 1), workers); i++) {
            if (now - model->idle_since[i] < SPIN_NANOSECONDS) continue;
            team[parent].clock += RING;
            team[i].clock = team[parent].clock + WAKE_UP;
        }
    }
}

/* How much of a task's time went to an interrupt. The timer interrupts all cores at once, so a job
 * loses that much once. Here it runs as many times longer as it has workers, and meets as many
 * times more of them. So the workers share what they cost. */
static int64_t time_lost(core_model *model, int64_t task, task_record latest) {
    if (model->tasks + task >= model->record_count) return 0;
    task_record *best = &model->records[model->tasks + task];
    if (best->run != latest.run || best->count != latest.count ||
        best->nanoseconds > latest.nanoseconds)
        *best = latest;
    const int64_t excess = latest.nanoseconds - best->nanoseconds;
    return excess > LEAST_INTERRUPT ? excess : 0;
}

bool model_job(core_model *model, int workers, int64_t count, task_fn *run, void *context) {
    if (model->in_job) return false;
    model->in_job = true;
    const int64_t start = model_nanoseconds(model);
    modelled_worker team[TN_MAX_THREADS];
    invite(model, start, team, workers, count);
    int64_t length = 0;
    int64_t all_lost = 0;
    for (int64_t done = 0; done < count; done++) {
        int first_free = 0;
        for (int i = 1; i < workers; i++)
            if (team[i].clock < team[first_free].clock) first_free = i;
        int share = first_free;
        while (team[share].next == team[share].end) share = (share + 1) % workers;
        if (share != first_free) team[first_free].clock += HAND_OVER;
        const int64_t task = team[share].next++;
        const int64_t before = monotonic_nanoseconds();
        run(context, task, first_free);
        const int64_t time = monotonic_nanoseconds() - before;
        const int64_t lost = time_lost(model, task, (task_record){run, count, time});
        team[first_free].clock += time - lost;
        all_lost += lost;
        length = most(length, team[first_free].clock);
    }
    length += all_lost / workers;
    length += HAND_OVER + 2 * workers * PER_LINE; /* the caller looks for tasks, and for the busy */
    for (int i = 1; i < workers; i++)
        model->idle_since[i] = start + team[i].clock + all_lost / workers;
    model->in_jobs += length;
    model->jobs++;
    model->tasks += count;
    model->in_job = false;
    model->saved = monotonic_nanoseconds() - (start + length);
    return true;
}
