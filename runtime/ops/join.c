/* Concatenating, stacking, splitting and tiling. */
#include "runtime/ops/join.h"

#include <inttypes.h>
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/move.h"

enum {
    BLOCK_BYTES = 16 << 10,
    BUFFER_BYTES = 2 * BLOCK_BYTES,
    LEAST_BLOCK_ROWS = 32, /* where they are narrow */
    BLOCKS_PER_TASK = 4,
    AXES_PER_TILING = (TN_MAX_RANK - 2) / 2
};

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

/* The result as a matrix, in which each input takes some columns. */
typedef struct {
    const op_call *call;
    tn_tensor *result;
    int axis;
    int64_t rows, width, block_rows;
    bool streams;
} join_job;

/* Every contiguous input's share of some rows, so that the result passes through the cache once. */
static void fill_block(const join_job *job, char *to, int64_t top, int64_t rows) {
    for (size_t i = 0; i < job->call->count; i++) {
        const tn_tensor *x = job->call->inputs[i];
        const int64_t width = dims_product(&x->shape, job->axis, x->shape.rank);
        if (!width) continue;
        copy_slots[x->dtype].tile(&(matrix){to, job->width, 1},
                                  &(matrix){element_at(x, top * width), width, 1}, (size_t)rows,
                                  (size_t)width);
        to += (size_t)width * dtype_size(x->dtype);
    }
}

/* The blocks of a huge result are put together in a buffer, and streamed past the cache. */
static void fill_blocks(void *context, int64_t task, int worker) {
    (void)worker;
    const join_job *job = context;
    const tn_dtype dtype = job->result->dtype;
    const int64_t first = task * BLOCKS_PER_TASK * job->block_rows;
    const int64_t last = least(first + BLOCKS_PER_TASK * job->block_rows, job->rows);
    _Alignas(MEMORY_ALIGNMENT) char buffer[BUFFER_BYTES];
    for (int64_t top = first; top < last; top += job->block_rows) {
        const int64_t rows = least(job->block_rows, last - top);
        char *to = element_at(job->result, top * job->width);
        fill_block(job, job->streams ? buffer : to, top, rows);
        if (!job->streams) continue;
        const size_t bytes = (size_t)(rows * job->width) * dtype_size(dtype);
        const size_t head =
            (size_t)least((int64_t)(-(uintptr_t)to % LINE_BYTES), (int64_t)bytes - 1);
        memcpy(to, buffer, head);
        copy_slots[TN_U8].run(&(map_run){
            .out = to + head, .in = {buffer + head}, .count = bytes - head, .stream = true});
    }
    if (job->streams) finish_streaming();
}

static void fill_input_by_input(const join_job *job) {
    const staging as_is = staging_as_is(job->result->dtype);
    int64_t offset = 0;
    for (size_t i = 0; i < job->call->count; i++) {
        const tn_tensor *x = job->call->inputs[i];
        const int64_t added_axes = job->result->shape.rank - x->shape.rank;
        int64_t strides[TN_MAX_RANK];
        for (int64_t k = 0; k < x->shape.rank; k++)
            strides[k] = job->result->strides[k < job->axis ? k : k + added_axes];
        copy_elements((iterator_operand){element_at(job->result, offset), &x->shape, strides,
                                         job->rows == 1, as_is},
                      whole_tensor(x, as_is));
        offset += x->count / job->rows;
    }
}

static tn_status run_join(const op_call *call, tn_tensor *result) {
    if (!result->count) return TN_OK;
    const int axis = resolve_axis(call->name, given_axis(call), result->shape.rank);
    const int64_t rows = dims_product(&result->shape, 0, axis);
    const int64_t row_bytes = (int64_t)tensor_bytes(result) / rows;
    const int64_t share_bytes = row_bytes / (int64_t)call->count;
    const int64_t block_rows =
        most(BLOCK_BYTES / row_bytes, share_bytes < 4 * (int64_t)LINE_BYTES ? LEAST_BLOCK_ROWS : 1);
    const bool streams =
        tensor_bytes(result) >= streamed_result_bytes && row_bytes <= BUFFER_BYTES / block_rows;
    join_job job = {call, result, axis, rows, result->count / rows, block_rows, streams};
    bool in_blocks =
        share_bytes < (rows < LEAST_BLOCK_ROWS ? tuned_join_narrow_bytes : tuned_join_modest_bytes);
    for (size_t i = 0; in_blocks && i < call->count; i++) in_blocks = call->inputs[i]->contiguous;
    if (in_blocks)
        pool_run(pool_workers((double)tensor_bytes(result) / 4 * call->op->cost),
                 divide_up(rows, BLOCKS_PER_TASK * block_rows), fill_blocks, &job);
    else
        fill_input_by_input(&job);
    return TN_OK;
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
