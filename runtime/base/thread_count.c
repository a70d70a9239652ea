/* How many threads an op may use. */
#include <stdlib.h>

#include "runtime/base/core_model.h"
#include "runtime/base/dims.h"
#include "runtime/base/error.h"
#include "runtime/base/thread.h"

static atomic_int thread_count; /* 0 until the default is needed */

static int default_threads(void) {
    const char *setting = getenv("TN_THREADS");
    long wanted = setting ? strtol(setting, NULL, 10) : 0;
    return (int)least(wanted > 0 ? wanted : usable_cores(), TN_MAX_THREADS);
}

int tn_threads(void) {
    if (this_thread.fixed_threads) return this_thread.fixed_threads;
    if (this_thread.reserve) return 1;
    if (this_thread.model) return this_thread.model->cores;
    int count = atomic_load_explicit(&thread_count, memory_order_relaxed);
    if (count) return count;
    int chosen = default_threads();
    return atomic_compare_exchange_strong(&thread_count, &count, chosen) ? chosen : count;
}

tn_status tn_set_threads(int count) {
    if (count < 0 || count > TN_MAX_THREADS)
        return fail("set_threads", TN_ERROR_ARGUMENT, "the count is from 0 to %d, not %d",
                    TN_MAX_THREADS, count);
    thread_count = count;
    return TN_OK;
}
