/* The strategy of tables: narrow rows in any order go straight into a table of running totals, as
 * in np.bincount. Where there are few panels and many rows for each segment, the entries are cut
 * into chunks with a table each, and the tables are then merged in order. */
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/segments/plan.h"

enum { MOST_CHUNKS = 128, MERGED_AT_ONCE = 512 };

typedef struct {
    const segment_plan *plan;
    char *tables;
    size_t table_bytes;
    int64_t chunks;
    panel current; /* the panel whose chunks are running */
} table_job;

typedef struct {
    char *totals;
    int64_t *lengths;
} totals_table;

static totals_table table_at(const table_job *s, int64_t index) {
    char *totals = s->tables + (size_t)index * s->table_bytes;
    /* An empty segment must leave its initial value as it is, even a negative zero. */
    const bool counts = needs_lengths(&s->plan->job) || s->plan->job.initial;
    int64_t *end = (int64_t *)(totals + s->table_bytes);
    return (totals_table){totals, counts ? end - s->plan->segments : NULL};
}

/* Fills a table's segments [b.low, b.high) from entries [first, last) of the bucket. */
static void fill_table(const segment_plan *plan, const panel *at, totals_table table, bucket b,
                       int64_t first, int64_t last) {
    const size_t width = (size_t)(at->width * plan->parts);
    const size_t segments = (size_t)(b.high - b.low);
    segment_buffer buffer;
    plan->reducer->start(table.totals + (size_t)b.low * width * plan->reducer->total_size,
                         segments * width);
    if (table.lengths) memset(table.lengths + b.low, 0, segments * sizeof(int64_t));
    for (int64_t count = 0; first < last; first += count) {
        count = least(last - first, plan->most_rows);
        const segment_rows rows = rows_of(plan, at, b.entries, first, count, &buffer);
        plan->reducer->scatter(table.totals, table.lengths, &rows, b.entries.ids + first,
                               (size_t)count);
    }
}

static bucket everything(const segment_plan *plan) {
    return (bucket){plan->entries, 0, plan->segments, 0};
}

static int64_t chunk_start(const table_job *s, int64_t chunk) {
    return least(chunk * divide_up(s->plan->entries.count, s->chunks), s->plan->entries.count);
}

static void panel_task(void *context, int64_t task, int worker) {
    const table_job *s = context;
    const panel at = panel_at(&s->plan->panels, task);
    const totals_table table = table_at(s, worker);
    fill_table(s->plan, &at, table, everything(s->plan), 0, s->plan->entries.count);
    finish_segments(s->plan, &at, 0, s->plan->segments, table.totals, table.lengths);
}

static void chunk_task(void *context, int64_t task, int worker) {
    (void)worker;
    const table_job *s = context;
    fill_table(s->plan, &s->current, table_at(s, task), everything(s->plan), chunk_start(s, task),
               chunk_start(s, task + 1));
}

typedef struct {
    const segment_plan *plan;
    panel at;
    totals_table table;
    bucket_set buckets;
    bool carries_rows;
} shared_table;

static void bucket_task(void *context, int64_t task, int worker) {
    (void)worker;
    const shared_table *job = context;
    bucket b = bucket_at(&job->buckets, task);
    panel at = job->at;
    if (job->carries_rows && job->buckets.count > 1) {
        const size_t per_pick = sizeof(int64_t) / dtype_size(job->plan->call->dtype);
        at.from = (matrix){(void *)b.entries.picks, (ptrdiff_t)per_pick, 1};
        b.entries.picks = NULL;
    }
    fill_table(job->plan, &at, job->table, b, 0, b.entries.count);
}

/* With far more threads than chunks, all of them fill each table, a range of segments at a time.
 * That keeps the order of each segment's rows. */
static tn_status fill_together(const table_job *s, int64_t chunk) {
    const segment_plan *plan = s->plan;
    const int64_t first = chunk_start(s, chunk);
    const int64_t *picks = plan->entries.picks;
    const entry_list entries = {plan->entries.ids + first, picks ? picks + first : NULL,
                                chunk_start(s, chunk + 1) - first};
    shared_table job = {.plan = plan, .at = s->current, .table = table_at(s, chunk)};
    if (!picks) job.at.from = submatrix(job.at.from, first, 0, dtype_size(plan->call->dtype));
    const int64_t size = (int64_t)dtype_size(plan->call->dtype);
    const carried_rows rows = {job.at.from.data, job.at.from.row_stride * size,
                               job.at.width * size};
    job.carries_rows = (rows.bytes == 4 || rows.bytes == 8) && plan->panels.column_stride == 1;
    if (fill_buckets(plan->call, &job.buckets, entries, plan->segments, plan->workers,
                     job.carries_rows ? &rows : NULL))
        return TN_ERROR_MEMORY;
    pool_run(plan->workers, job.buckets.count, bucket_task, &job);
    memory_free(plan->call->thread, job.buckets.memory);
    return TN_OK;
}

static void merge_task(void *context, int64_t task, int worker) {
    (void)worker;
    const table_job *s = context;
    const segment_plan *plan = s->plan;
    const int64_t first = task * MERGED_AT_ONCE;
    const int64_t count = least(MERGED_AT_ONCE, plan->segments - first);
    const size_t offset = (size_t)first * totals_bytes(plan);
    const totals_table all = table_at(s, 0);
    for (int64_t chunk = 1; chunk < s->chunks; chunk++) {
        const totals_table later = table_at(s, chunk);
        plan->reducer->merge(all.totals + offset, later.totals + offset,
                             (size_t)(count * s->current.width * plan->parts));
        for (int64_t i = first; all.lengths && i < first + count; i++)
            all.lengths[i] += later.lengths[i];
    }
    finish_segments(plan, &s->current, first, count, all.totals + offset,
                    all.lengths ? all.lengths + first : NULL);
}

tn_status reduce_in_tables(const segment_plan *plan) {
    const panel_set *panels = &plan->panels;
    thread_state *thread = plan->call->thread;
    const int64_t wanted =
        least(MOST_CHUNKS / panels->count,
              plan->entries.count / most(tuned_segment_table_least_rows,
                                         plan->segments * tuned_segment_table_rows_each));
    const int64_t bytes = plan->segments * (int64_t)(totals_bytes(plan) + sizeof(int64_t));
    table_job s = {
        .plan = plan, .table_bytes = (size_t)round_up(bytes, MEMORY_ALIGNMENT), .chunks = 1};
    while (2 * s.chunks <= wanted) s.chunks *= 2;
    const bool together = plan->entries.count && plan->workers >= 4 * s.chunks * panels->count;
    const bool by_panels = s.chunks == 1 && !together;
    const int64_t tables = by_panels ? least(plan->workers, panels->count) : s.chunks;
    s.tables = memory_allocate_array(thread, (size_t)tables, s.table_bytes, plan->call->name);
    if (!s.tables) return thread->error;
    tn_status status = TN_OK;
    if (by_panels) pool_run((int)tables, panels->count, panel_task, &s);
    for (int64_t index = 0; !by_panels && !status && index < panels->count; index++) {
        s.current = panel_at(panels, index);
        if (!together) pool_run(plan->workers, s.chunks, chunk_task, &s);
        for (int64_t chunk = 0; together && !status && chunk < s.chunks; chunk++)
            status = fill_together(&s, chunk);
        if (!status)
            pool_run(plan->workers, divide_up(plan->segments, MERGED_AT_ONCE), merge_task, &s);
    }
    memory_free(thread, s.tables);
    return status;
}
