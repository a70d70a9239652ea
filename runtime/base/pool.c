/* Each worker starts on its own share of the tasks, so that consecutive ops find their data in the
 * same core's cache, and then helps with the others' shares. The caller never waits for a
 * worker to wake: a latecomer finds the gate closed. */
#include "runtime/base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "kernels/kernels.h"
#include "runtime/base/clock.h"
#include "runtime/base/dims.h"
#include "runtime/base/thread.h"

enum { SPIN_NANOSECONDS = 200000, SPINS_PER_CHECK = 256, WORKER_STACK_BYTES = 1 << 20 };

typedef struct {
    _Alignas(64) _Atomic int64_t turns;
    int64_t first, count;
} share;

static struct {
    atomic_bool taken; /* by a caller, who alone may change the job and start threads */
    int started;       /* threads, the caller aside */

    /* Counts up, and is odd while a job is open to workers. */
    _Alignas(64) _Atomic uint64_t gate;
    task_fn *run;
    void *context;
    int workers;

    _Alignas(64) atomic_int inside; /* workers that may be reading the job */
    atomic_int sleepers;
    pthread_mutex_t lock;
    pthread_cond_t opened;
    share shares[TN_MAX_THREADS];
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .opened = PTHREAD_COND_INITIALIZER};

static void work_through_shares(int worker) {
    for (int i = 0; i < pool.workers; i++) {
        share *own = &pool.shares[(worker + i) % pool.workers];
        while (atomic_load_explicit(&own->turns, memory_order_relaxed) < own->count) {
            const int64_t turn = atomic_fetch_add_explicit(&own->turns, 1, memory_order_relaxed);
            if (turn >= own->count) break;
            pool.run(pool.context, own->first + turn, worker);
        }
    }
}

/* Waits for the gate to move on from `seen`: spinning at first, unless `at_once`, then asleep. */
static void await_gate(uint64_t seen, bool at_once) {
    for (int64_t deadline = monotonic_nanoseconds() + SPIN_NANOSECONDS;
         !at_once && monotonic_nanoseconds() < deadline; sched_yield()) {
        for (int i = 0; i < SPINS_PER_CHECK; i++) {
            if (atomic_load_explicit(&pool.gate, memory_order_relaxed) != seen) return;
            processor_relax();
        }
    }
    pthread_mutex_lock(&pool.lock);
    pool.sleepers++;
    while (pool.gate == seen) pthread_cond_wait(&pool.opened, &pool.lock);
    pool.sleepers--;
    pthread_mutex_unlock(&pool.lock);
}

static void *worker_main(void *own_share) {
    const int worker = (int)((share *)own_share - pool.shares);
    (void)set_standard_float_mode(); /* it inherits that of the thread that started it */
    for (;;) {
        uint64_t seen = pool.gate;
        if (seen % 2) {
            pool.inside++;
            if (pool.gate == seen && worker < pool.workers) work_through_shares(worker);
            pool.inside--;
        }
        await_gate(seen, worker >= tn_threads());
    }
    return NULL;
}

/* No worker survives a fork, so the child starts over. */
static void reset_in_child(void) {
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.opened, NULL);
    pool.started = 0;
    pool.inside = 0;
    pool.sleepers = 0;
    pool.gate = 0;
    pool.taken = false;
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, reset_in_child); }

/* Workers block every signal, so that the host's handlers run on the host's threads. */
static void start_workers(int count) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    sigset_t all;
    sigset_t saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_t thread;
    while (pool.started < count &&
           !pthread_create(&thread, &attributes, worker_main, &pool.shares[pool.started + 1]))
        pool.started++;
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    pthread_attr_destroy(&attributes);
}

static void run_together(int workers, int64_t count, task_fn *run, void *context) {
    if (pool.started < workers - 1) start_workers(workers - 1);
    pool.run = run;
    pool.context = context;
    pool.workers = workers;
    for (int i = 0; i < workers; i++) {
        pool.shares[i].first = count * i / workers;
        pool.shares[i].count = count * (i + 1) / workers - pool.shares[i].first;
        atomic_store_explicit(&pool.shares[i].turns, 0, memory_order_relaxed);
    }
    pool.gate++;
    if (pool.sleepers) {
        pthread_mutex_lock(&pool.lock);
        pthread_cond_broadcast(&pool.opened);
        pthread_mutex_unlock(&pool.lock);
    }
    work_through_shares(0);
    pool.gate++;
    for (unsigned spins = 1; pool.inside; spins++) {
        processor_relax();
        if (spins % SPINS_PER_CHECK == 0) sched_yield();
    }
}

int pool_workers(double work) {
    if (work < 2 * WORK_PER_THREAD) return 1;
    int threads = tn_threads();
    return work >= (double)threads * WORK_PER_THREAD ? threads : (int)(work / WORK_PER_THREAD);
}

void pool_run(int workers, int64_t count, task_fn *run, void *context) {
    if (workers > 1 && count > 1 && !this_thread.reserve) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, watch_forks);
        if (!atomic_exchange_explicit(&pool.taken, true, memory_order_acquire)) {
            run_together((int)least(workers, count), count, run, context);
            atomic_store_explicit(&pool.taken, false, memory_order_release);
            return;
        }
    }
    for (int64_t task = 0; task < count; task++) run(context, task, 0);
}
