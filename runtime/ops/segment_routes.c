/* Sorting the routes of a sparse segment sum once, for several sums over them. */
#include "runtime/base/element.h"
#include "runtime/engines/move.h"
#include "runtime/engines/segments/segments.h"
#include "runtime/engines/segments/starts.h"
#include "runtime/ops/segment.h"

typedef struct {
    int64_t count, rows;
} route_bounds;

static tn_status infer_groups(const op_call *call, op_result *result) {
    const route_bounds *bounds = call->attributes;
    result->shape = TN_SHAPE(bounds->count + 1 + call->inputs[0]->count);
    return TN_OK;
}

/* The forward call has checked these, but a host may have written to memory that it lent. */
static tn_status run_groups(const op_call *call, tn_tensor *result) {
    const route_bounds *bounds = call->attributes;
    tn_tensor *indices = contiguous_as(call->thread, call->inputs[0], TN_I64, call->name);
    tn_tensor *ids =
        indices ? contiguous_as(call->thread, call->inputs[1], TN_I64, call->name) : NULL;
    tn_status status = ids ? TN_OK : call->thread->error;
    if (ids && !group_rows(result->data, bounds->count, ids->data, indices->data, ids->count,
                           bounds->rows))
        status =
            fail(call->name, TN_ERROR_RANGE,
                 "the indices or ids of a sparse segment op have changed, and are out of range");
    tensor_drop(call->thread, indices);
    tensor_drop(call->thread, ids);
    return status;
}

static tn_status infer_grouped_sum(const op_call *call, op_result *result) {
    result->shape = call->inputs[0]->shape;
    result->shape.dims[0] = ((const segment_attributes *)call->attributes)->count;
    return TN_OK;
}

static tn_status run_grouped_sum(const op_call *call, tn_tensor *result) {
    const any_element zero = {.c128 = {0, 0}};
    const segment_job job = {.data = call->inputs[0],
                             .last_axis = 1,
                             .ids = call->inputs[2],
                             .groups = call->inputs[3]->data,
                             .empty = &zero};
    return reduce_segments(call, &job, result);
}

const op_form route_groups_form = {
    .infer = infer_groups, .run = run_groups, .attribute_bytes = sizeof(route_bounds)};
const op_form grouped_sum_form = {.infer = infer_grouped_sum,
                                  .run = run_grouped_sum,
                                  .attribute_bytes = sizeof(segment_attributes)};

tn_tensor *group_routes(tn_tensor *indices, tn_tensor *ids, int64_t count, int64_t rows) {
    return DISPATCH(OP_group_routes, (&(route_bounds){count, rows}), indices, ids);
}

tn_tensor *grouped_sum(tn_tensor *data, tn_tensor *indices, tn_tensor *ids, int64_t count,
                       tn_tensor *groups) {
    return DISPATCH(OP_grouped_sum, (&(segment_attributes){count, SEGMENT_UNSCALED, EMPTY_SUM}),
                    data, indices, ids, groups);
}
