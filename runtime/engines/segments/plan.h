/* What the ways of reducing segments share. */
#ifndef RUNTIME_ENGINES_SEGMENTS_PLAN_H
#define RUNTIME_ENGINES_SEGMENTS_PLAN_H

#include "runtime/engines/panels.h"
#include "runtime/engines/segments/segments.h"

enum { SEGMENT_TILE_BYTES = SHORT_SEGMENT * SEGMENT_ROW_BYTES };

/* Room for rows or results on their way to or from a kernel. */
typedef struct {
    _Alignas(MEMORY_ALIGNMENT) char bytes[SEGMENT_TILE_BYTES];
} segment_tile;

typedef struct {
    const op_call *call;
    const segment_job *job;
    const segment_reducer *reducer;
    panel_set panels;
    int64_t parts;        /* kernel elements in one of the tensor: 2 for a complex sum */
    const int64_t *picks; /* the row at each position, or NULL for the position itself */
    const int64_t *ids;   /* the segment at each position */
    int64_t positions;
    bool stages_rows, stages_results;
    int64_t most_rows, most_results; /* that one call of rows_at or open_results may ask for */
    int workers;
} segment_plan;

/* The bytes of the totals for one row of the widest panel. */
static inline size_t totals_bytes(const segment_plan *plan) {
    return (size_t)(plan->panels.width * plan->parts) * plan->reducer->total_size;
}

/* `count` positions from `first` on, in place or in the tile. */
segment_rows rows_at(const segment_plan *plan, const panel *at, int64_t first, int64_t count,
                     segment_tile *tile);

/* Where a kernel puts `count` segments from `first` on; close_results then delivers them. */
segment_results open_results(const segment_plan *plan, const panel *at, int64_t first,
                             int64_t count, segment_tile *tile);
void close_results(const segment_plan *plan, const panel *at, int64_t first, int64_t count,
                   segment_tile *tile);

/* Turns the totals of `count` segments from `first` on into their results. */
void finish_segments(const segment_plan *plan, const panel *at, int64_t first, int64_t count,
                     char *totals, const int64_t *lengths);

tn_status reduce_grouped(segment_plan *plan);

tn_status reduce_scattered(const segment_plan *plan);

bool suits_direct(const segment_plan *plan);
/* If a segment proves too long for this, `done` is false and the results are as they were. */
tn_status reduce_direct(const segment_plan *plan, bool *done);

bool suits_streaming(const segment_plan *plan);
tn_status reduce_streamed(const segment_plan *plan);

#endif
