/* Living with OpenBLAS. Each test has a process of its own, which has not loaded it yet. */
#include <cblas.h>
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include "model.h"
#include "process.h"
#include "test/harness/harness.h"

#define SONAME "libopenblas.so.0"
#define FUNCTION(name) ((__typeof__(name) *)function_named(#name))

enum { BUFFER_KIB = 128 << 10, SIDE = 96 };

static void *function_named(const char *name) {
    void *library = dlopen(SONAME, RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    return dlsym(library, name);
}

static bool is_loaded(void) { return dlopen(SONAME, RTLD_LAZY | RTLD_NOLOAD); }

TEST(it_is_loaded_on_first_need_and_starts_no_thread) {
    cpu_set_t before, after;
    ck_assert_int_eq(sched_getaffinity(0, sizeof before, &before), 0);
    char **const environment = environ;
    const Model model = new_model(4);
    ck_assert(hash_of_gradients(&model) && !is_loaded());
    const long size = process_status("VmSize");
    ck_assert(large_product_is_right() && is_loaded());
    ck_assert_int_eq(process_status("Threads"), 1);
    ck_assert_int_eq(sched_getaffinity(0, sizeof after, &after), 0);
    ck_assert(CPU_EQUAL(&before, &after));
    ck_assert_int_eq(FUNCTION(openblas_get_num_procs)(), CPU_COUNT(&before));
    ck_assert_ptr_eq(environ, environment);

    /* Where it keeps up with our kernels, its buffer shows that it took the product. */
    const char *core = FUNCTION(openblas_get_corename)();
    if (!strcmp(tn_isa(), "avx2") && (!strcasecmp(core, "Haswell") || !strcasecmp(core, "Zen")))
        ck_assert_int_gt(process_status("VmSize"), size + BUFFER_KIB);
}

typedef struct {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(openblas_get_num_threads) *threads;
    int chosen_threads;
} Host;

static bool multiply_as_the_host(void *context) {
    const Host *host = context;
    float ones[SIDE * SIDE], product[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) ones[i] = 1;
    host->sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, SIDE, SIDE, SIDE, 1, ones, SIDE, ones,
                SIDE, 0, product, SIDE);
    bool right = host->threads() == host->chosen_threads;
    for (int i = 0; i < SIDE * SIDE; i++) right &= product[i] == SIDE;
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    return right;
}

/* The host comes first; comes second and sets its threads; comes second and shares our setting. */
LOOP_TEST(a_host_keeps_its_own_setting_and_its_answers, 3) {
    tn_set_threads(2);
    setenv("OPENBLAS_THREAD_TIMEOUT", "4", 1); /* spares the test their spinning */
    if (_i > 0) ck_assert(large_product_is_right());
    if (_i < 2) FUNCTION(openblas_set_num_threads)(2);
    Host host = {FUNCTION(cblas_sgemm), FUNCTION(openblas_get_num_threads), 0};
    host.chosen_threads = host.threads();
    Crowd crowd;
    start_crowd(&crowd, 1, multiply_as_the_host, &host);
    ck_assert(large_product_is_right());
    ck_assert(stop_crowd(&crowd));
}

/* run.sh puts the serial build first on the path, which has no locks. It maps a buffer on first
 * use. */
TEST(only_the_build_with_locks_is_called) {
    tn_set_cache_capacity(0);
    const long size = process_status("VmSize");
    ck_assert(large_product_is_right());
    const bool was_called = process_status("VmSize") > size + BUFFER_KIB;
    const int build = FUNCTION(openblas_get_parallel)();
    ck_assert_int_eq(build, getenv("TENON_TEST_SERIAL") ? OPENBLAS_SEQUENTIAL : OPENBLAS_THREAD);
    ck_assert(!was_called || build == OPENBLAS_THREAD);
}
