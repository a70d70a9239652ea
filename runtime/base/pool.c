/* A job is posted with one store, which the spinning workers only read, and dealt out in equal
 * shares. Each worker starts on its own share, so that consecutive ops find their data in the same
 * core's cache, and then helps with the others'. Each share has its own counter.
 *
 * Tasks are numbered on from job to job, by tickets. A worker that comes late, even by many jobs,
 * finds all the tickets that it knows of gone. So the caller waits only for those that hold one. */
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
#include "runtime/base/memory.h"
#include "runtime/base/thread.h"

enum { SPINS_PER_CHECK = 256, WORKER_STACK_BYTES = 1 << 20, MOVE_NANOSECONDS = 20000000 };

/* In units of work: what one more worker adds to a job, the least that it should get, and the least
 * that a job should save the caller. So more threads take on smaller jobs. The first two matter
 * among many workers, whose operands come from other cores, so that a unit takes twice as long. */
enum { WORK_PER_SEAT = 150, LEAST_SHARE = 2048, LEAST_SAVING = WORK_PER_THREAD / 2 };

/* Processors fetch cache lines in pairs, so each seat has two. Seat 0 is the caller's. */
typedef struct {
    _Alignas(128) _Atomic int64_t next; /* the ticket after the last one taken from this share */
    atomic_bool busy;                   /* whether this seat's worker may hold a ticket */
} seat;

typedef struct {
    int64_t first, count; /* of its tickets */
    int workers;
    task_fn *run;
    void *context;
} job;

enum { BEING_POSTED = -1 };

static struct {
    atomic_bool taken; /* by a caller, who alone may post a job and start threads */
    int started;       /* threads, the caller aside */
    int64_t tickets;   /* the last one given out */

    /* A sequence lock: the rest is whole if `first` is the same before and after it is read. */
    struct {
        _Alignas(128) _Atomic int64_t first;
        _Atomic int64_t count;
        atomic_int workers;
        task_fn *_Atomic run;
        void *_Atomic context;
        atomic_int core; /* the caller's */
    } posted;

    _Alignas(128) atomic_bool asleep[TN_MAX_THREADS]; /* whoever clears one owes its bell a ring */
    sem_t bells[TN_MAX_THREADS];
    seat seats[TN_MAX_THREADS];
} pool;

static void post(const job *j) {
    atomic_store_explicit(&pool.posted.first, BEING_POSTED, memory_order_relaxed);
    atomic_store_explicit(&pool.posted.count, j->count, memory_order_release);
    atomic_store_explicit(&pool.posted.workers, j->workers, memory_order_release);
    atomic_store_explicit(&pool.posted.run, j->run, memory_order_release);
    atomic_store_explicit(&pool.posted.context, j->context, memory_order_release);
    atomic_store_explicit(&pool.posted.core, current_core(), memory_order_relaxed);
    pool.posted.first = j->first;
}

/* Whether a job after `last` has a share for this worker. It then replaces `last`. */
static bool find_job(int worker, job *last) {
    const int64_t first = pool.posted.first;
    if (first <= last->first) return false;
    const job j = {first, pool.posted.count, pool.posted.workers, pool.posted.run,
                   pool.posted.context};
    if (worker >= j.workers || pool.posted.first != first) return false;
    *last = j;
    return true;
}

/* A wake-up is a system call, so workers pass it on down a tree, for as long as there is a job. */
static void wake_children(int worker, int workers) {
    for (int i = first_child(worker); i < least(first_child(worker + 1), workers); i++)
        if (pool.asleep[i] && pool.taken && atomic_exchange(&pool.asleep[i], false))
            sem_post(&pool.bells[i]);
}

static void run_share(const job *j, int share, int worker) {
    _Atomic int64_t *next = &pool.seats[share].next;
    const int64_t end = j->first + share_start(j->count, j->workers, share + 1);
    int64_t seen = *next;
    if (seen >= end) return;
    const int64_t start = j->first + share_start(j->count, j->workers, share);
    atomic_store_explicit(&pool.seats[worker].busy, true, memory_order_release);
    while (seen < end) {
        const int64_t ticket = most(seen, start);
        if (!atomic_compare_exchange_weak(next, &seen, ticket + 1)) continue;
        j->run(j->context, ticket - j->first, worker);
        seen = ticket + 1;
    }
    atomic_store_explicit(&pool.seats[worker].busy, false, memory_order_release);
}

static void take_part(const job *j, int worker) {
    wake_children(worker, j->workers);
    for (int share = worker; share < j->workers; share++) run_share(j, share, worker);
    for (int share = 0; share < worker; share++) run_share(j, share, worker);
}

/* Linux often starts or wakes a worker on the caller's core while others are idle, above all in a
 * virtual machine, and may leave the two there for a tenth of a second. */
static void avoid_the_caller(int64_t now, int64_t *next_move) {
    if (now < *next_move || current_core() != pool.posted.core) return;
    leave_core(pool.posted.workers);
    *next_move = now + MOVE_NANOSECONDS;
}

static bool spin_for_a_job(int worker, job *last, int64_t *next_move) {
    const int64_t start = monotonic_nanoseconds();
    for (int64_t now = start; now < start + SPIN_NANOSECONDS; now = monotonic_nanoseconds()) {
        avoid_the_caller(now, next_move);
        for (int i = 0; i < SPINS_PER_CHECK; i++) {
            if (find_job(worker, last)) return true;
            processor_relax();
        }
        sched_yield();
    }
    return false;
}

/* Either this sees a new job, or its parent, who has seen the job, sees it asleep. */
static void sleep_until_needed(int worker, job last) {
    pool.asleep[worker] = true;
    if (find_job(worker, &last) && atomic_exchange(&pool.asleep[worker], false)) return;
    while (sem_wait(&pool.bells[worker])) {
    } /* a debugger may interrupt it */
}

static void *worker_main(void *own_seat) {
    const int worker = (int)((seat *)own_seat - pool.seats);
    (void)set_standard_float_mode(); /* it inherits that of the thread that started it */
    int64_t next_move = 0;
    for (job j = {.first = BEING_POSTED};;) {
        while (!spin_for_a_job(worker, &j, &next_move)) sleep_until_needed(worker, j);
        take_part(&j, worker);
    }
    return NULL;
}

/* No worker survives a fork, so the child starts over, without any job that was under way. */
static void reset_in_child(void) {
    for (int i = 0; i < TN_MAX_THREADS; i++) pool.seats[i].busy = pool.asleep[i] = false;
    pool.posted.first = BEING_POSTED;
    pool.started = 0;
    pool.taken = false;
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, reset_in_child); }

/* Workers block every signal, so that the host's handlers run on the host's threads. */
static void start_workers(int count) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* AddressSanitizer pads every local, so one unoptimized kernel's frame can pass 1 MiB. */
    pthread_attr_setstacksize(&attributes, (size_t)WORKER_STACK_BYTES * (sanitizer_check ? 8 : 1));
    sigset_t all;
    sigset_t saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    for (pthread_t thread; pool.started < count; pool.started++) {
        const int next = pool.started + 1;
        if (sem_init(&pool.bells[next], 0, 0) ||
            pthread_create(&thread, &attributes, worker_main, &pool.seats[next]))
            break;
    }
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    pthread_attr_destroy(&attributes);
}

static void run_together(int workers, int64_t count, task_fn *run, void *context) {
    if (pool.started < workers - 1) start_workers(workers - 1);
    const job j = {pool.tickets + 1, count, workers, run, context};
    pool.tickets += count;
    post(&j);
    take_part(&j, 0);
    for (int i = 1; i < workers; i++) {
        for (unsigned spins = 1; pool.seats[i].busy; spins++) {
            processor_relax();
            if (spins % SPINS_PER_CHECK == 0) sched_yield();
        }
    }
}

/* A job takes work / n + n * WORK_PER_SEAT on n workers, which is least at this root. */
int pool_workers(double work) {
    if (work <= LEAST_SAVING) return 1;
    const int threads = tn_threads();
    if (threads == 1) return 1;
    const double best = fmin(sqrt(work / WORK_PER_SEAT), work / LEAST_SHARE);
    const int workers = best >= threads ? threads : (int)best;
    return work - work / workers < LEAST_SAVING ? 1 : workers;
}

int64_t pool_task_items(int64_t items, int workers, int64_t longest) {
    if (workers == 1 || items == 0) return longest;
    return divide_up(items, round_up(divide_up(items, longest), workers));
}

int64_t mirrored_in_share(int64_t count, int workers, int64_t task) {
    const int share = (int)(((task + 1) * workers - 1) / count);
    return share_start(count, workers, share) + share_start(count, workers, share + 1) - 1 - task;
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
