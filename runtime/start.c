/* Start-up: the choice of ISA, and the start and the end of a thread's use of the library. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/system.h"
#include "runtime/ops/elementwise.h"

static const char *const isa_names[ISA_COUNT] = {"portable", "neon", "avx2", "avx512"};
static isa best_isa;

static isa isa_named(const char *name) {
    isa found = 0;
    while (found < ISA_COUNT && strcmp(name, isa_names[found]) != 0) found++;
    return found;
}

static void activate(isa wanted) {
    kernels_activate(wanted);
    find_short_paths();
}

static void choose_first_isa(void) {
    reported_capabilities = hardware_capabilities();
    const char *cap = getenv("TN_ISA");
    best_isa = (isa)least(cap ? isa_named(cap) : ISA_COUNT, ISA_COUNT - 1);
    while (best_isa > ISA_PORTABLE && !kernels_available(best_isa)) best_isa--;
    while (!kernels_available(best_isa) && best_isa < ISA_COUNT - 1)
        best_isa++; /* a build with few ISAS */
    activate(best_isa);
}

const char *tn_isa(void) {
    current_thread();
    return isa_names[active_isa];
}

tn_status tn_set_isa(const char *name) {
    current_thread();
    isa wanted = name ? isa_named(name) : best_isa;
    if (wanted > best_isa || !kernels_available(wanted))
        return fail("set_isa", TN_ERROR_ARGUMENT,
                    "\"%.40s\" is not available; the best here is \"%s\"", name,
                    isa_names[best_isa]);
    activate(wanted);
    return TN_OK;
}

static pthread_key_t exit_key;
static bool has_exit_key;

static void thread_end(void *state) {
    thread_state *thread = state;
    if (thread->reserve) tn_real_time_end();
    close_all_scopes(thread);
    memory_free(thread, thread->profile);
    thread->profile = NULL;
    thread->model = NULL;
    memory_flush_thread(thread);
    usage_leave(thread);
    thread->started = false; /* a later destructor of the host's may start it again */
}

/* The child of a fork that comes halfway through runs this again. */
static void start_library(void) {
    has_exit_key = pthread_key_create(&exit_key, thread_end) == 0;
    choose_first_isa();
    memory_start();
}

void thread_start(thread_state *thread) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    thread->started = true;
    /* A thread whose exit would go unnoticed must not be listed. */
    if (has_exit_key && pthread_setspecific(exit_key, thread) == 0) usage_join(thread);
}

const char *tn_version(void) { return TN_VERSION; }
