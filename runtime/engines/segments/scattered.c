/* Narrow rows in any order go straight into a table of totals. Where there are few panels and many
 * rows for each segment, the rows are cut into shares with a table each. */
#include <string.h>

#include "runtime/base/pool.h"
#include "runtime/engines/segments/plan.h"

enum { MOST_SHARES = 16, LEAST_SHARE = 1 << 15, ROWS_PER_SEGMENT = 16 };

typedef struct {
    const segment_plan *plan;
    char *tables;
    size_t table_bytes;
    int64_t shares;
    panel shared; /* the panel whose shares are running */
} scattering;

typedef struct {
    char *totals;
    int64_t *lengths;
} totals_table;

static totals_table table_at(const scattering *s, int64_t index) {
    char *totals = s->tables + (size_t)index * s->table_bytes;
    const segment_job *job = s->plan->job;
    const bool counts = job->scaling != SEGMENT_UNSCALED || !job->empty_is_identity;
    int64_t *end = (int64_t *)(totals + s->table_bytes);
    return (totals_table){totals, counts ? end - s->plan->panels.result_rows : NULL};
}

static void fill_table(const segment_plan *plan, const panel *at, totals_table table, int64_t first,
                       int64_t last) {
    const int64_t segments = plan->panels.result_rows;
    const int64_t *ids = plan->ids;
    segment_tile tile;
    plan->reducer->start(table.totals, (size_t)(segments * at->width * plan->parts));
    if (table.lengths) memset(table.lengths, 0, (size_t)segments * sizeof(int64_t));
    for (int64_t count = 0; first < last; first += count) {
        count = least(last - first, plan->most_rows);
        const segment_rows rows = rows_at(plan, at, first, count, &tile);
        plan->reducer->scatter(table.totals, table.lengths, &rows, ids + first, (size_t)count);
    }
}

static void panel_task(void *context, int64_t task, int worker) {
    const scattering *s = context;
    const panel at = panel_at(&s->plan->panels, task);
    const totals_table table = table_at(s, worker);
    fill_table(s->plan, &at, table, 0, s->plan->positions);
    finish_segments(s->plan, &at, 0, s->plan->panels.result_rows, table.totals, table.lengths);
}

static void share_task(void *context, int64_t task, int worker) {
    (void)worker;
    const scattering *s = context;
    const int64_t share = divide_up(s->plan->positions, s->shares);
    fill_table(s->plan, &s->shared, table_at(s, task), task * share,
               least((task + 1) * share, s->plan->positions));
}

static void reduce_in_shares(scattering *s, int64_t index) {
    const segment_plan *plan = s->plan;
    const int64_t segments = plan->panels.result_rows;
    s->shared = panel_at(&plan->panels, index);
    pool_run(plan->workers, s->shares, share_task, s);
    const totals_table all = table_at(s, 0);
    for (int64_t share = 1; share < s->shares; share++) {
        const totals_table later = table_at(s, share);
        plan->reducer->merge(all.totals, later.totals,
                             (size_t)(segments * s->shared.width * plan->parts));
        for (int64_t i = 0; all.lengths && i < segments; i++) all.lengths[i] += later.lengths[i];
    }
    finish_segments(plan, &s->shared, 0, segments, all.totals, all.lengths);
}

tn_status reduce_scattered(const segment_plan *plan) {
    const panel_set *panels = &plan->panels;
    thread_state *thread = plan->call->thread;
    const int64_t wanted =
        least(MOST_SHARES / panels->count,
              plan->positions / most(LEAST_SHARE, panels->result_rows * ROWS_PER_SEGMENT));
    const int64_t bytes = panels->result_rows * (int64_t)(totals_bytes(plan) + sizeof(int64_t));
    scattering s = {
        .plan = plan, .table_bytes = (size_t)round_up(bytes, MEMORY_ALIGNMENT), .shares = 1};
    while (2 * s.shares <= wanted) s.shares *= 2;
    const int64_t tables = s.shares > 1 ? s.shares : least(plan->workers, panels->count);
    s.tables = memory_allocate_array(thread, (size_t)tables, s.table_bytes, plan->call->name);
    if (!s.tables) return thread->error;
    if (s.shares == 1)
        pool_run((int)tables, panels->count, panel_task, &s);
    else
        for (int64_t index = 0; index < panels->count; index++) reduce_in_shares(&s, index);
    memory_free(thread, s.tables);
    return TN_OK;
}
