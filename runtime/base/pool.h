/* The one pool of threads. */
#ifndef RUNTIME_BASE_POOL_H
#define RUNTIME_BASE_POOL_H

#include <stdint.h>

/* Work is counted in units of one f32 addition in cache, about a tenth of a nanosecond. Less than
 * this much is not worth two threads. */
enum { WORK_PER_THREAD = 1 << 15 };

/* `worker` is below the count given to pool_run, and no two tasks have the same one at once. */
typedef void task_fn(void *context, int64_t task, int worker);

/* How many threads `work` deserves. No result may depend on it. */
int pool_workers(double work);

/* Runs tasks 0 to count - 1, in any order, on up to `workers` threads, the caller among them, and
 * returns when all are done. While the pool is in use, or cannot start, the caller runs them alone.
 * Tasks call kernels only: they neither allocate nor fail. */
void pool_run(int workers, int64_t count, task_fn *run, void *context);

#endif
