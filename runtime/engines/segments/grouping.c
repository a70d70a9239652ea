#include "runtime/engines/segments/grouping.h"

#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/cursors.h"

enum { TASK_IDS = 1 << 14, ID_COST = 4, BUCKETS_PER_WORKER = 4, DEALT_AT_ONCE = 256 };

/* One pass of a radix sort. Each task has a chunk of the entries, and a cursor for each bucket. */
typedef struct {
    entry_list from;
    const bucket_set *buckets;
    int64_t chunk, *cursors;
    const carried_rows *carried;
} partition_job;

static int64_t carried_row(const carried_rows *rows, int64_t pick) {
    const char *row = rows->data + pick * rows->stride;
    int64_t word = 0;
    if (rows->bytes == sizeof word)
        memcpy(&word, row, sizeof word);
    else
        memcpy(&word, row, sizeof word / 2);
    return word;
}

static void count_chunk(void *context, int64_t task, int worker) {
    (void)worker;
    const partition_job *job = context;
    const int shift = job->buckets->shift;
    const int64_t *ids = job->from.ids;
    const int64_t last = least((task + 1) * job->chunk, job->from.count);
    int64_t *counts = memset(job->cursors + task * MOST_BUCKETS, 0, MOST_BUCKETS * sizeof *counts);
    for (int64_t i = task * job->chunk; i < last; i++)
        if (!UNLIKELY(ids[i] < 0)) counts[ids[i] >> shift]++;
}

/* A load of a cursor may have to wait for the address of each earlier store. So the places of some
 * entries are found first, which takes half the time. */
static void deal_chunk(void *context, int64_t task, int worker) {
    (void)worker;
    const partition_job job = *(const partition_job *)context;
    const carried_rows rows = job.carried ? *job.carried : (carried_rows){NULL, 0, 0};
    const int shift = job.buckets->shift;
    const int64_t end = least((task + 1) * job.chunk, job.from.count);
    int64_t *ids = job.buckets->memory;
    int64_t *picks = ids + job.from.count;
    int64_t *next = job.cursors + task * MOST_BUCKETS;
    for (int64_t k = 0; k < job.buckets->count; k++) next[k] += job.buckets->bounds[k];
    for (int64_t first = task * job.chunk; first < end; first += DEALT_AT_ONCE) {
        const int64_t count = least(DEALT_AT_ONCE, end - first), *given = job.from.ids + first;
        int64_t places[DEALT_AT_ONCE];
        for (int64_t i = 0; i < count; i++) {
            places[i] = UNLIKELY(given[i] < 0) ? 0 : next[given[i] >> shift]++;
            __builtin_prefetch(ids + places[i]);
            __builtin_prefetch(picks + places[i]);
        }
        for (int64_t i = 0; i < count; i++) {
            if (UNLIKELY(given[i] < 0)) continue;
            const int64_t pick = job.from.picks ? job.from.picks[first + i] : first + i;
            ids[places[i]] = given[i];
            picks[places[i]] = rows.bytes ? carried_row(&rows, pick) : pick;
        }
    }
}

tn_status fill_buckets(const op_call *call, bucket_set *buckets, entry_list entries,
                       int64_t segments, int workers, const carried_rows *carried) {
    const int64_t wanted =
        workers > 1 ? least((int64_t)workers * BUCKETS_PER_WORKER, MOST_BUCKETS) : 1;
    *buckets = (bucket_set){entries, segments, 1, 0, {0, entries.count}, NULL};
    while ((segments - 1) >> buckets->shift >= wanted) buckets->shift++;
    buckets->count = ((segments - 1) >> buckets->shift) + 1;
    if (buckets->count == 1) return TN_OK;

    const int64_t chunks = least(workers, entries.count / (TASK_IDS / 8) + 1);
    buckets->memory =
        memory_allocate_array(call->thread, (size_t)(2 * entries.count + chunks * MOST_BUCKETS),
                              sizeof(int64_t), call->name);
    if (!buckets->memory) return TN_ERROR_MEMORY;
    partition_job job = {entries, buckets, divide_up(entries.count, chunks),
                         buckets->memory + 2 * entries.count, carried};
    pool_run(workers, chunks, count_chunk, &job);
    counts_to_cursors(job.cursors, chunks, MOST_BUCKETS, buckets->bounds, buckets->count);
    pool_run(workers, chunks, deal_chunk, &job);
    buckets->entries = (entry_list){buckets->memory, buckets->memory + entries.count, 0};
    return TN_OK;
}

bucket bucket_at(const bucket_set *buckets, int64_t index) {
    const int64_t offset = buckets->bounds[index];
    const entry_list all = buckets->entries;
    if (buckets->count == 1) return (bucket){all, 0, buckets->segments, 0};
    return (bucket){{all.ids + offset, all.picks ? all.picks + offset : NULL,
                     buckets->bounds[index + 1] - offset},
                    index << buckets->shift,
                    least((index + 1) << buckets->shift, buckets->segments),
                    offset};
}

typedef struct {
    int64_t *starts;
    int64_t segments;
    const int64_t *ids;
    int64_t count, per_task;
    int64_t stride; /* a power of two */
} sorted_ids;

/* A task owns the ends of the segments from that of its first id to before that of the next task's.
 * One id in each stride stores an end and the last store stands. A binary search within the next
 * stride then makes it exact, so no branch depends on the lengths. */
static void find_ends(void *context, int64_t task, int worker) {
    (void)worker;
    const sorted_ids s = *(const sorted_ids *)context;
    const int64_t first = task * s.per_task;
    const int64_t last = least(first + s.per_task, s.count);
    const int64_t low = task ? s.ids[first] : 0;
    const int64_t high = last < s.count ? s.ids[last] : s.segments;
    if (low == high) return;
    int64_t own = first + (last - first) / s.stride * s.stride;
    while (own > first && s.ids[own - 1] == high) own -= s.stride;

    int64_t *ends = s.starts + 1;
    memset(ends + low, 0, (size_t)(high - low) * sizeof(int64_t));
    _Pragma("GCC unroll 4") for (int64_t end = first + s.stride; end <= own; end += s.stride)
        ends[s.ids[end - 1]] = end;
    for (int64_t id = low, end = first; id < high; id++) ends[id] = end = most(ends[id], end);
    for (int64_t step = s.stride / 2; step; step /= 2) {
        for (int64_t id = low; id < high; id++) {
            const int64_t probe = least(ends[id] + step, last);
            ends[id] += (probe - ends[id]) & -(int64_t)(s.ids[probe - 1] <= id);
        }
    }
}

void find_starts(int64_t *starts, int64_t segments, entry_list entries) {
    enum { LEAST_SAMPLES = 3, LONGEST_STRIDE = 64 }; /* in a segment of the mean length */
    const int workers = pool_workers((double)entries.count * ID_COST);
    sorted_ids s = {starts,
                    segments,
                    entries.ids,
                    entries.count,
                    pool_task_items(entries.count, workers, TASK_IDS),
                    1};
    while (s.stride < LONGEST_STRIDE && entries.count / (2 * LEAST_SAMPLES * s.stride) > segments)
        s.stride *= 2;
    starts[0] = 0;
    pool_run(workers, most(divide_up(s.count, s.per_task), 1), find_ends, &s);
}

typedef struct {
    bucket_set buckets;
    int64_t *starts, *rows;
} sort_job;

static void sort_bucket(void *context, int64_t task, int worker) {
    (void)worker;
    const sort_job *job = context;
    const bucket b = bucket_at(&job->buckets, task);
    const entry_list e = b.entries;
    int64_t *rows = job->rows;
    int64_t *next = job->starts + 1; /* a segment's cursor ends up as its successor's start */
    memset(next + b.low, 0, (size_t)(b.high - b.low) * sizeof *next);
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < e.count; i++) if (!UNLIKELY(e.ids[i] < 0))
        next[e.ids[i]]++;
    for (int64_t s = b.low, start = b.offset; s < b.high; s++) {
        start += next[s];
        next[s] = start - next[s];
    }
    /* As in deal_chunk. Stores leave in order, so each miss would also wait for the one before. */
    for (int64_t first = 0; first < e.count; first += DEALT_AT_ONCE) {
        const int64_t count = least(DEALT_AT_ONCE, e.count - first), *given = e.ids + first;
        int64_t dropped, *places[DEALT_AT_ONCE];
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) {
            places[i] = UNLIKELY(given[i] < 0) ? &dropped : rows + next[given[i]]++;
            __builtin_prefetch(places[i]);
        }
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) * places[i] =
            e.picks ? e.picks[first + i] : first + i;
    }
}

tn_status sort_by_segment(const op_call *call, int64_t *starts, int64_t *rows, int64_t segments,
                          entry_list entries) {
    /* Buckets double the work, which two or three threads do not win back. */
    const int workers = pool_workers(((double)entries.count * 4 + (double)segments) * ID_COST);
    sort_job job = {.starts = starts, .rows = rows};
    if (fill_buckets(call, &job.buckets, entries, segments, workers < 4 ? 1 : workers, NULL))
        return TN_ERROR_MEMORY;
    starts[0] = 0;
    pool_run(workers, job.buckets.count, sort_bucket, &job);
    memory_free(call->thread, job.buckets.memory);
    return TN_OK;
}
