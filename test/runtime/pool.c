/* The pool's hand-overs: between jobs of every width, and workers that spin or sleep. */
#include "runtime/base/pool.h"

#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "runtime/base/core_model.h"
#include "runtime/base/dims.h"
#include "test/harness/harness.h"

enum { MOST_WORKERS = 12, MOST_TASKS = 40 };

typedef struct {
    int workers;
    atomic_int runs[MOST_TASKS], inside[MOST_WORKERS], faults;
} Job;

static void count_run(void *context, int64_t task, int worker) {
    Job *job = context;
    job->faults += worker >= job->workers || job->inside[worker]++ != 0;
    job->runs[task]++;
    job->inside[worker]--;
}

TEST(every_task_runs_once_before_the_job_returns) {
    unsigned seed = 1;
    for (int round = 0; round < 3000; round++) {
        Job job = {.workers = 1 + rand_r(&seed) % MOST_WORKERS};
        const int tasks = rand_r(&seed) % MOST_TASKS;
        if (round % 100 == 0) usleep(150 + (unsigned)rand_r(&seed) % 200);
        pool_run(job.workers, tasks, count_run, &job);
        for (int i = 0; i < MOST_TASKS; i++) job.faults += job.runs[i] != (i < tasks);
        if (job.faults) ck_abort_msg("%d tasks on %d workers went wrong", tasks, job.workers);
    }
}

static void meet_the_others(void *arrived, int64_t task, int worker) {
    (void)task, (void)worker;
    ++*(atomic_int *)arrived;
    while (*(atomic_int *)arrived < MOST_WORKERS) usleep(50);
}

/* A worker that was left asleep would hang this. */
TEST(sleepers_wake_at_every_level_of_the_tree) {
    for (unsigned round = 0; round < 30; round++) {
        atomic_int arrived = 0;
        pool_run(MOST_WORKERS, MOST_WORKERS, meet_the_others, &arrived);
        ck_assert_int_eq(arrived, MOST_WORKERS);
        usleep(round * 40);
    }
}

TEST(a_thread_that_leaves_its_core_keeps_its_mask) {
    cpu_set_t before, after;
    ck_assert_int_eq(sched_getaffinity(0, sizeof before, &before), 0);
    for (int cores = 1; cores <= CPU_COUNT(&before) + 1; cores++) {
        leave_core(cores);
        ck_assert_int_eq(sched_getaffinity(0, sizeof after, &after), 0);
        ck_assert(CPU_EQUAL(&before, &after) && CPU_ISSET((size_t)current_core(), &after));
    }
}

TEST(shares_are_even_and_mirror_onto_themselves) {
    for (int workers = 1; workers < 40; workers += 3) {
        for (int64_t count = workers; count < 200; count += 7) {
            const int64_t each = pool_task_items(1000 * count, workers, 900);
            ck_assert(each <= 900 &&
                      (workers == 1 || divide_up(1000 * count, each) % workers == 0));
            for (int i = 0; i < workers; i++) {
                const int64_t first = share_start(count, workers, i);
                const int64_t last = share_start(count, workers, i + 1) - 1;
                ck_assert_int_eq(mirrored_in_share(count, workers, first), last);
                ck_assert_int_eq(mirrored_in_share(count, workers, last), first);
            }
        }
    }
}

TEST(more_threads_take_on_smaller_jobs) {
    tn_set_threads(2);
    ck_assert_int_eq(pool_workers(WORK_PER_THREAD - 1), 1);
    ck_assert_int_eq(pool_workers(WORK_PER_THREAD), 2);
    tn_set_threads(32);
    ck_assert_int_gt(pool_workers(WORK_PER_THREAD - 1), 2);
    ck_assert_int_eq(pool_workers(WORK_PER_THREAD / 2.0), 1);
    ck_assert_int_eq(pool_workers(1e300), 32);
}
