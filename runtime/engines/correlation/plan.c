/* A task takes a run of blocks and a part of the output channels. For the weights' gradient each
 * run has sums of its own, which merge in order; so there the blocks and runs follow from the
 * shapes alone. Parts never affect the order of additions. */
#include "runtime/engines/correlation/plan.h"

#include "runtime/base/memory.h"
#include "runtime/base/pool.h"

enum {
    MOST_RUNS = 32,
    RUN_WINDOWS = 512, /* at least, to pay for the merge */
    ALL_SUMS_BYTES = 4 << 20,
    MERGE_ELEMENTS = 2048,
};

static int64_t weight_count(const correlation_plan *p) { return p->depth * p->c->outputs; }

static char *sums_of_run(const correlation_plan *p, int64_t run) {
    return run ? shifted(p->c, p->later_sums, (run - 1) * weight_count(p)) : p->c->weights;
}

static size_t worker_bytes(const correlation_plan *p) { return p->scratch_bytes + p->layout.bytes; }

static void correlation_task(void *context, int64_t task, int worker) {
    const correlation_plan *p = context;
    const int64_t run = task / p->parts;
    block_job job = {.first = task % p->parts * p->part_channels,
                     .sums = p->for_weights ? sums_of_run(p, run) : NULL,
                     .scratch = p->scratch + (size_t)worker * worker_bytes(p)};
    job.end = least(job.first + p->part_channels, p->c->outputs);
    const int64_t each = p->layout.blocks / p->runs;
    const int64_t longer = p->layout.blocks % p->runs;
    const int64_t first = run * each + least(run, longer);
    for (int64_t index = first; index < first + each + (run < longer); index++) {
        job.block = fetch_block(&p->layout, index, job.scratch + p->scratch_bytes);
        job.accumulate = p->for_weights && index > first;
        p->work(p, &job);
    }
}

static void merge_task(void *context, int64_t task, int worker) {
    (void)worker;
    const correlation_plan *p = context;
    const int64_t first = task * MERGE_ELEMENTS;
    char *total = shifted(p->c, p->c->weights, first);
    for (int64_t run = 1; run < p->runs; run++)
        arithmetic_slots[p->c->dtype].add(
            &(map_run){.out = total,
                       .in = {total, shifted(p->c, sums_of_run(p, run), first)},
                       .count = (size_t)least(MERGE_ELEMENTS, weight_count(p) - first)});
}

/* A power of two, so that the runs divide evenly among threads. */
static int64_t count_runs(const correlation_plan *p) {
    const int64_t bytes = weight_count(p) * (int64_t)dtype_size(p->c->dtype);
    const int64_t worthwhile = p->layout.blocks * p->layout.windows / RUN_WINDOWS;
    const int64_t limit =
        least(least(MOST_RUNS, p->layout.blocks), least(worthwhile, ALL_SUMS_BYTES / bytes));
    int64_t runs = 1;
    while (2 * runs <= limit) runs *= 2;
    return runs;
}

static void cut_work(correlation_plan *p, int64_t windows, int workers) {
    const correlation *c = p->c;
    int64_t limit = p->most_windows;
    const int64_t most_parts = divide_up(c->outputs, PART_STEP);
    if (!p->for_weights && most_parts < workers) limit = least(limit, divide_up(windows, workers));
    p->layout = lay_out_patches(c, limit);
    p->runs = p->for_weights ? count_runs(p) : p->layout.blocks;
    const bool divides_well = p->runs % workers == 0 || p->runs >= 4 * (int64_t)workers;
    p->part_channels = divides_well ? c->outputs : divide_up(most_parts, workers) * PART_STEP;
    p->parts = divide_up(c->outputs, p->part_channels);
}

/* Carves the plan's buffers from one block. Its size is at most a few thousand times that of the
 * weights, which are in memory. */
static void *allocate_buffers(thread_state *thread, correlation_plan *p, int workers,
                              const char *function) {
    const size_t sums =
        p->for_weights ? (size_t)((p->runs - 1) * weight_count(p)) * dtype_size(p->c->dtype) : 0;
    const size_t offsets = 2 * (size_t)(p->layout.windows + p->depth);
    const size_t scratch = (size_t)workers * worker_bytes(p);
    const size_t tables =
        (size_t)round_up((int64_t)(offsets * sizeof(ptrdiff_t)), MEMORY_ALIGNMENT);
    ptrdiff_t *block = memory_allocate(thread, tables + scratch + sums, function);
    if (!block) return NULL;
    p->window_offsets = block;
    p->y_offsets = p->window_offsets + p->layout.windows;
    p->tap_offsets = p->y_offsets + p->layout.windows;
    p->weight_offsets = p->tap_offsets + p->depth;
    p->scratch = (char *)block + tables;
    p->later_sums = p->scratch + scratch;
    return block;
}

tn_status run_plan(thread_state *thread, correlation_plan *p, const char *function) {
    const correlation *c = p->c;
    p->depth = c->down.taps * c->across.taps * (c->inputs / c->groups);
    const int64_t windows = c->images * c->down.count * c->across.count;
    /* Five multiplies take about one unit, and so does storing a sum. */
    int workers = pool_workers((double)(windows * c->outputs) * ((double)p->depth / 5 + 1));
    cut_work(p, windows, workers);
    workers = (int)least(workers, p->runs * p->parts);
    void *buffers = allocate_buffers(thread, p, workers, function);
    if (!buffers) return thread->error;
    list_windows(&p->layout, p->window_offsets, p->y_offsets);
    list_taps(&p->layout, p->tap_offsets, p->weight_offsets);
    pool_run(workers, p->runs * p->parts, correlation_task, p);
    if (p->for_weights)
        pool_run(pool_workers((double)((p->runs - 1) * weight_count(p))),
                 divide_up(weight_count(p), MERGE_ELEMENTS), merge_task, p);
    memory_free(thread, buffers);
    return TN_OK;
}
