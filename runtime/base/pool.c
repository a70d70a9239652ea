/* A job is dealt out in equal shares, to the seats of only as many workers as it needs. Each starts
 * on its own share, so that consecutive ops find their data in the same core's cache, and then
 * helps with the others'. A worker watches only its own seat, so there is no counter that all must
 * touch. The caller never waits for one to wake: it withdraws the invitations that are still open.
 */
#include "runtime/base/pool.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

#include "kernels/kernels.h"
#include "runtime/base/clock.h"
#include "runtime/base/core_model.h"
#include "runtime/base/dims.h"
#include "runtime/base/thread.h"

enum { WORK_PER_INVITATION = 1000, SPINS_PER_CHECK = 256, WORKER_STACK_BYTES = 1 << 20 };
enum { IDLE, INVITED, WORKING };

/* Processors fetch cache lines in pairs, so each seat has two. Seat 0 is the caller's. */
typedef struct {
    _Alignas(128) atomic_int state;
    atomic_bool asleep; /* whoever clears it owes the bell a ring */
    _Atomic int64_t next;
    int64_t end; /* of the share of tasks */
    sem_t bell;
} seat;

static struct {
    atomic_bool taken; /* by a caller, who alone may change the job and start threads */
    int started;       /* threads, the caller aside */

    _Alignas(128) task_fn *run;
    void *context;
    int workers;

    seat seats[TN_MAX_THREADS];
} pool;

/* A wake-up is a system call, so workers pass it on down a tree. */
static void wake_children(int worker) {
    const int first = worker * WAKE_FAN_OUT + 1;
    for (int i = first; i < first + WAKE_FAN_OUT && i < pool.workers; i++) {
        seat *child = &pool.seats[i];
        if (child->asleep && atomic_exchange(&child->asleep, false)) sem_post(&child->bell);
    }
}

static void take_part(int worker) {
    wake_children(worker);
    for (int i = 0; i < pool.workers; i++) {
        seat *share = &pool.seats[(worker + i) % pool.workers];
        while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end) {
            const int64_t task = atomic_fetch_add_explicit(&share->next, 1, memory_order_relaxed);
            if (task < share->end) pool.run(pool.context, task, worker);
        }
    }
}

static bool change_state(seat *s, int from, int to) {
    return atomic_load_explicit(&s->state, memory_order_relaxed) == from &&
           atomic_compare_exchange_strong(&s->state, &from, to);
}

/* Spins for a while, and returns whether it has accepted an invitation. */
static bool spin_for_a_job(seat *own) {
    for (const int64_t deadline = monotonic_nanoseconds() + SPIN_NANOSECONDS;
         monotonic_nanoseconds() < deadline; sched_yield()) {
        for (int i = 0; i < SPINS_PER_CHECK; i++) {
            if (change_state(own, INVITED, WORKING)) return true;
            processor_relax();
        }
    }
    return false;
}

static void sleep_until_invited(seat *own) {
    own->asleep = true;
    if (own->state == INVITED && atomic_exchange(&own->asleep, false)) return;
    while (sem_wait(&own->bell)) {
    } /* a debugger may interrupt it */
}

static void *worker_main(void *own_seat) {
    seat *own = own_seat;
    (void)set_standard_float_mode(); /* it inherits that of the thread that started it */
    for (;;) {
        while (!spin_for_a_job(own)) sleep_until_invited(own);
        take_part((int)(own - pool.seats));
        atomic_store_explicit(&own->state, IDLE, memory_order_release);
    }
    return NULL;
}

/* No worker survives a fork, so the child starts over. */
static void reset_in_child(void) {
    for (seat *s = pool.seats; s < pool.seats + TN_MAX_THREADS; s++) {
        s->state = IDLE;
        s->asleep = false;
    }
    pool.started = 0;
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
    for (pthread_t thread; pool.started < count; pool.started++) {
        seat *next = &pool.seats[pool.started + 1];
        if (sem_init(&next->bell, 0, 0) || pthread_create(&thread, &attributes, worker_main, next))
            break;
    }
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    pthread_attr_destroy(&attributes);
}

static void run_together(int workers, int64_t count, task_fn *run, void *context) {
    if (pool.started < workers - 1) start_workers(workers - 1);
    pool.run = run;
    pool.context = context;
    pool.workers = workers;
    for (int i = 0; i < workers; i++) {
        atomic_store_explicit(&pool.seats[i].next, share_start(count, workers, i),
                              memory_order_relaxed);
        pool.seats[i].end = share_start(count, workers, i + 1);
    }
    /* Children before their parents. A worker that is falling asleep then either sees its
     * invitation, or is seen to be asleep by the one that wakes it. */
    for (int i = workers - 1; i > 1; i--)
        atomic_store_explicit(&pool.seats[i].state, INVITED, memory_order_release);
    pool.seats[1].state = INVITED;
    take_part(0);

    for (int i = 1; i < workers; i++) change_state(&pool.seats[i], INVITED, IDLE);
    for (int i = 1; i < workers; i++) {
        for (unsigned spins = 1; pool.seats[i].state != IDLE; spins++) {
            processor_relax();
            if (spins % SPINS_PER_CHECK == 0) sched_yield();
        }
    }
}

/* A job takes work / n + n * WORK_PER_INVITATION on n workers, which is least at this root. */
int pool_workers(double work) {
    if (work < 2 * WORK_PER_THREAD) return 1;
    const int threads = tn_threads();
    const double best = sqrt(work / WORK_PER_INVITATION);
    return best >= threads ? threads : (int)best;
}

static bool run_shared(int workers, int64_t count, task_fn *run, void *context) {
    const thread_state *thread = &this_thread;
    if (thread->reserve) return false;
    if (thread->model) return model_job(thread->model, workers, count, run, context);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (atomic_exchange_explicit(&pool.taken, true, memory_order_acquire)) return false;
    run_together(workers, count, run, context);
    atomic_store_explicit(&pool.taken, false, memory_order_release);
    return true;
}

void pool_run(int workers, int64_t count, task_fn *run, void *context) {
    if (workers > 1 && count > 1 && run_shared((int)least(workers, count), count, run, context))
        return;
    for (int64_t task = 0; task < count; task++) run(context, task, 0);
}
