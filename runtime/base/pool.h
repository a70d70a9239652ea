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

/* The items in a task, at most `longest`, so that each worker gets as many tasks. It is for cuts
 * that change no bit. */
int64_t pool_task_items(int64_t items, int workers, int64_t longest);

/* The task as far from the end of a worker's own share as `task` is from its start. */
int64_t mirrored_in_share(int64_t count, int workers, int64_t task);

/* Runs tasks 0 to count - 1, in any order, on up to `workers` threads, the caller among them, and
 * returns when all are done. While the pool is in use, or cannot start, the caller runs them alone.
 * Tasks call kernels only: they neither allocate nor fail. */
void pool_run(int workers, int64_t count, task_fn *run, void *context);

#endif
