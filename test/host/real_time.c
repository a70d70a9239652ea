/* A real-time step, on a thread that has never called the library. This program's own malloc and
 * locks count the thread's calls, and a seccomp filter on the thread catches its system calls. */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "starvation.h"
#include "test/harness/harness.h"

enum { BLOCKS = 4, FRAMES = 512, CHANNELS = 64, LARGE_SIDE = 1536 };

static _Thread_local int locks;

#define COUNTED(name, type)                                                                        \
    int name(type *lock) { /* NOLINT(bugprone-macro-parentheses) */                                \
        static __typeof__(name) *_Atomic next;                                                     \
        if (!next) next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                             \
        locks++;                                                                                   \
        return next(lock);                                                                         \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
COUNTED(pthread_mutex_lock, pthread_mutex_t)
COUNTED(pthread_mutex_trylock, pthread_mutex_t)
COUNTED(pthread_rwlock_rdlock, pthread_rwlock_t)
COUNTED(pthread_rwlock_wrlock, pthread_rwlock_t)
COUNTED(pthread_spin_lock, pthread_spinlock_t)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static atomic_int system_calls;
static void count_system_call(int signal) { system_calls += signal == SIGSYS; }

/* From here on, this thread's system calls are counted and not made, but for leaving. */
static bool catch_system_calls(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog filter = {COUNT_OF(rules), rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

typedef struct {
    tn_status (*step)(void);
    tn_reserve *reserve;
    tn_status status;
    int allocator_calls, locks;
    bool filtered;
    atomic_bool done;
} Callback;

static tn_tensor *weights, *spare;
static tn_optimizer *adam;

static tn_status adapt_a_filter(void) {
    static float samples[FRAMES * CHANNELS];
    static tn_rng rng = {1, 0};
    tn_release(spare); /* from outside the reserve */
    spare = NULL;
    tn_tensor *x = tn_wrap(TN_F32, TN_SHAPE(FRAMES, CHANNELS), NULL, samples, NULL, NULL),
              *gradient;
    tn_assign(x, tn_random_normal(&rng, TN_F32, TN_SHAPE(FRAMES, CHANNELS), 0, 1));
    tn_tape *tape = tn_tape_begin(&weights, 1);
    tn_tensor *y = tn_tanh(tn_matmul(tn_sort(x, 0, 0), weights));
    y = tn_irfft(tn_rfft(tn_slice(y, 0, 0, 509, 1), TN_AXES(0)), TN_AXES(0), FRAMES);
    y = tn_add(tn_attention(y, y, y, TN_CAUSAL), tn_cumsum(tn_log_gamma(tn_exp(y)), 0, 0));
    tn_gradients(tape, tn_mean_squared_error(y, x), &gradient, 1);
    tn_clip_by_global_norm(&gradient, 1, tn_num(1), &gradient);
    return tn_optimizer_step(adam, &gradient, 1);
}

static tn_status adapt_in_a_fused_scope(void) {
    const tn_scope scope = tn_scope_begin_fused();
    adapt_a_filter();
    tn_scope_end(scope);
    return tn_error_code();
}

/* What might sort, plan, cache, load a library or format a message on its first call. */
static tn_status tour_the_library(void) {
    tn_rng rng = tn_rng_substream(tn_rng_from_seed(1), 2);
    tn_tensor *x = tn_random_gamma(&rng, TN_F64, TN_SHAPE(170, 170), 2, 1), *u, *vh;
    tn_tensor *ids = tn_random_integers(&rng, TN_I64, TN_SHAPE(170), 0, 9);
    if (tn_cholesky(x, 0)) return TN_ERROR_STATE;
    tn_error_clear();
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *values = tn_svd(tn_einsum("ij,ik->jk", (tn_tensor *[]){x, x}, 2), &u, &vh);
    tn_gradients(tape, tn_least_squares(tn_multiply(u, values), vh), &u, 1);
    tn_tensor *window = tn_kaiser_window(TN_F64, 37, 8, TN_PERIODIC);
    tn_istft(tn_stft(x, window, 9), window, 9, 170);
    tn_unique(tn_quantile(tn_unsorted_segment_mean(x, ids, 9), 0, 0.3, 0), &u, &vh);
    tn_matmul(tn_to_sparse(tn_tril(x, -160)), x);
    x = tn_cast(x, TN_F32);
    tn_sample(&rng, tn_matmul(x, tn_pack(x, TN_PACK_4_BITS)), 1, 5, 0.9);
    tn_conv2d(tn_reshape(x, TN_SHAPE(1, 34, 50, 17)), tn_ones(TN_F32, TN_SHAPE(3, 3, 17, 20)),
              tn_ones(TN_F32, TN_SHAPE(20)), TN_CONVOLUTION(1, 1));
    return tn_error_code();
}

/* Large enough for OpenBLAS, so once is plenty. */
static tn_status multiply_once(void) {
    static bool done;
    tn_tensor *x = done ? NULL : tn_ones(TN_F32, TN_SHAPE(LARGE_SIDE, LARGE_SIDE));
    if (!done) tn_matmul(x, x);
    done = true;
    return tn_error_code();
}

static void *run_blocks(void *context) {
    Callback *c = context;
    void *volatile first = malloc(1); /* sets up its arena while it can */
    free(first);
    c->filtered = catch_system_calls();
    const int calls_before = allocator_calls(), locks_before = locks;
    for (int block = 0; block < BLOCKS; block++) {
        tn_real_time_begin(c->reserve);
        const tn_scope scope = tn_scope_begin();
        c->status = c->step();
        tn_scope_end(scope);
        tn_real_time_end();
    }
    c->allocator_calls = allocator_calls() - calls_before;
    c->locks = locks - locks_before;
    c->done = true;
    syscall(SYS_exit, 0); /* a thread's usual exit needs more than the filter allows */
    return NULL;
}

/* The thread's stack is never reclaimed, since the library has not heard of its exit. */
static void run_as_a_callback(Callback *c) {
    ck_assert(signal(SIGSYS, count_system_call) != SIG_ERR);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, run_blocks, c), 0);
    while (!c->done) usleep(1000);
    ck_assert_msg(c->filtered, "this system has no seccomp filters");
}

static const struct {
    tn_status (*step)(void);
    size_t bytes;
    tn_status status;
} cases[] = {{adapt_a_filter, 16 << 20, TN_OK},
             {adapt_in_a_fused_scope, 16 << 20, TN_OK},
             {adapt_a_filter, 300 << 10, TN_ERROR_MEMORY},
             {tour_the_library, 32 << 20, TN_OK},
             {multiply_once, 48 << 20, TN_OK}};

LOOP_TEST(nothing_is_allocated_locked_or_asked_of_the_system, COUNT_OF(cases)) {
    tn_set_threads(0);
    weights = tn_full(TN_F32, TN_SHAPE(CHANNELS, CHANNELS), 0.01);
    spare = tn_persist(tn_zeros(TN_U8, TN_SHAPE(1 << 20)));
    adam = tn_adam(&weights, 1, 0.01);
    Callback c = {.step = cases[_i].step, .reserve = tn_reserve_create(cases[_i].bytes)};
    run_as_a_callback(&c);
    ck_assert_int_eq(c.status, cases[_i].status);
    ck_assert_int_eq(c.allocator_calls, 0);
    ck_assert_int_eq(c.locks, 0);
    ck_assert_int_eq(system_calls, 0);
    const bool stepped = *(const float *)tn_data(weights) != 0.01F;
    ck_assert(stepped == (_i < 2));
    tn_release(spare);
    tn_optimizer_free(adam);
    tn_reserve_free(c.reserve);
}

static tn_status do_all_three(void) {
    (void)getppid();
    void *volatile block = malloc(1);
    free(block);
    return tn_live_bytes() ? TN_ERROR_STATE : TN_OK;
}

TEST(the_counters_do_see_such_calls) {
    Callback c = {.step = do_all_three, .reserve = tn_reserve_create(1)};
    run_as_a_callback(&c);
    ck_assert_int_eq(c.allocator_calls, 2 * BLOCKS);
    ck_assert_int_eq(c.locks, BLOCKS);
    ck_assert_int_eq(system_calls, BLOCKS);
    tn_reserve_free(c.reserve);
}
