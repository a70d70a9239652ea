#include "runtime/ops/segment.h"

#include <float.h>
#include <inttypes.h>

#include "runtime/base/element.h"
#include "runtime/engines/index_checks.h"
#include "runtime/engines/segments/segments.h"

/* The operands are the data, the indices if the op is sparse, and the ids. */
static bool is_sparse(const op_call *call) { return call->count == 3; }
static tn_tensor *ids_of(const op_call *call) { return call->inputs[call->count - 1]; }

/* How many of the data's axes number its rows. */
static int row_axes(const op_call *call) {
    return is_sparse(call) ? 1 : (int)ids_of(call)->shape.rank;
}

static tn_status check_shapes(const op_call *call) {
    const tn_shape *data = &call->inputs[0]->shape;
    const tn_shape *ids = &ids_of(call)->shape;
    if (is_sparse(call)) {
        const tn_shape *indices = &call->inputs[1]->shape;
        if (data->rank == 0)
            return fail(call->name, TN_ERROR_SHAPE, "the data is a scalar, and has no rows");
        if (same_shape(indices, ids)) return TN_OK;
        return fail(call->name, TN_ERROR_SHAPE, "indices %s and ids %s differ in shape",
                    SHAPE_TEXT(*indices), SHAPE_TEXT(*ids));
    }
    bool is_prefix = ids->rank <= data->rank;
    for (int64_t i = 0; is_prefix && i < ids->rank; i++) is_prefix = ids->dims[i] == data->dims[i];
    if (is_prefix) return TN_OK;
    return fail(call->name, TN_ERROR_SHAPE,
                "the shape of the data, %s, does not start with that of the ids, %s",
                SHAPE_TEXT(*data), SHAPE_TEXT(*ids));
}

static tn_status infer_segments(const op_call *call, op_result *result, int64_t count) {
    const tn_shape *data = &call->inputs[0]->shape;
    if (check_shapes(call)) return TN_ERROR_SHAPE;
    if (count < 0)
        return fail(call->name, TN_ERROR_ARGUMENT,
                    "the count of segments, %" PRId64 ", is negative", count);
    result->shape = TN_SHAPE(count);
    return append_dims(call->name, &result->shape, data, row_axes(call), data->rank);
}

static tn_status infer_unsorted(const op_call *call, op_result *result) {
    return infer_segments(call, result, ((const segment_attributes *)call->attributes)->count);
}

static tn_status infer_sorted(const op_call *call, op_result *result) {
    const tn_tensor *ids = ids_of(call);
    if (ids->shape.rank != 1)
        return fail(call->name, TN_ERROR_SHAPE, "the ids are %s, not a vector",
                    SHAPE_TEXT(ids->shape));
    if (((const segment_attributes *)call->attributes)->count != TN_UNKNOWN)
        return infer_unsorted(call, result);
    if (!ids->count) return infer_segments(call, result, 0);
    const int64_t last = index_at(ids, (ids->count - 1) * ids->strides[0]);
    if (last < 0 || last == INT64_MAX)
        return fail(call->name, TN_ERROR_RANGE, "the last id, %" PRId64 ", is %s", last,
                    last < 0 ? "negative" : "too large");
    return infer_segments(call, result, last + 1);
}

/* The lowest or highest finite value of a real dtype. */
static long double finite_limit(tn_dtype dtype, bool highest) {
    static const double largest[] = {
        [TN_F16] = 0x1.ffcp15, [TN_BF16] = 0x1.fep127, [TN_F32] = FLT_MAX, [TN_F64] = DBL_MAX};
    if (dtype_in(dtype, DTYPES_FLOAT)) return highest ? largest[dtype] : -largest[dtype];
    const bool is_signed = dtype_in(dtype, DTYPES_SIGNED);
    const long double top = UINT64_MAX >> (64 - 8 * dtype_size(dtype) + is_signed);
    if (highest) return top;
    return is_signed ? -top - 1 : 0;
}

static any_element empty_element(const op_call *call, empty_segment empty) {
    any_element element = {.c128 = {0, 0}};
    if (empty != EMPTY_ZERO && empty != EMPTY_SUM)
        element_from_number(
            call->name, computing_dtype(call->dtype),
            empty == EMPTY_PRODUCT ? 1 : finite_limit(call->dtype, empty == EMPTY_HIGHEST),
            &element);
    return element;
}

static tn_status run_segments(const op_call *call, tn_tensor *result, unsigned refused) {
    const segment_attributes *how = call->attributes;
    tn_tensor *data = call->inputs[0];
    unsigned found = 0;
    tn_tensor *ids =
        surveyed_indices(call, ids_of(call), result->shape.dims[0], "id", refused, &found);
    if (!ids) return call->thread->error;
    tn_tensor *picks = is_sparse(call)
                           ? checked_indices(call, call->inputs[1], data->shape.dims[0], "index")
                           : NULL;
    const any_element empty = empty_element(call, how->empty);
    const segment_job job = {.data = data,
                             .last_axis = row_axes(call),
                             .ids = ids,
                             .sorted = !found,
                             .picks = picks,
                             .scaling = how->scaling,
                             .empty = &empty,
                             .empty_is_identity =
                                 how->empty == EMPTY_PRODUCT || how->empty == EMPTY_SUM};
    const tn_status status =
        is_sparse(call) && !picks ? call->thread->error : reduce_segments(call, &job, result);
    tensor_drop(call->thread, ids);
    tensor_drop(call->thread, picks);
    return status;
}

static tn_status run_sorted(const op_call *call, tn_tensor *result) {
    return run_segments(call, result, INDEX_OUTSIDE | INDEX_DESCENT);
}

static tn_status run_unsorted(const op_call *call, tn_tensor *result) {
    return run_segments(call, result, INDEX_TOO_LARGE);
}

const op_form sorted_segment_form = {
    .infer = infer_sorted, .run = run_sorted, .attribute_bytes = sizeof(segment_attributes)};
const op_form unsorted_segment_form = {
    .infer = infer_unsorted, .run = run_unsorted, .attribute_bytes = sizeof(segment_attributes)};

static tn_tensor *by_ids(op_id op, tn_tensor *data, tn_tensor *ids, int64_t count,
                         segment_scaling scaling, empty_segment empty) {
    return DISPATCH(op, (&(segment_attributes){count, scaling, empty}), data, ids);
}

static tn_tensor *by_indices(op_id op, tn_tensor *data, tn_tensor *indices, tn_tensor *ids,
                             int64_t count, segment_scaling scaling) {
    return DISPATCH(op, (&(segment_attributes){count, scaling, EMPTY_SUM}), data, indices, ids);
}

tn_tensor *tn_segment_sum(tn_tensor *data, tn_tensor *ids) {
    return by_ids(OP_segment_sum, data, ids, TN_UNKNOWN, SEGMENT_UNSCALED, EMPTY_SUM);
}
tn_tensor *tn_segment_mean(tn_tensor *data, tn_tensor *ids) {
    return by_ids(OP_segment_mean, data, ids, TN_UNKNOWN, SEGMENT_BY_LENGTH, EMPTY_SUM);
}
tn_tensor *tn_segment_prod(tn_tensor *data, tn_tensor *ids) {
    return by_ids(OP_segment_prod, data, ids, TN_UNKNOWN, SEGMENT_UNSCALED, EMPTY_PRODUCT);
}
tn_tensor *tn_segment_min(tn_tensor *data, tn_tensor *ids) {
    return by_ids(OP_segment_min, data, ids, TN_UNKNOWN, SEGMENT_UNSCALED, EMPTY_ZERO);
}
tn_tensor *tn_segment_max(tn_tensor *data, tn_tensor *ids) {
    return by_ids(OP_segment_max, data, ids, TN_UNKNOWN, SEGMENT_UNSCALED, EMPTY_ZERO);
}

tn_tensor *tn_unsorted_segment_sum(tn_tensor *data, tn_tensor *ids, int64_t count) {
    return by_ids(OP_unsorted_segment_sum, data, ids, count, SEGMENT_UNSCALED, EMPTY_SUM);
}
tn_tensor *tn_unsorted_segment_mean(tn_tensor *data, tn_tensor *ids, int64_t count) {
    return by_ids(OP_unsorted_segment_mean, data, ids, count, SEGMENT_BY_LENGTH, EMPTY_SUM);
}
tn_tensor *tn_unsorted_segment_sqrt_n(tn_tensor *data, tn_tensor *ids, int64_t count) {
    return by_ids(OP_unsorted_segment_sqrt_n, data, ids, count, SEGMENT_BY_ROOT, EMPTY_SUM);
}
tn_tensor *tn_unsorted_segment_prod(tn_tensor *data, tn_tensor *ids, int64_t count) {
    return by_ids(OP_unsorted_segment_prod, data, ids, count, SEGMENT_UNSCALED, EMPTY_PRODUCT);
}
tn_tensor *tn_unsorted_segment_min(tn_tensor *data, tn_tensor *ids, int64_t count) {
    return by_ids(OP_unsorted_segment_min, data, ids, count, SEGMENT_UNSCALED, EMPTY_HIGHEST);
}
tn_tensor *tn_unsorted_segment_max(tn_tensor *data, tn_tensor *ids, int64_t count) {
    return by_ids(OP_unsorted_segment_max, data, ids, count, SEGMENT_UNSCALED, EMPTY_LOWEST);
}

tn_tensor *tn_sparse_segment_sum(tn_tensor *data, tn_tensor *indices, tn_tensor *ids,
                                 int64_t count) {
    return by_indices(OP_sparse_segment_sum, data, indices, ids, count, SEGMENT_UNSCALED);
}
tn_tensor *tn_sparse_segment_mean(tn_tensor *data, tn_tensor *indices, tn_tensor *ids,
                                  int64_t count) {
    return by_indices(OP_sparse_segment_mean, data, indices, ids, count, SEGMENT_BY_LENGTH);
}
tn_tensor *tn_sparse_segment_sum_sqrt_n(tn_tensor *data, tn_tensor *indices, tn_tensor *ids,
                                        int64_t count) {
    return by_indices(OP_sparse_segment_sum_sqrt_n, data, indices, ids, count, SEGMENT_BY_ROOT);
}

tn_tensor *unsorted_sparse_segment_sum(tn_tensor *data, tn_tensor *indices, tn_tensor *ids,
                                       int64_t count) {
    return by_indices(OP_unsorted_sparse_segment_sum, data, indices, ids, count, SEGMENT_UNSCALED);
}
