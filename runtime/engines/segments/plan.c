#include "runtime/engines/segments/plan.h"

#include "runtime/base/pool.h"

/* A row costs about as much as this many more elements. */
enum { ROW_COST = 8 };

segment_rows rows_at(const segment_plan *plan, const panel *at, int64_t first, int64_t count,
                     segment_tile *tile) {
    const tn_dtype dtype = plan->call->dtype;
    const size_t width = (size_t)(at->width * plan->parts);
    const int64_t *picks = plan->picks ? plan->picks + first : NULL;
    matrix from = picks || !count ? at->from : submatrix(at->from, first, 0, dtype_size(dtype));
    if (!plan->stages_rows || !count)
        return (segment_rows){from.data, from.row_stride * plan->parts, width, picks,
                              (size_t)(plan->positions - first)};

    const staging how = staging_in(dtype);
    const matrix staged = {tile->bytes, at->width, 1};
    _Alignas(MEMORY_ALIGNMENT) char halves[SEGMENT_TILE_BYTES / 2];
    if (picks) {
        const matrix picked = {how.convert ? halves : tile->bytes, at->width, 1};
        pick_rows(dtype, &picked, &from, picks, count, at->width);
        from = picked;
    }
    if (!picks || how.convert) stage_in(&how, &staged, &from, (size_t)count, (size_t)at->width);
    return (segment_rows){tile->bytes, (ptrdiff_t)width, width, NULL, (size_t)count};
}

segment_results open_results(const segment_plan *plan, const panel *at, int64_t first,
                             int64_t count, segment_tile *tile) {
    const segment_job *job = plan->job;
    const matrix to = submatrix(at->to, first, 0, dtype_size(plan->call->dtype));
    if (!plan->stages_results)
        return (segment_results){to.data, to.row_stride * plan->parts, job->scaling, job->empty};
    if (!job->empty) {
        const staging how = staging_in(plan->call->dtype);
        stage_in(&how, &(matrix){tile->bytes, at->width, 1}, &to, (size_t)count, (size_t)at->width);
    }
    return (segment_results){tile->bytes, at->width, job->scaling, job->empty};
}

void close_results(const segment_plan *plan, const panel *at, int64_t first, int64_t count,
                   segment_tile *tile) {
    if (!plan->stages_results) return;
    const staging how = staging_out(plan->call->dtype);
    const matrix to = submatrix(at->to, first, 0, dtype_size(plan->call->dtype));
    stage_out(&how, &to, &(matrix){tile->bytes, at->width, 1}, (size_t)count, (size_t)at->width);
}

void finish_segments(const segment_plan *plan, const panel *at, int64_t first, int64_t count,
                     char *totals, const int64_t *lengths) {
    const size_t width = (size_t)(at->width * plan->parts);
    segment_tile tile;
    for (int64_t done = 0, step = 0; done < count; done += step) {
        step = least(count - done, plan->most_results);
        const segment_results results = open_results(plan, at, first + done, step, &tile);
        plan->reducer->finish(&results, totals + (size_t)done * width * plan->reducer->total_size,
                              lengths ? lengths + done : NULL, (size_t)step, width);
        close_results(plan, at, first + done, step, &tile);
    }
}

static const segment_reducer *reducer_for(const op_call *call, tn_dtype dtype) {
    return *(const segment_reducer *const *)kernel_slot(call->op, dtype);
}

static tn_status reduce_in_best_way(segment_plan *plan) {
    bool done = false;
    const tn_status status = suits_direct(plan) ? reduce_direct(plan, &done) : TN_OK;
    if (status || done) return status;
    if (plan->job->sorted) return reduce_grouped(plan);
    /* Sorting narrow rows would cost more than reducing them. */
    if (plan->panels.width * plan->parts <= SCATTERED_WIDTH) return reduce_scattered(plan);
    return suits_streaming(plan) ? reduce_streamed(plan) : reduce_grouped(plan);
}

tn_status reduce_segments(const op_call *call, const segment_job *job, tn_tensor *result) {
    if (!result->count) return TN_OK;
    const tn_dtype computing = computing_dtype(call->dtype);
    const int64_t size = (int64_t)dtype_size(computing);
    /* Without a complex reducer of its own, an op is linear and works on the parts. */
    const bool by_parts = !reducer_for(call, computing);
    segment_plan plan = {.call = call,
                         .job = job,
                         .reducer = reducer_for(call, by_parts ? part_dtype(computing) : computing),
                         .parts = by_parts ? 2 : 1,
                         .picks = job->picks ? job->picks->data : NULL,
                         .ids = job->ids->data,
                         .positions = job->ids->count};
    const panel_set *panels = &plan.panels;
    tn_status status = cut_into_panels(call->thread, &plan.panels, job->data, job->first_axis,
                                       job->last_axis, result, SEGMENT_ROW_BYTES / size,
                                       job->picks || !job->sorted ? plan.positions : 0, call->name);
    if (status) return status;

    const int64_t tile_rows = SEGMENT_TILE_BYTES / (panels->width * size);
    plan.stages_results = computing != call->dtype;
    plan.stages_rows = plan.stages_results || panels->column_stride != 1;
    plan.most_rows = plan.stages_rows ? tile_rows : INT64_MAX;
    plan.most_results = plan.stages_results ? tile_rows : INT64_MAX;
    const int64_t row_cost = panels->width * size / 4 + ROW_COST;
    plan.workers =
        pool_workers((double)panels->count * (double)row_cost *
                     ((double)plan.positions + (double)panels->result_rows) * call->op->cost);

    status = reduce_in_best_way(&plan);
    tensor_drop(call->thread, panels->source);
    return status;
}
