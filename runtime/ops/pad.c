/* Padding: the input goes in the middle, and then the borders grow around it, an axis at a time. */
#include <inttypes.h>

#include "runtime/base/element.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/move.h"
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
    region written = {result, x->shape, 0};
    for (int i = 0; i < x->shape.rank; i++)
        written.offset += pad->before.dims[i] * result->strides[i];
    copy_elements(part_of(result, written.offset, &x->shape, result->strides),
                  whole_tensor(x, staging_as_is(x->dtype)));
    const int64_t skipped = pad->mode == TN_PAD_REFLECT;
    for (int axis = (int)x->shape.rank - 1; axis >= 0; axis--) {
        const int64_t before = pad->before.dims[axis];
        const int64_t size = x->shape.dims[axis];
        write_border(&written, axis, -before, before, before - 1 + skipped, constant);
        write_border(&written, axis, size, pad->after.dims[axis], size - 1 - skipped, constant);
        written.offset -= before * result->strides[axis];
        written.shape.dims[axis] = result->shape.dims[axis];
    }
    return TN_OK;
}

const op_form pad_form = {
    .infer = infer_pad, .run = run_pad, .attribute_bytes = sizeof(pad_attributes)};

tn_tensor *tn_pad(tn_tensor *x, tn_shape before, tn_shape after, tn_pad_mode mode, double value) {
    const pad_attributes pad = {before, after, mode, value};
    return DISPATCH(OP_pad, &pad, x);
}
