/* Plans a segment reduction, and chooses its strategy:
 *
 *   direct    each row is combined into its result; for short segments in any order
 *   tables    each row joins a table of running totals; for narrow rows and long segments
 *   grouped   the rows are sorted by segment, and each result is written once; for the rest
 *
 * The strategies round differently, so the thread count has no part in the choice. */
#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/move.h"
#include "runtime/engines/segments/plan.h"

/* A row costs about as much as this many more elements. */
enum { ROW_COST = 8 };

enum { SHORT_ROW_OF_HALVES = 32 };

static bool suits_direct(const segment_plan *plan) {
    if (!plan->reducer->stream || plan->stages_rows) return false;
    const int64_t mean_length = plan->entries.count / plan->segments;
    /* With most segments empty or nearly so, a loop over segments mostly mispredicts. But a sorted
     * row would wait for the partial stores of the one before. */
    const bool stalls = plan->job.sorted && plan->panels.width > 1;
    if (!stalls && plan->row_bytes < LINE_BYTES && mean_length < (int64_t)segment_sparse_length)
        return true;
    if (plan->row_bytes < 4 * (int64_t)LINE_BYTES && plan->entries.count < plan->segments / 4)
        return true;
    if (plan->job.sorted || plan->row_bytes < LINE_BYTES / 2) return false;

    /* Otherwise it reads the rows in order and the results at random, and sorting the reverse. */
    const bool results_fit_l2 = plan->segments <= tuned_l2_bytes / plan->row_bytes;
    const bool has_no_limit = is_exact(plan) && results_fit_l2 && plan->segments >= MOST_BUCKETS;
    if (!has_no_limit && mean_length > 2 * SEGMENT_BLOCK / 3) return false;
    if (plan->row_bytes <= LINE_BYTES && plan->segments / 2 <= tuned_l2_bytes / plan->row_bytes)
        return true;
    return (results_fit_l2 || !store_misses_stall) &&
           mean_length >= (int64_t)segment_sparse_length &&
           tensor_bytes(plan->panels.source) >= segment_streamed_source_bytes;
}

static void start_from_result(segment_plan *plan) {
    tn_tensor *result = plan->panels.result;
    if (plan->job.initial != result) convert_tensor(result, plan->job.initial);
    plan->job.initial = result;
}

static tn_status run_strategy(segment_plan *plan) {
    const bool is_direct = suits_direct(plan);
    if (plan->job.initial && (is_direct || !plan->job.initial->contiguous)) start_from_result(plan);
    if (!is_direct) {
        /* Sorting narrow rows would cost more than reducing them. */
        const bool is_narrow = plan->panels.width * plan->parts <= SCATTERED_WIDTH;
        return is_narrow && !plan->job.sorted ? reduce_in_tables(plan) : reduce_grouped(plan);
    }
    entry_list rest = {NULL, NULL, 0};
    tn_status status = reduce_direct(plan, &rest);
    plan->entries = rest;
    plan->job.initial = plan->panels.result;
    if (!status && rest.count) status = reduce_grouped(plan);
    memory_free(plan->call->thread, (void *)rest.ids);
    return status;
}

static tn_status run_plan(segment_plan plan) {
    bool overflowed = false;
    plan.overflowed = &overflowed;
    segment_plan first_try = plan;
    const tn_status status = run_strategy(&first_try);
    if (status || !overflowed) return status;
    plan.reducer = segment_slots[part_dtype(computing_dtype(plan.call->dtype))].overflowed_mean;
    plan.job.initial = plan.panels.result;
    return run_strategy(&plan);
}

static const segment_reducer *reducer_for(const op_call *call, tn_dtype dtype) {
    return *(const segment_reducer *const *)kernel_slot(call->op, dtype);
}

static tn_status plan_and_run(const op_call *call, const segment_job *job, tn_tensor *result) {
    const tn_dtype computing = computing_dtype(call->dtype);
    const int64_t size = (int64_t)dtype_size(computing);
    /* Without a complex reducer of its own, an op is linear and works on the parts. */
    const bool by_parts = !reducer_for(call, computing);
    segment_plan plan = {
        .call = call,
        .job = *job,
        .reducer = reducer_for(call, by_parts ? part_dtype(computing) : computing),
        .entries = {job->ids->data, job->picks ? job->picks->data : NULL, job->ids->count},
        .parts = by_parts ? 2 : 1,
        .stages_results = computing != call->dtype};
    const int64_t widest_bytes =
        plan.stages_results ? (int64_t)sizeof(segment_buffer) / SEGMENT_BLOCK : SEGMENT_ROW_BYTES;
    const panel_set *panels = &plan.panels;
    tn_status status = cut_into_panels(
        call->thread, &plan.panels, job->data, job->first_axis, job->last_axis, result,
        widest_bytes / size, job->picks || !job->sorted ? plan.entries.count : 0, call->name);
    if (status) return status;

    plan.segments = panels->result_rows;
    plan.row_bytes = panels->width * size;
    plan.stages_rows = plan.stages_results || panels->column_stride != 1;
    const int64_t buffered_rows = (int64_t)sizeof(segment_buffer) / plan.row_bytes;
    plan.most_rows = plan.stages_rows ? buffered_rows : INT64_MAX;
    plan.most_results = plan.stages_results ? buffered_rows : INT64_MAX;
    const int64_t row_cost = plan.row_bytes / 4 + ROW_COST;
    plan.workers =
        pool_workers((double)panels->count * (double)row_cost *
                     ((double)plan.entries.count + (double)plan.segments) * call->op->cost);
    status = run_plan(plan);
    tensor_drop(call->thread, panels->source);
    return status;
}

/* Short rows of halves would be staged a few elements at a time, so all are widened at once. */
static tn_status run_widened(const op_call *call, segment_job job, tn_tensor *result) {
    op_call wide_call = *call;
    wide_call.dtype = computing_dtype(call->dtype);
    job.data = copy_as(call->thread, job.data, wide_call.dtype, call->name);
    tn_tensor *wide =
        job.data ? tensor_new(call->thread, wide_call.dtype, &result->shape, call->name) : NULL;
    if (wide && job.initial) {
        convert_tensor(wide, job.initial);
        job.initial = wide;
    }
    const tn_status status = wide ? plan_and_run(&wide_call, &job, wide) : TN_ERROR_MEMORY;
    if (!status) convert_tensor(result, wide);
    tensor_drop(call->thread, job.data);
    tensor_drop(call->thread, wide);
    return status;
}

tn_status reduce_segments(const op_call *call, const segment_job *job, tn_tensor *result) {
    if (!result->count) return TN_OK;
    const tn_shape *data = &job->data->shape;
    const bool reads_most_rows =
        job->ids->count >= dims_product(data, job->first_axis, job->last_axis);
    if (dtype_in(call->dtype, DTYPES_HALF) && reads_most_rows &&
        dims_product(data, job->last_axis, data->rank) < SHORT_ROW_OF_HALVES)
        return run_widened(call, *job, result);
    return plan_and_run(call, job, result);
}
