/* What the strategies for reducing segments share. segments.c chooses one. */
#ifndef RUNTIME_ENGINES_SEGMENTS_PLAN_H
#define RUNTIME_ENGINES_SEGMENTS_PLAN_H

#include "runtime/engines/panels.h"
#include "runtime/engines/segments/grouping.h"
#include "runtime/engines/segments/segments.h"

/* Halves, and rows whose elements are not adjacent, are staged through this for a kernel. */
typedef struct {
    _Alignas(MEMORY_ALIGNMENT) char bytes[24 << 10];
} segment_buffer;

typedef struct {
    const op_call *call;
    segment_job job; /* `initial` is contiguous */
    const segment_reducer *reducer;
    panel_set panels;
    entry_list entries;
    int64_t segments;
    int64_t parts;     /* kernel elements in one of the tensor: 2 for a complex sum */
    int64_t row_bytes; /* of the widest panel, as a kernel sees it */
    bool stages_rows, stages_results;
    int64_t most_rows, most_results; /* that one call of rows_of or open_results may ask for */
    int workers;
    bool *overflowed;
} segment_plan;

/* The bytes of the totals for one row of the widest panel. */
static inline size_t totals_bytes(const segment_plan *plan) {
    return (size_t)(plan->panels.width * plan->parts) * plan->reducer->total_size;
}

/* Whether the reducer never rounds, which is why its totals are no wider than its elements. */
static inline bool is_exact(const segment_plan *plan) {
    return (int64_t)totals_bytes(plan) == plan->row_bytes;
}

static inline bool needs_lengths(const segment_job *job) {
    return job->scaling != SEGMENT_UNSCALED || !(job->initial || job->empty_is_identity);
}

/* The rows of `count` entries from `first` on, where they lie or in the buffer. */
segment_rows rows_of(const segment_plan *plan, const panel *at, entry_list entries, int64_t first,
                     int64_t count, segment_buffer *buffer);

/* Where a kernel puts `count` segments from `first` on; close_results then delivers them. */
segment_results open_results(const segment_plan *plan, const panel *at, int64_t first,
                             int64_t count, segment_buffer *buffer);
void close_results(const segment_plan *plan, const panel *at, int64_t first, int64_t count,
                   segment_buffer *buffer);

/* Turns the totals of `count` segments from `first` on into their results. */
void finish_segments(const segment_plan *plan, const panel *at, int64_t first, int64_t count,
                     char *totals, const int64_t *lengths);

/* The strategies. Each one's file says how it works. */

tn_status reduce_grouped(const segment_plan *plan);

tn_status reduce_in_tables(const segment_plan *plan);

/* For a plan that stages nothing, and starts from the result if from anything. It leaves out the
 * segments that are too long for it. `rest` gets their entries, and the caller frees its ids. */
tn_status reduce_direct(const segment_plan *plan, entry_list *rest);

#endif
