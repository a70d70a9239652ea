/* The direct strategy: results[ids[i]] += rows[i], with no sorting. A task takes the entries of a
 * range of segments in their given order, so the ranges change no bit. A float sum of more than a
 * block of rows would drift this way, so such segments are left to the caller. */
#include <string.h>

#include "runtime/base/pool.h"
#include "runtime/engines/segments/plan.h"

enum { TOO_LONG = SEGMENT_BLOCK + 1, IDS_AT_ONCE = 1024 };

typedef struct {
    const segment_plan *plan;
    bucket_set buckets;
    uint8_t *lengths; /* of each segment, up to TOO_LONG; NULL if nothing depends on them */
    int64_t *rest_ids, *rest_picks;
    int64_t rest_counts[MOST_BUCKETS]; /* until those are listed, just whether there are any */
} direct_job;

static void count_lengths(void *context, int64_t task, int worker) {
    (void)worker;
    direct_job *job = context;
    const bucket b = bucket_at(&job->buckets, task);
    uint8_t *lengths = job->lengths;
    bool has_long = false;
    memset(lengths + b.low, 0, (size_t)(b.high - b.low));
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < b.entries.count; i++) {
        const int64_t id = b.entries.ids[i];
        if (UNLIKELY(id < 0) || !UNLIKELY(++lengths[id] >= TOO_LONG)) continue;
        lengths[id] = TOO_LONG;
        has_long = true;
    }
    job->rest_counts[task] = has_long && !is_exact(job->plan);
}

/* Every entry is written, and kept by counting it, so that no branch depends on the ids. */
static void list_long_entries(void *context, int64_t task, int worker) {
    (void)worker;
    direct_job *job = context;
    const bucket b = bucket_at(&job->buckets, task);
    int64_t next = b.offset;
    for (int64_t i = 0; job->rest_counts[task] && i < b.entries.count; i++) {
        const int64_t id = b.entries.ids[i];
        job->rest_ids[next] = id;
        job->rest_picks[next] = b.entries.picks ? b.entries.picks[i] : i;
        next += id >= 0 && job->lengths[id] == TOO_LONG;
    }
    job->rest_counts[task] = next - b.offset;
}

static tn_status list_rest(direct_job *job, entry_list *rest) {
    const op_call *call = job->plan->call;
    const int64_t room = job->plan->entries.count;
    job->rest_ids =
        memory_allocate_array(call->thread, (size_t)room, 2 * sizeof(int64_t), call->name);
    if (!job->rest_ids) return TN_ERROR_MEMORY;
    job->rest_picks = job->rest_ids + room;
    pool_run(job->plan->workers, job->buckets.count, list_long_entries, job);
    *rest = (entry_list){job->rest_ids, job->rest_picks, 0};
    for (int64_t k = 0; k < job->buckets.count; rest->count += job->rest_counts[k++]) {
        const size_t bytes = (size_t)job->rest_counts[k] * sizeof(int64_t);
        memmove(job->rest_ids + rest->count, job->rest_ids + job->buckets.bounds[k], bytes);
        memmove(job->rest_picks + rest->count, job->rest_picks + job->buckets.bounds[k], bytes);
    }
    return TN_OK;
}

static void reduce_bucket(void *context, int64_t task, int worker) {
    (void)worker;
    const direct_job *job = context;
    const segment_plan *plan = job->plan;
    const panel at = panel_at(&plan->panels, task / job->buckets.count);
    const bucket b = bucket_at(&job->buckets, task % job->buckets.count);
    const bool drops_long = job->rest_counts[task % job->buckets.count];
    const size_t width = (size_t)(at.width * plan->parts);
    const segment_results all = open_results(plan, &at, 0, 0, NULL);
    const segment_results own = open_results(plan, &at, b.low, 0, NULL);
    if (!own.initial) plan->reducer->clear(&own, (size_t)(b.high - b.low), width);
    for (int64_t first = 0, count = 0; first < b.entries.count; first += count) {
        count = least(b.entries.count - first, drops_long ? IDS_AT_ONCE : INT64_MAX);
        const int64_t *ids = b.entries.ids + first;
        int64_t short_ids[IDS_AT_ONCE];
        for (int64_t i = 0; drops_long && i < count; i++)
            short_ids[i] = job->lengths[most(ids[i], 0)] == TOO_LONG ? -1 : ids[i];
        const segment_rows rows = rows_of(plan, &at, b.entries, first, count, NULL);
        plan->reducer->stream(&all, &rows, drops_long ? short_ids : ids, (size_t)count);
    }
    if (needs_lengths(&plan->job))
        plan->reducer->settle(&own, job->lengths + b.low, (size_t)(b.high - b.low), width);
}

/* Buckets share the cache lines of narrow rows, and filling them is a cost of its own. */
static int workers_per_panel(const segment_plan *plan) {
    const int workers = (int)divide_up(plan->workers, plan->panels.count);
    return workers < 4 && plan->row_bytes < 4 * (int64_t)LINE_BYTES ? 1 : workers;
}

tn_status reduce_direct(const segment_plan *plan, entry_list *rest) {
    const op_call *call = plan->call;
    direct_job job = {.plan = plan};
    tn_status status =
        fill_buckets(call, &job.buckets, plan->entries, plan->segments, workers_per_panel(plan));
    if (!status && (needs_lengths(&plan->job) || !is_exact(plan))) {
        job.lengths = memory_allocate(call->thread, (size_t)plan->segments, call->name);
        if (job.lengths) pool_run(plan->workers, job.buckets.count, count_lengths, &job);
        status = job.lengths ? TN_OK : TN_ERROR_MEMORY;
    }
    for (int64_t k = 0; !status && !rest->ids && k < job.buckets.count; k++)
        if (job.rest_counts[k]) status = list_rest(&job, rest);
    if (!status)
        pool_run(plan->workers, plan->panels.count * job.buckets.count, reduce_bucket, &job);
    memory_free(call->thread, job.lengths);
    memory_free(call->thread, job.buckets.memory);
    return status;
}
