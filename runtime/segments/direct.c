/* With few rows for each segment, the results are filled at once, and then each row goes straight
 * into its own. An empty segment costs no more than that, and one byte of scratch. */
#include <string.h>

#include "runtime/move.h"
#include "runtime/pool.h"
#include "runtime/segments/plan.h"

enum {
    NARROW_ROWS_PER_SEGMENT = 3,
    SEGMENTS_PER_WIDE_ROW = 4,
    NEAR_BYTES = 1 << 20,
    NEAR_ROWS_PER_SEGMENT = 12 /* up to this mean, a segment is rarely too long */
};

typedef struct {
    const segment_plan *plan;
    uint8_t *lengths;
    int64_t *used; /* the segments that have rows; NULL unless they need clearing or scaling */
    int64_t used_count;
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

/* False if a segment is too long. */
static bool count_rows(direct_job *job) {
    const int64_t *ids = job->plan->ids;
    uint8_t *lengths = job->lengths;
    int64_t *used = job->used;
    int64_t used_count = 0;
    memset(lengths, 0, (size_t)job->plan->panels.result_rows);
    for (int64_t i = 0, count = job->plan->positions; i < count; i++) {
        const int64_t id = ids[i];
        if (id < 0) continue;
        const int length = ++lengths[id];
        if (length > LONGEST_ROUNDED) return false;
        if (!used) continue;
        used[used_count] = id;
        used_count += length == 1;
    }
    job->used_count = used_count;
    return true;
}

static void panel_task(void *context, int64_t task, int worker) {
    (void)worker;
    const direct_job *job = context;
    const segment_plan *plan = job->plan;
    const panel at = panel_at(&plan->panels, task);
    const segment_results all = open_results(plan, &at, 0, 0, NULL);
    const segment_rows rows = rows_at(plan, &at, 0, plan->positions, NULL);
    if (!plan->job->empty_is_identity)
        plan->reducer->clear(&all, job->used, (size_t)job->used_count, rows.width);
    plan->reducer->stream(&all, &rows, plan->ids, (size_t)plan->positions);
    for (int64_t i = 0; plan->job->scaling != SEGMENT_UNSCALED && i < job->used_count; i++) {
        const segment_results row = open_results(plan, &at, job->used[i], 0, NULL);
        plan->reducer->settle(&row, &(int64_t){job->lengths[job->used[i]]}, 1, rows.width);
    }
}

tn_status reduce_direct(const segment_plan *plan, bool *done) {
    const segment_job *wanted = plan->job;
    const int64_t segments = plan->panels.result_rows;
    const bool lists = needs_list(wanted);
    const size_t listed = lists ? (size_t)least(plan->positions, segments + 1) : 0;
    int64_t *scratch =
        memory_allocate_array(plan->call->thread, listed + (size_t)segments / sizeof(int64_t) + 1,
                              sizeof(int64_t), plan->call->name);
    if (!scratch) return TN_ERROR_MEMORY;
    direct_job job = {plan, (uint8_t *)(scratch + listed), lists ? scratch : NULL, 0};
    *done = count_rows(&job);
    if (*done && wanted->empty) fill_tensor(plan->panels.result, wanted->empty);
    if (*done) pool_run(plan->workers, plan->panels.count, panel_task, &job);
    memory_free(plan->call->thread, scratch);
    return TN_OK;
}
