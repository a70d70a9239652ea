/* The start and the end of a thread's use of the library. */
#include "runtime/thread.h"

#include <pthread.h>

#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "runtime/scope.h"
#include "runtime/usage.h"

enum { ID_BATCH = 1 << 16 };

_Thread_local thread_state this_thread;

static pthread_key_t exit_key;
static bool has_exit_key;

static void thread_end(void *state) {
    thread_state *thread = state;
    close_all_scopes(thread);
    memory_free(thread, thread->profile);
    thread->profile = NULL;
    memory_flush_thread(thread);
    usage_leave(thread);
    thread->started = false; /* a later destructor of the host's may start it again */
}

/* The child of a fork that comes halfway through runs this again. */
static void start_library(void) {
    has_exit_key = pthread_key_create(&exit_key, thread_end) == 0;
    cpu_start();
    memory_start();
}

void thread_start(thread_state *thread) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    thread->started = true;
    /* A thread whose exit would go unnoticed must not be listed. */
    if (has_exit_key && pthread_setspecific(exit_key, thread) == 0) usage_join(thread);
}

void thread_reserve_ids(thread_state *thread) {
    static _Atomic uint64_t unreserved = 1;
    thread->next_id = atomic_fetch_add_explicit(&unreserved, ID_BATCH, memory_order_relaxed);
    thread->id_limit = thread->next_id + ID_BATCH;
}
