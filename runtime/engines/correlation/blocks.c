#include "runtime/engines/correlation/blocks.h"

#include "kernels/tuning.h"
#include "runtime/base/pool.h"

enum { TASKS_PER_WORKER = 4, MERGE_ELEMENTS = 1024 };

interval share_of(int64_t count, int64_t parts, int64_t index) {
    const int64_t each = count / parts, longer = count % parts;
    const int64_t first = index * each + least(index, longer);
    return (interval){first, first + each + (index < longer)};
}

interval channel_share(int64_t channels, int64_t parts, int64_t index) {
    const int64_t steps = divide_up(channels - WEIGHT_PANEL + 1, CHANNEL_STEP);
    const int64_t panels = most_shares(channels);
    const bool by_steps = steps >= parts && divide_up(steps, parts) * CHANNEL_STEP <=
                                                divide_up(panels, parts) * WEIGHT_PANEL;
    const interval share = share_of(by_steps ? steps : panels, parts, index);
    const int64_t unit = by_steps ? CHANNEL_STEP : WEIGHT_PANEL;
    return (interval){share.first * unit, index == parts - 1 ? channels : share.end * unit};
}

void finish_pixels(const correlation *c, interval pixels, interval channels, int worker) {
    if (!c->epilogue || pixels.first == pixels.end) return;
    const result_block block = {0, c->first_pixel + pixels.first, pixels.end - pixels.first,
                                channels.first, channels.end - channels.first};
    c->epilogue(c->epilogue_context, &block, worker);
}

/* Five multiplies take about one unit, and so does storing a sum. */
int correlation_workers(const correlation *c) {
    return pool_workers((double)(window_count(c) * c->outputs) * ((double)weight_rows(c) / 5 + 1));
}

/* A power of two, so that the runs divide evenly among threads. Their length grows with their
 * number, which keeps the merge a small part of the work, and the sums short. */
int64_t count_runs(const block_plan *p) {
    if (!p->sums) return p->blocks;
    const int64_t windows = window_count(p->c),
                  bytes = p->sum_count * (int64_t)dtype_size(p->c->dtype);
    const int64_t limit = least(least(p->blocks, windows / (int64_t)tuned_conv_run_least_windows),
                                (int64_t)tuned_conv_sums_most_bytes / bytes);
    int64_t runs = 1;
    while (2 * runs <= limit && 16 * runs * runs <= windows) runs *= 2;
    return runs;
}

int64_t parts_for_workers(int64_t items, int workers) {
    int64_t parts = 1;
    while (items * parts % workers && items * parts < (int64_t)TASKS_PER_WORKER * workers) parts++;
    return parts;
}

typedef struct {
    const block_plan *plan;
    int64_t runs;
    size_t scratch_bytes;
    char *scratch;
    int64_t merged;   /* elements in a task */
    char *later_sums; /* of the runs after the first, whose own are the plan's */
} block_job;

static char *sums_of_run(const block_job *job, int64_t run) {
    const block_plan *p = job->plan;
    return run && p->sums ? shifted(p->c, job->later_sums, (run - 1) * p->sum_count) : p->sums;
}

static void run_task(void *context, int64_t index, int worker) {
    const block_job *job = context;
    const block_plan *p = job->plan;
    const int64_t run = index % job->runs;
    const interval blocks = share_of(p->blocks, job->runs, run);
    block_task task = {.slice = index / job->runs,
                       .sums = sums_of_run(job, run),
                       .scratch = job->scratch + (size_t)worker * job->scratch_bytes,
                       .worker = worker};
    for (task.block = blocks.first; task.block < blocks.end; task.block++, task.accumulate = true)
        p->work(p->context, &task);
}

/* By pairs, so that the error grows with the logarithm of the runs. */
static void merge_task(void *context, int64_t task, int worker) {
    (void)worker;
    const block_job *job = context;
    const block_plan *p = job->plan;
    const int64_t first = task * job->merged;
    for (int64_t apart = 1; apart < job->runs; apart *= 2) {
        for (int64_t run = 0; run < job->runs; run += 2 * apart) {
            char *total = shifted(p->c, sums_of_run(job, run), first);
            arithmetic_slots[p->c->dtype].add(
                &(map_run){.out = total,
                           .in = {total, shifted(p->c, sums_of_run(job, run + apart), first)},
                           .count = (size_t)least(job->merged, p->sum_count - first)});
        }
    }
}

tn_status run_blocks(thread_state *thread, const block_plan *p, const char *function) {
    block_job job = {
        p, count_runs(p), (size_t)round_up((int64_t)p->scratch_bytes, MEMORY_ALIGNMENT), NULL,
        0, NULL};
    const int workers = (int)least(p->workers, job.runs * p->slices);
    const int64_t later = p->sums ? (job.runs - 1) * p->sum_count : 0;
    const size_t scratch = (size_t)workers * job.scratch_bytes;
    job.scratch =
        memory_allocate(thread, scratch + (size_t)later * dtype_size(p->c->dtype), function);
    if (!job.scratch) return thread->error;
    job.later_sums = job.scratch + scratch;
    pool_run(workers, job.runs * p->slices, run_task, &job);
    const int mergers = pool_workers(4 * (double)later);
    job.merged = round_up(pool_task_items(p->sum_count, mergers, MERGE_ELEMENTS), 64);
    if (later) pool_run(mergers, divide_up(p->sum_count, job.merged), merge_task, &job);
    memory_free(thread, job.scratch);
    return TN_OK;
}
