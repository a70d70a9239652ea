#include "runtime/ops/index.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/base/element.h"
#include "runtime/base/pool.h"
#include "runtime/engines/bypass.h"
#include "runtime/engines/gather_batches.h"
#include "runtime/engines/index_checks.h"
#include "runtime/engines/move.h"
#include "runtime/engines/panels.h"
#include "runtime/engines/scatter_rows.h"
#include "runtime/engines/segments/segments.h"
#include "runtime/ops/pack.h"

enum { INDEX_TILE = 2048, ROW_COST = 4 };

static int axis_of(const op_call *call) {
    return resolve_axis(call->name, *(const int *)call->attributes, call->inputs[0]->shape.rank);
}

static tn_status infer_gather(const op_call *call, op_result *result) {
    const tn_shape *x = &call->inputs[0]->shape;
    const tn_shape *indices = &call->inputs[1]->shape;
    const int axis = axis_of(call);
    result->shape.rank = 0;
    if (axis < 0 || append_dims(call->name, &result->shape, x, 0, axis) ||
        append_dims(call->name, &result->shape, indices, 0, indices->rank))
        return TN_ERROR_SHAPE;
    return append_dims(call->name, &result->shape, x, axis + 1, x->rank);
}

static tn_status infer_scatter_add(const op_call *call, op_result *result) {
    const tn_shape *updates = &call->inputs[2]->shape;
    if (infer_gather(call, result)) return TN_ERROR_SHAPE;
    if (!same_shape(&result->shape, updates))
        return fail(call->name, TN_ERROR_SHAPE, "the updates are %s, not %s", SHAPE_TEXT(*updates),
                    SHAPE_TEXT(result->shape));
    result->shape = call->inputs[0]->shape;
    return TN_OK;
}

/* A task widens and checks a tile of indices, and uses it on a run of panels. */
typedef struct {
    panel_set panels;
    const tn_tensor *indices; /* contiguous */
    int64_t size;
    unsigned refused;
    int64_t tile, tiles, panels_per_task;
    int64_t warmed_bytes; /* of each panel, or 0 */
    bool stream;
    atomic_bool found_fault;
} gathering;

static void gather_task(void *context, int64_t task, int worker) {
    (void)worker;
    gathering *g = context;
    const int64_t first = task % g->tiles * g->tile;
    const int64_t count = least(g->tile, g->indices->count - first);
    int64_t wide[INDEX_TILE];
    const void *picks = element_at(g->indices, first);
    if (g->indices->dtype == TN_I32) {
        convert_run(cast_slots[TN_I32].to[TN_I64], wide, picks, (size_t)count);
        picks = wide;
    }
    if (index_slots[TN_I64].survey(picks, (size_t)count, g->size) & g->refused) {
        g->found_fault = true;
        return;
    }
    const tn_dtype dtype = g->panels.result->dtype;
    const int64_t first_panel = task / g->tiles * g->panels_per_task;
    for (int64_t i = first_panel; i < least(first_panel + g->panels_per_task, g->panels.count);
         i++) {
        const panel at = panel_at(&g->panels, i);
        const matrix to = submatrix(at.to, first, 0, dtype_size(dtype));
        if (g->panels.count > 1 || first == 0) warm_cache(at.from.data, g->warmed_bytes);
        pick_rows(dtype, &to, &at.from, picks, count, at.width, g->stream);
    }
    if (g->stream) finish_streaming();
}

static tn_status check_indices(const op_call *call, int64_t size, unsigned refused) {
    unsigned found = 0;
    tn_tensor *wide = surveyed_indices(call, call->inputs[1], size, "index", refused, &found);
    tensor_drop(call->thread, wide);
    return wide ? TN_OK : call->thread->error;
}

/* A panel that comes from beyond L2, and is picked from often, is first read in order: by each task
 * that uses it, or once if one thread runs them all in turn. */
static int64_t warmed_bytes(const gathering *g, const indexing *part, int workers) {
    const int64_t source_bytes = (int64_t)tensor_bytes(part->source);
    const int64_t bytes = source_bytes / g->panels.count;
    const int64_t picks = g->panels.count > 1 || workers > 1 ? g->tile : g->indices->count;
    const bool pays = bytes > LONG_ROW_BYTES && bytes <= streamed_pass_bytes / 2 &&
                      picks >= 2 * bytes / LINE_BYTES && source_bytes >= interleaved_pass_bytes / 2;
    return pays && !part->joined && part->source->contiguous && g->panels.cuts == 1 ? bytes : 0;
}

static tn_status gather_along(const op_call *call, const indexing *part) {
    const int64_t size = (int64_t)dtype_size(call->dtype);
    const tn_tensor *indices = part->indices;
    const int64_t bytes = (int64_t)tensor_bytes(part->result);
    const int64_t rows = part->result->count / part->inner;
    const int workers =
        pool_workers(((double)bytes / 4 + (double)rows * ROW_COST) * call->op->cost);
    const int64_t task_bytes = moved_task_bytes(bytes, workers);
    gathering g = {.indices = indices,
                   .size = part->size,
                   .refused = part->refused,
                   .stream =
                       bypasses_cache(least((int64_t)tensor_bytes(part->source), bytes), bytes)};
    const tn_status status =
        cut_into_panels(call->thread, &g.panels, part->source, part->axis, part->axis + 1,
                        part->result, task_bytes / size, indices->count, call->name);
    if (status) return status;
    const int64_t task_rows = task_bytes / (g.panels.width * size);
    /* Indices that need no widening may go in longer tiles, and so pass over panels less often. */
    const bool has_long_tiles = indices->dtype == TN_I64 && g.panels.count > 1;
    g.tile = least(least(task_rows, (has_long_tiles ? 8 : 1) * INDEX_TILE), indices->count);
    g.warmed_bytes = warmed_bytes(&g, part, workers);
    g.tiles = divide_up(indices->count, g.tile);
    g.panels_per_task = task_rows / g.tile;
    pool_run(workers, divide_up(g.panels.count, g.panels_per_task) * g.tiles, gather_task, &g);
    tensor_drop(call->thread, g.panels.source);
    return g.found_fault ? check_indices(call, g.size, part->refused) : TN_OK;
}

static tn_status gather_rows(const op_call *call, tn_tensor *result, unsigned refused) {
    tn_tensor *given = call->inputs[1];
    indexing job = plan_indexing(call, call->inputs[0], result, axis_of(call));
    job.refused = refused;
    if (!result->count) return check_indices(call, job.size, refused);
    const bool joins = refused == INDEX_OUTSIDE && is_worth_joining(&job, given->count);
    job.indices = joins ? checked_indices(call, given, job.size, "index")
                        : contiguous_as(call->thread, given, given->dtype, call->name);
    if (!job.indices) return call->thread->error;
    const tn_status status =
        joins ? run_joined(call, &job, gather_along) : gather_along(call, &job);
    tensor_drop(call->thread, job.indices);
    return status;
}

static tn_status run_gather(const op_call *call, tn_tensor *result) {
    return gather_rows(call, result, INDEX_OUTSIDE);
}

static tn_status run_gather_or_zero(const op_call *call, tn_tensor *result) {
    return gather_rows(call, result, INDEX_TOO_LARGE);
}

/* Whether `x` is one +0, broadcast, as in the gradient of a gather. */
static bool is_all_zero(const tn_tensor *x) {
    for (int64_t i = 0; i < x->shape.rank; i++)
        if (x->strides[i] && x->shape.dims[i] != 1) return false;
    return x->count && !memcmp(x->data, &(any_element){.c128 = {0, 0}}, dtype_size(x->dtype));
}

static tn_status scatter_onto(const op_call *call, const indexing *part, const tn_tensor *x) {
    const segment_job job = {.data = part->source,
                             .first_axis = part->axis,
                             .last_axis = part->axis + (int)part->indices->shape.rank,
                             .ids = part->indices,
                             .sorted = part->sorted,
                             .initial = x != part->result && is_all_zero(x) ? NULL : x,
                             .empty = &(any_element){.c128 = {0, 0}},
                             .empty_is_identity = true};
    return reduce_segments(call, &job, part->result);
}

static tn_status scatter_in_place(const op_call *call, const indexing *part) {
    return scatter_onto(call, part, part->result);
}

static tn_status scatter(const op_call *call, const indexing *job, const tn_tensor *x) {
    bool done = false;
    const tn_status status = try_scatter_rows(call, job, is_all_zero(x) ? NULL : x, &done);
    if (status || done) return status;
    if (!is_worth_joining(job, job->indices->count)) return scatter_onto(call, job, x);
    convert_tensor(job->result, x);
    return run_joined(call, job, scatter_in_place);
}

static tn_status run_scatter_add(const op_call *call, tn_tensor *result) {
    indexing job = plan_indexing(call, call->inputs[2], result, axis_of(call));
    unsigned found = 0;
    job.indices = surveyed_indices(call, call->inputs[1], job.size, "index", INDEX_OUTSIDE, &found);
    if (!job.indices) return call->thread->error;
    job.sorted = !found;
    const tn_status status = scatter(call, &job, call->inputs[0]);
    tensor_drop(call->thread, job.indices);
    return status;
}

typedef struct {
    int64_t depth;
    tn_dtype dtype;
} one_hot_attributes;

static tn_status infer_one_hot(const op_call *call, op_result *result) {
    const one_hot_attributes *hot = call->attributes;
    if (check_dtype(call->name, "the result", hot->dtype, DTYPES_PLAIN)) return TN_ERROR_DTYPE;
    if (hot->depth < 0)
        return fail(call->name, TN_ERROR_ARGUMENT, "the depth %" PRId64 " is negative", hot->depth);
    result->dtype = hot->dtype;
    result->shape = call->inputs[0]->shape;
    return append_dims(call->name, &result->shape, &TN_SHAPE(hot->depth), 0, 1);
}

static tn_status run_one_hot(const op_call *call, tn_tensor *result) {
    if (!result->count) return TN_OK;
    const int64_t depth = ((const one_hot_attributes *)call->attributes)->depth;
    tn_tensor *indices =
        contiguous_as(call->thread, call->inputs[0], call->inputs[0]->dtype, call->name);
    if (!indices) return call->thread->error;
    any_element one;
    element_from_number(call->name, result->dtype, 1, &one);
    zero_tensor(result);
    for (int64_t i = 0; i < indices->count; i++) {
        const int64_t index = index_at(indices, i);
        if (index >= 0 && index < depth)
            memcpy(element_at(result, i * depth + index), &one, dtype_size(result->dtype));
    }
    tensor_drop(call->thread, indices);
    return TN_OK;
}

const op_form gather_form = {
    .infer = infer_gather, .run = run_gather, .attribute_bytes = sizeof(int)};
const op_form gather_or_zero_form = {
    .infer = infer_gather, .run = run_gather_or_zero, .attribute_bytes = sizeof(int)};
const op_form scatter_add_form = {
    .infer = infer_scatter_add, .run = run_scatter_add, .attribute_bytes = sizeof(int)};
const op_form one_hot_form = {
    .infer = infer_one_hot, .run = run_one_hot, .attribute_bytes = sizeof(one_hot_attributes)};

tn_tensor *tn_gather(tn_tensor *x, tn_tensor *indices, int axis) {
    if (UNLIKELY(is_packed(x))) return packed_gather(x, indices, axis);
    return DISPATCH(OP_gather, &axis, x, indices);
}

tn_tensor *tn_embedding(tn_tensor *table, tn_tensor *ids) {
    return DISPATCH(OP_embedding, &(int){0}, table, ids);
}

tn_tensor *tn_scatter_add(tn_tensor *x, tn_tensor *indices, tn_tensor *updates, int axis) {
    return DISPATCH(OP_scatter_add, &axis, x, indices, updates);
}

tn_tensor *gather_or_zero(tn_tensor *x, tn_tensor *indices) {
    return DISPATCH(OP_gather_or_zero, &(int){0}, x, indices);
}

tn_tensor *tn_one_hot(tn_tensor *indices, int64_t depth, tn_dtype dtype) {
    return DISPATCH(OP_one_hot, (&(one_hot_attributes){depth, dtype}), indices);
}
