/* Concatenating, stacking, splitting and tiling. */
#include "runtime/ops/join.h"

#include <inttypes.h>

#include "runtime/core/dispatch.h"
#include "runtime/engines/joining.h"

enum { AXES_PER_TILING = (TN_MAX_RANK - 2) / 2 };

static int given_axis(const op_call *call) { return *(const int *)call->attributes; }

static tn_status infer_concat(const op_call *call, op_result *result) {
    const tn_shape *first = &call->inputs[0]->shape;
    const int axis = resolve_axis(call->name, given_axis(call), first->rank);
    if (axis < 0) return TN_ERROR_SHAPE;
    tn_shape expected = result->shape = *first;
    for (size_t i = 1; i < call->count; i++) {
        const tn_shape *next = &call->inputs[i]->shape;
        if (next->rank == first->rank) expected.dims[axis] = next->dims[axis];
        if (!same_shape(next, &expected))
            return fail(call->name, TN_ERROR_SHAPE, "%s and %s (input %zu) differ off axis %d",
                        SHAPE_TEXT(*first), SHAPE_TEXT(*next), i, axis);
        int64_t *size = &result->shape.dims[axis];
        if (__builtin_add_overflow(*size, next->dims[axis], size))
            return fail(call->name, TN_ERROR_SHAPE, "the size passes the limit of 2^62 bytes");
    }
    return TN_OK;
}

static tn_status infer_stack(const op_call *call, op_result *result) {
    const tn_shape *first = &call->inputs[0]->shape;
    const int axis = resolve_axis(call->name, given_axis(call), first->rank + 1);
    if (axis < 0) return TN_ERROR_SHAPE;
    for (size_t i = 1; i < call->count; i++)
        if (!same_shape(first, &call->inputs[i]->shape))
            return fail(call->name, TN_ERROR_SHAPE, "%s and %s (input %zu) differ",
                        SHAPE_TEXT(*first), SHAPE_TEXT(call->inputs[i]->shape), i);
    result->shape = *first;
    result->shape.rank = axis;
    if (append_dims(call->name, &result->shape, &TN_SHAPE((int64_t)call->count), 0, 1))
        return TN_ERROR_SHAPE;
    return append_dims(call->name, &result->shape, first, axis, first->rank);
}

static tn_status run_join(const op_call *call, tn_tensor *result) {
    const int axis = resolve_axis(call->name, given_axis(call), result->shape.rank);
    return result->count ? join_inputs(call, axis, result) : TN_OK;
}

const op_form concat_form = {
    .infer = infer_concat, .run = run_join, .attribute_bytes = sizeof(int)};
const op_form stack_form = {.infer = infer_stack, .run = run_join, .attribute_bytes = sizeof(int)};

tn_tensor *tn_concat(tn_tensor *const *inputs, size_t count, int axis) {
    return check_list("concat", inputs, count) ? NULL : dispatch(OP_concat, inputs, count, &axis);
}

tn_tensor *tn_stack(tn_tensor *const *inputs, size_t count, int axis) {
    return check_list("stack", inputs, count) ? NULL : dispatch(OP_stack, inputs, count, &axis);
}

/* Checks the sizes, and finds that of each part for which none is given. */
static tn_status infer_part(int64_t length, const int64_t *sizes, size_t count, int64_t *inferred) {
    if (!sizes) {
        *inferred = (int64_t)((size_t)length / count);
        if ((size_t)length % count == 0) return TN_OK;
        return fail("split", TN_ERROR_SHAPE, "an axis of size %" PRId64 " has no %zu equal parts",
                    length, count);
    }
    size_t unknowns = 0;
    *inferred = length;
    for (size_t i = 0; i < count && *inferred >= 0; i++) {
        if (sizes[i] < TN_UNKNOWN)
            return fail("split", TN_ERROR_SHAPE, "size %zu is %" PRId64, i, sizes[i]);
        unknowns += sizes[i] == TN_UNKNOWN;
        *inferred -= most(sizes[i], 0);
    }
    if (unknowns > 1) return fail("split", TN_ERROR_SHAPE, "only one size can be inferred");
    if (*inferred == 0 || (*inferred > 0 && unknowns)) return TN_OK;
    return fail("split", TN_ERROR_SHAPE, "the sizes add up to %s than the axis's %" PRId64,
                *inferred < 0 ? "more" : "less", length);
}

static bool copy_parts(tn_tensor *x, int axis, const int64_t *sizes, size_t count,
                       tn_tensor **parts) {
    if (check_layout("split", x)) return false;
    axis = resolve_axis("split", axis, x->shape.rank);
    int64_t inferred = 0;
    if (axis < 0 || infer_part(x->shape.dims[axis], sizes, count, &inferred)) return false;
    int64_t start = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t stop = start + (sizes && sizes[i] != TN_UNKNOWN ? sizes[i] : inferred);
        tn_tensor *view = tn_slice(x, axis, start, stop, 1);
        parts[i] = tn_copy(view);
        if (!parts[i]) return false;
        tn_release(view);
        start = stop;
    }
    return true;
}

tn_status tn_split(tn_tensor *x, int axis, const int64_t *sizes, size_t count,
                   tn_tensor **outputs) {
    if (!outputs || !count)
        return fail("split", TN_ERROR_ARGUMENT, "the array of outputs is %s",
                    count ? "NULL" : "empty");
    composite c;
    composite_begin_fusable(&c, "split");
    const bool done = copy_parts(x, axis, sizes, count, outputs);
    deliver_results(done ? outputs : NULL, count, NULL, outputs);
    composite_end(&c, NULL);
    return done ? TN_OK : c.thread->error;
}

tn_status check_counts_per_axis(const char *function, const char *role, const tn_shape *counts,
                                const tn_shape *shape) {
    if (counts->rank != shape->rank)
        return fail(function, TN_ERROR_SHAPE,
                    "`%s` has %" PRId64 " counts, and %s has %" PRId64 " axes", role, counts->rank,
                    SHAPE_TEXT(*shape), shape->rank);
    for (int i = 0; i < shape->rank; i++)
        if (counts->dims[i] < 0)
            return fail(function, TN_ERROR_ARGUMENT, "`%s` is %" PRId64 " for axis %d", role,
                        counts->dims[i], i);
    return TN_OK;
}

static tn_status check_tiling(const tn_tensor *x, const tn_shape *multiples) {
    tn_status status = check_dense("tile", x);
    if (!status) status = check_counts_per_axis("tile", "multiples", multiples, &x->shape);
    if (status) return status;
    int64_t bytes = (int64_t)dtype_size(x->dtype);
    for (int i = 0; i < x->shape.rank; i++)
        if (__builtin_mul_overflow(bytes, most(x->shape.dims[i], 1), &bytes) ||
            __builtin_mul_overflow(bytes, most(multiples->dims[i], 1), &bytes))
            return fail("tile", TN_ERROR_SHAPE, "%s times %s passes the limit of 2^62 bytes",
                        SHAPE_TEXT(x->shape), SHAPE_TEXT(*multiples));
    return TN_OK;
}

/* Tiles axes [first, last) by putting a broadcast axis before each. The axes on either side are
 * merged, which leaves room under the rank limit. */
static tn_tensor *tile_axes(tn_tensor *x, const tn_shape *multiples, int64_t first, int64_t last) {
    tn_shape tiled = x->shape;
    tn_shape single = TN_SHAPE(dims_product(&tiled, 0, first));
    tn_shape repeated = single;
    for (int64_t i = first; i <= last; i++) {
        if (i < last) {
            single.dims[single.rank++] = 1;
            repeated.dims[repeated.rank++] = multiples->dims[i];
        }
        single.dims[single.rank++] = repeated.dims[repeated.rank++] =
            dims_product(&tiled, i, i < last ? i + 1 : tiled.rank);
    }
    for (int64_t i = first; i < last; i++) tiled.dims[i] *= multiples->dims[i];
    return tn_reshape(tn_copy(tn_broadcast_to(tn_reshape(x, single), repeated)), tiled);
}

tn_tensor *tn_tile(tn_tensor *x, tn_shape multiples) {
    if (check_tiling(x, &multiples)) return NULL;
    composite c;
    composite_begin(&c, "tile");
    tn_tensor *tiled = x;
    for (int64_t first = 0; tiled && first < multiples.rank; first++) {
        if (multiples.dims[first] == 1) continue;
        const int64_t last = least(first + AXES_PER_TILING, multiples.rank);
        tiled = tile_axes(tiled, &multiples, first, last);
        first = last - 1;
    }
    return composite_end(&c, tiled == x ? tn_copy(x) : tiled);
}
