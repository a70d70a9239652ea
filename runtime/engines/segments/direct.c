/* The direct strategy: results[ids[i]] += rows[i], with no sorting. A task takes the entries of a
 * range of segments in their given order, so the ranges change no bit. A float sum of more than a
 * block of rows would drift this way, so such segments are left to the caller. */
#include <string.h>

#include "runtime/base/pool.h"
#include "runtime/base/sort_items.h"
#include "runtime/engines/segments/plan.h"

enum { TOO_LONG = SEGMENT_BLOCK + 1, IDS_AT_ONCE = 1024, FEWEST_FOR_BUCKETS = 4, RARE_SHARE = 16 };

typedef struct {
    const segment_plan *plan;
    bucket_set buckets;
    /* Too few threads to pay for buckets each read all the ids, and take a range of segments. */
    int64_t ranges, range_bounds[FEWEST_FOR_BUCKETS];
    uint8_t *lengths; /* of each segment, up to TOO_LONG; NULL if nothing depends on them */
    int64_t *rest_ids, *rest_picks;
    int64_t rest_counts[MOST_BUCKETS]; /* until those are listed, just whether there are any */
    bool clears_long; /* whether those entries are streamed too, and their results cleared again */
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

/* Lists the bucket's entries [first, last) whose segments are in its range, and are too long or
 * not. Every entry is written, and kept by counting it, so that no branch depends on the ids. */
static int64_t list_entries(const uint8_t *lengths, bool long_ones, bucket b, int64_t first,
                            int64_t last, int64_t *ids, int64_t *picks) {
    int64_t count = 0;
    for (int64_t i = first; i < last; i++) {
        const int64_t id = b.entries.ids[i];
        if (UNLIKELY(id < 0)) continue;
        ids[count] = id;
        picks[count] = b.entries.picks ? b.entries.picks[i] : i;
        count += ((uint64_t)(id - b.low) < (uint64_t)(b.high - b.low)) &
                 ((lengths && lengths[id] == TOO_LONG) == long_ones);
    }
    return count;
}

/* While long entries are rare, a branch passes over the others faster. */
static void list_long_entries(void *context, int64_t task, int worker) {
    (void)worker;
    direct_job *job = context;
    const bucket b = bucket_at(&job->buckets, task);
    const uint8_t *lengths = job->lengths;
    int64_t count = 0;
    for (int64_t i = 0, end = job->rest_counts[task] ? b.entries.count : 0; i < end; i++) {
        if (LIKELY(b.entries.ids[i] < 0 || lengths[b.entries.ids[i]] != TOO_LONG)) continue;
        const int64_t last = count * RARE_SHARE > i + IDS_AT_ONCE ? end : i + 1;
        count += list_entries(lengths, true, b, i, last, job->rest_ids + b.offset + count,
                              job->rest_picks + b.offset + count);
        i = last - 1;
    }
    job->rest_counts[task] = count;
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
    job->clears_long = !job->plan->job.initial && rest->count < room / RARE_SHARE;
    return TN_OK;
}

static void stream_entries(const segment_plan *plan, const panel *at, entry_list entries) {
    const segment_results all = open_results(plan, at, 0, 0, NULL);
    const segment_rows rows = rows_of(plan, at, entries, 0, entries.count, NULL);
    plan->reducer->stream(&all, &rows, entries.ids, (size_t)entries.count);
}

static void clear_long_segments(const direct_job *job, const panel *at, bucket b) {
    const uint8_t *end = job->lengths + b.high;
    for (const uint8_t *next = job->lengths + b.low;
         (next = memchr(next, TOO_LONG, (size_t)(end - next))); next++) {
        const segment_results row = open_results(job->plan, at, next - job->lengths, 0, NULL);
        job->plan->reducer->clear(&row, 1, (size_t)(at->width * job->plan->parts));
    }
}

static void reduce_range(void *context, int64_t task, int worker) {
    (void)worker;
    const direct_job *job = context;
    const segment_plan *plan = job->plan;
    const int64_t index = task / job->ranges % job->buckets.count;
    const panel at = panel_at(&plan->panels, task / job->ranges / job->buckets.count);
    bucket b = bucket_at(&job->buckets, index);
    if (job->ranges > 1) {
        b.low = job->range_bounds[task % job->ranges];
        b.high = job->range_bounds[task % job->ranges + 1];
    }
    if (b.low == b.high) return;
    const bool has_long = job->rest_counts[index];
    const bool lists = job->ranges > 1 || (has_long && !job->clears_long);
    const size_t width = (size_t)(at.width * plan->parts);
    const segment_results own = open_results(plan, &at, b.low, 0, NULL);
    if (!own.initial) plan->reducer->clear(&own, (size_t)(b.high - b.low), width);
    for (int64_t first = 0; lists && first < b.entries.count; first += IDS_AT_ONCE) {
        int64_t ids[IDS_AT_ONCE], picks[IDS_AT_ONCE];
        const int64_t count = list_entries(has_long ? job->lengths : NULL, false, b, first,
                                           least(first + IDS_AT_ONCE, b.entries.count), ids, picks);
        stream_entries(plan, &at, (entry_list){ids, picks, count});
    }
    if (!lists) stream_entries(plan, &at, b.entries);
    if (!lists && has_long) clear_long_segments(job, &at, b);
    if (needs_lengths(&plan->job))
        plan->reducer->settle(&own, job->lengths + b.low, (size_t)(b.high - b.low), width);
}

static int by_value(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* By the quantiles of a sample of the ids, so that the ranges have about as many entries. */
static void choose_ranges(direct_job *job, int64_t ranges) {
    enum { SAMPLES = 96 };
    const entry_list entries = job->plan->entries;
    int64_t sample[SAMPLES];
    for (int64_t i = 0; i < SAMPLES; i++)
        sample[i] = most(entries.ids[entries.count / SAMPLES * i], 0);
    sort_items(sample, SAMPLES, sizeof *sample, by_value);
    for (int64_t k = 1; k < ranges; k++) job->range_bounds[k] = sample[k * SAMPLES / ranges];
    job->range_bounds[ranges] = job->plan->segments;
    job->ranges = ranges;
}

tn_status reduce_direct(const segment_plan *plan, entry_list *rest) {
    const op_call *call = plan->call;
    direct_job job = {.plan = plan, .ranges = 1};
    const int workers = (int)divide_up(plan->workers, plan->panels.count);
    const bool are_few = workers < FEWEST_FOR_BUCKETS;
    /* Narrow rows share cache lines, so that each thread would fetch them all. */
    if (are_few && workers > 1 && plan->row_bytes >= 4 * (int64_t)LINE_BYTES &&
        plan->entries.count >= IDS_AT_ONCE)
        choose_ranges(&job, workers);
    tn_status status = fill_buckets(call, &job.buckets, plan->entries, plan->segments,
                                    are_few ? 1 : workers, NULL);
    if (!status && (needs_lengths(&plan->job) || !is_exact(plan))) {
        job.lengths = memory_allocate(call->thread, (size_t)plan->segments, call->name);
        if (job.lengths) pool_run(plan->workers, job.buckets.count, count_lengths, &job);
        status = job.lengths ? TN_OK : TN_ERROR_MEMORY;
    }
    for (int64_t k = 0; !status && !rest->ids && k < job.buckets.count; k++)
        if (job.rest_counts[k]) status = list_rest(&job, rest);
    if (!status)
        pool_run(plan->workers, plan->panels.count * job.buckets.count * job.ranges, reduce_range,
                 &job);
    memory_free(call->thread, job.lengths);
    memory_free(call->thread, job.buckets.memory);
    return status;
}
