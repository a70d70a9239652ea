/* Handing rows and results to the kernels. */
#include "runtime/engines/segments/plan.h"

#include "kernels/tuning.h"

size_t prefetch_distance(int64_t source_bytes, int64_t row_bytes) {
    enum { FEWEST_ROWS = 8, MOST_ROWS = 32 };
    /* Rows of just one line cost one prefetch, which pays sooner. */
    if (source_bytes < (int64_t)segment_prefetched_source_bytes >> (row_bytes == LINE_BYTES))
        return 0;
    return (size_t)least(most((int64_t)segment_prefetch_bytes / row_bytes, FEWEST_ROWS), MOST_ROWS);
}

segment_rows rows_of(const segment_plan *plan, const panel *at, entry_list entries, int64_t first,
                     int64_t count, segment_buffer *buffer) {
    const tn_dtype dtype = plan->call->dtype;
    const size_t width = (size_t)(at->width * plan->parts);
    const int64_t *picks = entries.picks ? entries.picks + first : NULL;
    matrix from = picks || !count ? at->from : submatrix(at->from, first, 0, dtype_size(dtype));
    if (!plan->stages_rows || !count) {
        const bool is_read_in_order =
            !picks && plan->row_bytes <= 4 * (int64_t)LINE_BYTES && from.row_stride == at->width;
        const size_t ahead =
            is_read_in_order && !streams_need_prefetch
                ? 0
                : prefetch_distance((int64_t)tensor_bytes(plan->panels.source), plan->row_bytes);
        return (segment_rows){from.data,
                              from.row_stride * plan->parts,
                              width,
                              picks,
                              (size_t)(entries.count - first),
                              ahead,
                              plan->reducer->flip};
    }
    const staging how = staging_in(dtype);
    const matrix staged = {buffer->bytes, at->width, 1};
    _Alignas(MEMORY_ALIGNMENT) char halves[sizeof *buffer / 2];
    if (picks) {
        const matrix picked = {how.convert ? halves : buffer->bytes, at->width, 1};
        pick_rows(dtype, &picked, &from, picks, count, at->width, false);
        from = picked;
    }
    if (!picks || how.convert) stage_in(&how, &staged, &from, (size_t)count, (size_t)at->width);
    return (segment_rows){buffer->bytes, (ptrdiff_t)width, width, NULL, 0, 0, plan->reducer->flip};
}

segment_results open_results(const segment_plan *plan, const panel *at, int64_t first,
                             int64_t count, segment_buffer *buffer) {
    const segment_job *job = &plan->job;
    const matrix to = submatrix(at->to, first, 0, dtype_size(plan->call->dtype));
    matrix initial = {NULL, to.row_stride, 1};
    if (job->initial)
        initial.data =
            (char *)job->initial->data + ((char *)to.data - (char *)plan->panels.result->data);
    if (!plan->stages_results)
        return (segment_results){
            to.data,          to.row_stride * plan->parts, job->scaling, job->empty, initial.data,
            plan->overflowed, plan->reducer->flip};
    const staging how = staging_in(plan->call->dtype);
    if (job->initial)
        stage_in(&how, &(matrix){buffer->bytes, at->width, 1}, &initial, (size_t)count,
                 (size_t)at->width);
    return (segment_results){buffer->bytes,
                             at->width,
                             job->scaling,
                             job->empty,
                             job->initial ? buffer->bytes : NULL,
                             plan->overflowed,
                             plan->reducer->flip};
}

void close_results(const segment_plan *plan, const panel *at, int64_t first, int64_t count,
                   segment_buffer *buffer) {
    if (!plan->stages_results) return;
    const staging how = staging_out(plan->call->dtype);
    const matrix to = submatrix(at->to, first, 0, dtype_size(plan->call->dtype));
    stage_out(&how, &to, &(matrix){buffer->bytes, at->width, 1}, (size_t)count, (size_t)at->width);
}

void finish_segments(const segment_plan *plan, const panel *at, int64_t first, int64_t count,
                     char *totals, const int64_t *lengths) {
    const size_t width = (size_t)(at->width * plan->parts);
    segment_buffer buffer;
    for (int64_t done = 0, step = 0; done < count; done += step) {
        step = least(count - done, plan->most_results);
        const segment_results results = open_results(plan, at, first + done, step, &buffer);
        plan->reducer->finish(&results, totals + (size_t)done * width * plan->reducer->total_size,
                              lengths ? lengths + done : NULL, (size_t)step, width);
        close_results(plan, at, first + done, step, &buffer);
    }
}
