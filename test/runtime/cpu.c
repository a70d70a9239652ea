/* Thread and ISA settings, concurrent callers, and fork. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/harness/harness.h"

enum { CALLERS = 6, SIDE = 400 };

TEST(settings_are_checked) {
    EXPECT_OK(tn_set_threads(3));
    REFUSES(tn_set_threads(-1), TN_ERROR_ARGUMENT, "-1");
    REFUSES(tn_set_threads(TN_MAX_THREADS + 1), TN_ERROR_ARGUMENT, "257");
    ck_assert_int_eq(tn_threads(), 3);
    EXPECT_OK(tn_set_threads(0));
    ck_assert_int_ge(tn_threads(), 1);

    const char *first = tn_isa();
    REFUSES(tn_set_isa("mmx"), TN_ERROR_ARGUMENT, "mmx");
    ck_assert_str_eq(tn_isa(), first);
    static const char *const names[] = {"avx512", "avx2", "neon", "portable"};
    const char *chosen = NULL; /* a build may leave out any of them */
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (tn_set_isa(names[i]) == TN_OK) chosen = names[i];
        tn_error_clear();
        ck_assert_str_eq(tn_isa(), chosen ? chosen : first);
    }
    ck_assert_ptr_nonnull(chosen);
    EXPECT_OK(tn_set_isa(NULL));
    ck_assert_str_eq(tn_isa(), first);
}

/* One number that depends on a forward and a backward pass, both large enough for the pool. */
static double digest(tn_tensor *weights) {
    tn_scope scope = tn_scope_begin();
    tn_tape *tape = tn_tape_begin(&weights, 1);
    tn_tensor *gradient;
    tn_gradients(tape, tn_tanh(tn_matmul(tn_slice(weights, 0, 0, 64, 1), weights)), &gradient, 1);
    double value = tn_item(tn_sum(gradient, TN_ALL_AXES, 0));
    tn_scope_end(scope);
    return value;
}

static tn_tensor *new_weights(void) {
    tn_rng rng = tn_rng_from_seed(3);
    return tn_random_normal(&rng, TN_F32, TN_SHAPE(SIDE, SIDE), 0, 0.1);
}

typedef struct {
    tn_tensor *weights;
    double expected;
} Shared;

static void *repeat_digest(void *context) {
    const Shared *shared = context;
    for (int i = 0; i < 4; i++) ck_assert_double_eq(digest(shared->weights), shared->expected);
    return NULL;
}

TEST(many_threads_watch_the_same_weights) {
    Shared shared = {.weights = new_weights()};
    shared.expected = digest(shared.weights);
    tn_set_threads(3);
    pthread_t callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, repeat_digest, &shared), 0);
    for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
}

static void *digest_in_child(void *context) {
    const Shared *shared = context;
    pid_t child = fork();
    if (child == 0)
        _exit(digest(shared->weights) == shared->expected ? EXIT_SUCCESS : EXIT_FAILURE);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    return NULL;
}

/* The newest thread forks, or else qemu 7.2 would reuse a worker's number in the child and abort.
 */
TEST(a_forked_child_starts_its_own_pool) {
    tn_set_threads(3);
    Shared shared = {.weights = new_weights()};
    shared.expected = digest(shared.weights);
    on_new_thread(digest_in_child, &shared);
    ck_assert_double_eq(digest(shared.weights), shared.expected);
}
