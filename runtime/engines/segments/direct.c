/* With few rows for each segment, the results are filled at once, and then each row goes straight
 * into its own. An empty segment costs little more than that. The few segments that are too long
 * for this keep totals, if their rows are narrow. */
#include <string.h>

#include "runtime/base/pool.h"
#include "runtime/engines/move.h"
#include "runtime/engines/segments/plan.h"

/* The rows that may be rounded into a result one by one: with a divisor, 31 roundings of eps / 2.
 */
enum { LONGEST_ROUNDED = 30 };

enum {
    NARROW_ROWS_PER_SEGMENT = 3,
    SEGMENTS_PER_WIDE_ROW = 4,
    NEAR_BYTES = 1 << 20,
    IDS_AT_ONCE = 1024,
    TOO_LONG = LONGEST_ROUNDED + 1,
    NEAR_ROWS_PER_SEGMENT = 12 /* up to this mean, a segment is rarely too long */
};

typedef struct {
    const segment_plan *plan;
    uint8_t *lengths;
    int64_t *used; /* the segments that have rows; NULL unless they need clearing or scaling */
    int64_t used_count;
    int64_t long_count;
    int64_t *long_ids, *slots; /* each long segment's id, and by its id its place in that list */
    char *tables;              /* for each worker, their lengths and then their totals */
    size_t table_bytes;
} direct_job;

static bool needs_list(const segment_job *job) {
    return job->empty && (!job->empty_is_identity || job->scaling != SEGMENT_UNSCALED);
}

/* Revisiting a cache line of results that are near costs less than sorting the rows. */
static bool beats_sorting(const segment_plan *plan, int64_t row_bytes) {
    const int64_t segments = plan->panels.result_rows;
    return !plan->job->sorted && !needs_list(plan->job) && row_bytes >= LINE_BYTES / 2 &&
           row_bytes <= LINE_BYTES && segments <= NEAR_BYTES / row_bytes &&
           plan->positions / NEAR_ROWS_PER_SEGMENT < segments;
}

/* Wide rows are better gathered, on all threads, unless most segments get none. */
bool suits_direct(const segment_plan *plan) {
    if (!plan->reducer->stream || plan->stages_rows) return false;
    const int64_t segments = plan->panels.result_rows;
    const int64_t row_bytes = plan->panels.width * (int64_t)dtype_size(plan->call->dtype);
    if (beats_sorting(plan, row_bytes)) return true;
    return row_bytes < LINE_BYTES ? plan->positions / NARROW_ROWS_PER_SEGMENT < segments
                                  : plan->positions < segments / SEGMENTS_PER_WIDE_ROW;
}

/* What count_rows does when it keeps no list, and stops at a long segment. */
static bool count_while_short(uint8_t *lengths, const int64_t *ids, int64_t count) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) {
        if (UNLIKELY(ids[i] < 0)) continue;
        if (UNLIKELY(++lengths[ids[i]] == TOO_LONG)) return false;
    }
    return true;
}

/* Lengths stop at TOO_LONG. Returns false at the first such segment, unless it `goes_on`. */
static bool count_rows(direct_job *job, bool goes_on) {
    const int64_t *ids = job->plan->ids;
    uint8_t *lengths = job->lengths;
    int64_t *used = job->used;
    int64_t used_count = 0;
    memset(lengths, 0, (size_t)job->plan->panels.result_rows);
    if (!used && !goes_on) return count_while_short(lengths, ids, job->plan->positions);
    for (int64_t i = 0, count = job->plan->positions; i < count; i++) {
        const int64_t id = ids[i];
        if (id < 0) continue;
        const int before = lengths[id];
        lengths[id] = (uint8_t)(before + (before < TOO_LONG));
        if (UNLIKELY(before == LONGEST_ROUNDED)) {
            if (!goes_on) return false;
            job->long_ids[job->long_count++] = id;
        }
        if (!used) continue;
        used[used_count] = id;
        used_count += before == 0;
    }
    job->used_count = used_count;
    return true;
}

/* Streams the rows of short segments, and totals the others, with no branch between them. */
static void stream_or_total(const direct_job *job, const segment_results *results,
                            segment_rows rows, char *totals, int64_t *lengths) {
    const segment_plan *plan = job->plan;
    int64_t picks[2][IDS_AT_ONCE];
    int64_t ids[2][IDS_AT_ONCE];
    for (int64_t first = 0; first < plan->positions; first += IDS_AT_ONCE) {
        size_t shorts = 0;
        size_t longs = 0;
        for (int64_t i = first, last = least(first + IDS_AT_ONCE, plan->positions); i < last; i++) {
            const int64_t id = plan->ids[i];
            if (id < 0) continue;
            picks[0][shorts] = picks[1][longs] = plan->picks ? plan->picks[i] : i;
            ids[0][shorts] = ids[1][longs] = id;
            const bool is_long = job->lengths[id] == TOO_LONG;
            longs += is_long;
            shorts += !is_long;
        }
        for (size_t i = 0; i < longs; i++) ids[1][i] = job->slots[ids[1][i]];
        rows.picks = picks[0];
        rows.reach = shorts;
        plan->reducer->stream(results, &rows, ids[0], shorts);
        rows.picks = picks[1];
        rows.reach = longs;
        plan->reducer->scatter(totals, lengths, &rows, ids[1], longs);
    }
}

static void panel_task(void *context, int64_t task, int worker) {
    const direct_job *job = context;
    const segment_plan *plan = job->plan;
    const panel at = panel_at(&plan->panels, task);
    const segment_results all = open_results(plan, &at, 0, 0, NULL);
    const segment_rows rows = rows_at(plan, &at, 0, plan->positions, NULL);
    if (!plan->job->empty_is_identity)
        plan->reducer->clear(&all, job->used, (size_t)job->used_count, rows.width);
    const size_t longs = (size_t)job->long_count;
    int64_t *lengths = longs ? (int64_t *)(job->tables + (size_t)worker * job->table_bytes) : NULL;
    if (longs) {
        memset(lengths, 0, longs * sizeof *lengths);
        plan->reducer->start(lengths + longs, longs * rows.width);
        stream_or_total(job, &all, rows, (char *)(lengths + longs),
                        plan->job->scaling == SEGMENT_UNSCALED ? NULL : lengths);
    } else {
        plan->reducer->stream(&all, &rows, plan->ids, (size_t)plan->positions);
    }
    for (int64_t i = 0; plan->job->scaling != SEGMENT_UNSCALED && i < job->used_count; i++) {
        const segment_results row = open_results(plan, &at, job->used[i], 0, NULL);
        plan->reducer->settle(&row, &(int64_t){job->lengths[job->used[i]]}, 1, rows.width);
    }
    for (size_t i = 0; i < longs; i++)
        finish_segments(plan, &at, job->long_ids[i], 1,
                        (char *)(lengths + longs) + i * rows.width * plan->reducer->total_size,
                        lengths[i] ? lengths + i : NULL);
}

static tn_status run_panels(direct_job *job) {
    const segment_plan *plan = job->plan;
    const op_call *call = plan->call;
    const int workers = (int)least(plan->workers, plan->panels.count);
    if (job->long_count) {
        job->table_bytes = (size_t)round_up(
            job->long_count * (int64_t)(sizeof(int64_t) + totals_bytes(plan)), MEMORY_ALIGNMENT);
        job->tables =
            memory_allocate_array(call->thread, (size_t)workers, job->table_bytes, call->name);
        /* Only the entries of long segments are ever touched. */
        if (job->tables)
            job->slots = memory_allocate_array(call->thread, (size_t)plan->panels.result_rows,
                                               sizeof(int64_t), call->name);
        for (int64_t i = 0; job->slots && i < job->long_count; i++)
            job->slots[job->long_ids[i]] = i;
    }
    const bool is_ready = !job->long_count || job->slots;
    if (is_ready && plan->job->empty) fill_tensor(plan->panels.result, plan->job->empty);
    if (is_ready) pool_run(workers, plan->panels.count, panel_task, job);
    memory_free(call->thread, job->tables);
    memory_free(call->thread, job->slots);
    return is_ready ? TN_OK : TN_ERROR_MEMORY;
}

tn_status reduce_direct(const segment_plan *plan, bool *done) {
    const segment_job *wanted = plan->job;
    const int64_t segments = plan->panels.result_rows;
    const bool lists = needs_list(wanted);
    const size_t listed = lists ? (size_t)least(plan->positions, segments + 1) : 0;
    const size_t most_long = (size_t)plan->positions / TOO_LONG;
    int64_t *scratch = memory_allocate_array(
        plan->call->thread, listed + most_long + (size_t)segments / sizeof(int64_t) + 1,
        sizeof(int64_t), plan->call->name);
    if (!scratch) return TN_ERROR_MEMORY;
    direct_job job = {.plan = plan,
                      .lengths = (uint8_t *)(scratch + listed + most_long),
                      .used = lists ? scratch : NULL,
                      .long_ids = scratch + listed};
    *done =
        count_rows(&job, !wanted->sorted && plan->panels.width * plan->parts <= SCATTERED_WIDTH);
    const tn_status status = *done ? run_panels(&job) : TN_OK;
    memory_free(plan->call->thread, scratch);
    return status;
}
