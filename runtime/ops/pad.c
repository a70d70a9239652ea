/* Padding: the input goes in the middle, and then the borders grow around it, an axis at a time.
 * The borders of short rows share their cache lines, so those go with the rows (padding.h) or a
 * slab of the first axis at a time. */
#include <inttypes.h>

#include "kernels/tuning.h"
#include "runtime/base/element.h"
#include "runtime/base/pool.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/move.h"
#include "runtime/engines/padding.h"
#include "runtime/ops/join.h"
#include "runtime/ops/quantize.h"

static tn_status infer_pad(const op_call *call, op_result *result) {
    const pad_attributes *pad = call->attributes;
    const tn_shape *shape = &call->inputs[0]->shape;
    if ((unsigned)pad->mode > TN_PAD_SYMMETRIC)
        return fail(call->name, TN_ERROR_ARGUMENT, "%d is no tn_pad_mode", (int)pad->mode);
    tn_status status = check_counts_per_axis(call->name, "before", &pad->before, shape);
    if (!status) status = check_counts_per_axis(call->name, "after", &pad->after, shape);
    result->shape = *shape;
    for (int i = 0; !status && i < shape->rank; i++) {
        int64_t *size = &result->shape.dims[i];
        const int64_t wider = most(pad->before.dims[i], pad->after.dims[i]);
        const int64_t mirrored = most(*size - (pad->mode == TN_PAD_REFLECT), 0);
        if (pad->mode != TN_PAD_CONSTANT && wider > mirrored)
            return fail(call->name, TN_ERROR_SHAPE,
                        "axis %d of %s can mirror %" PRId64 " elements, not %" PRId64, i,
                        SHAPE_TEXT(*shape), mirrored, wider);
        if (__builtin_add_overflow(*size, pad->before.dims[i], size) ||
            __builtin_add_overflow(*size, pad->after.dims[i], size))
            return fail(call->name, TN_ERROR_SHAPE, "the size passes the limit of 2^62 bytes");
    }
    return status;
}

static tn_status constant_of(const op_call *call, double value, any_element *constant) {
    if (!dtype_in(call->dtype, DTYPES_QUANTIZED))
        return element_from_number(call->name, call->dtype, value, constant);
    return element_from_number(call->name, computing_dtype(call->dtype),
                               code_of(encoding_of(call->inputs[0]), value), constant);
}

/* The part of the result that has been written. */
typedef struct {
    tn_tensor *result;
    tn_shape shape;
    int64_t offset;
} region;

static iterator_operand part_of(const tn_tensor *x, int64_t offset, const tn_shape *shape,
                                const int64_t *strides) {
    return (iterator_operand){element_at(x, offset), shape, strides, false,
                              staging_as_is(x->dtype)};
}

/* Writes `width` elements along the axis from `start` on: the constant, or if that is NULL the
 * elements from `image` backward. Both positions count from the region's corner. */
static void write_border(const region *written, int axis, int64_t start, int64_t width,
                         int64_t image, any_element *constant) {
    if (!width) return;
    const tn_tensor *result = written->result;
    const int64_t stride = result->strides[axis];
    tn_shape shape = written->shape;
    shape.dims[axis] = width;
    int64_t backward[TN_MAX_RANK];
    for (int i = 0; i < shape.rank; i++) backward[i] = i == axis ? -stride : result->strides[i];
    copy_elements(part_of(result, written->offset + start * stride, &shape, result->strides),
                  constant ? (iterator_operand){constant, &TN_SCALAR, NULL, true,
                                                staging_as_is(result->dtype)}
                           : part_of(result, written->offset + image * stride, &shape, backward));
}

typedef struct {
    const pad_attributes *pad;
    const tn_tensor *x;
    any_element *constant;
    region middle;
    int64_t slab; /* of the first axis */
} padding;

static void grow_region(const padding *job, region *written, int axis) {
    const int64_t skipped = job->pad->mode == TN_PAD_REFLECT;
    const int64_t before = job->pad->before.dims[axis], size = job->x->shape.dims[axis];
    write_border(written, axis, -before, before, before - 1 + skipped, job->constant);
    write_border(written, axis, size, job->pad->after.dims[axis], size - 1 - skipped,
                 job->constant);
    written->offset -= before * written->result->strides[axis];
    written->shape.dims[axis] = written->result->shape.dims[axis];
}

/* Pads along all axes but the first. */
static void pad_slab(void *context, int64_t task, int worker) {
    (void)worker;
    const padding *job = context;
    const tn_tensor *x = job->x, *result = job->middle.result;
    const int64_t first = task * job->slab;
    region written = job->middle;
    written.shape.dims[0] = least(job->slab, x->shape.dims[0] - first);
    written.offset += first * result->strides[0];
    copy_elements(part_of(result, written.offset, &written.shape, result->strides),
                  part_of(x, first * x->strides[0], &written.shape, x->strides));
    for (int axis = (int)x->shape.rank - 1; axis > 0; axis--) grow_region(job, &written, axis);
}

/* Slabs must be many, and must not cut across the dense axis of a transposed input. */
static int64_t slab_size(const tn_tensor *x, const tn_tensor *result, int workers) {
    enum { SHORT_ROW_BYTES = 2048, LEAST_SLABS = 4 };
    const int64_t size = (int64_t)dtype_size(x->dtype), length = x->shape.dims[0];
    int64_t axis = x->shape.rank - 1;
    while (axis > 0 && x->shape.dims[axis] == result->shape.dims[axis]) axis--;
    const int64_t slab = tuned_moved_block_bytes / (result->strides[0] * size);
    const bool suits = axis > 0 && result->strides[axis - 1] * size < SHORT_ROW_BYTES &&
                       slab >= (x->strides[0] == 1 ? LINE_BYTES : 1) &&
                       length / slab >= LEAST_SLABS * (int64_t)workers;
    return suits ? slab : length;
}

static tn_status run_pad(const op_call *call, tn_tensor *result) {
    const pad_attributes *pad = call->attributes;
    const tn_tensor *x = call->inputs[0];
    any_element value;
    any_element *constant = pad->mode == TN_PAD_CONSTANT ? &value : NULL;
    if (constant && constant_of(call, pad->value, constant)) return call->thread->error;
    if (!x->count) {
        if (constant) fill_tensor(result, constant);
        return TN_OK;
    }
    if (!x->shape.rank) {
        convert_tensor(result, x);
        return TN_OK;
    }
    const int workers = pool_workers((double)tensor_bytes(result) / 4 * call->op->cost);
    const int rank = (int)x->shape.rank;
    padding job = {pad, x, constant, {result, x->shape, 0}, slab_size(x, result, workers)};
    for (int i = 0; i < x->shape.rank; i++)
        job.middle.offset += pad->before.dims[i] * result->strides[i];
    int axis = constant ? try_pad_rows(x, &pad->before, constant, result, workers) : rank;
    if (axis == rank) {
        pool_run(workers, divide_up(x->shape.dims[0], job.slab), pad_slab, &job);
        axis = 1;
    }
    region written = job.middle;
    for (int i = axis; i < rank; i++) {
        written.offset -= pad->before.dims[i] * result->strides[i];
        written.shape.dims[i] = result->shape.dims[i];
    }
    while (axis--) grow_region(&job, &written, axis);
    return TN_OK;
}

const op_form pad_form = {
    .infer = infer_pad, .run = run_pad, .attribute_bytes = sizeof(pad_attributes)};

tn_tensor *tn_pad(tn_tensor *x, tn_shape before, tn_shape after, tn_pad_mode mode, double value) {
    const pad_attributes pad = {before, after, mode, value};
    return DISPATCH(OP_pad, &pad, x);
}
