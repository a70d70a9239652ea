#include "runtime/base/thread.h"

enum { ID_BATCH = 1 << 16 };

_Thread_local thread_state this_thread;

void thread_reserve_ids(thread_state *thread) {
    static _Atomic uint64_t unreserved = 1;
    thread->next_id = atomic_fetch_add_explicit(&unreserved, ID_BATCH, memory_order_relaxed);
    thread->id_limit = thread->next_id + ID_BATCH;
}
