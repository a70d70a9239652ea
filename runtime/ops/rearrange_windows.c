/* Sliding windows as a view, and the sums that put them back. */
#include <inttypes.h>

#include "runtime/core/dispatch.h"
#include "runtime/ops/rearrange.h"

static tn_status check_step(const char *name, int64_t step) {
    return step > 0 ? TN_OK : fail(name, TN_ERROR_ARGUMENT, "the step is %" PRId64, step);
}

static tn_status infer_unfold(const op_call *call, op_result *view) {
    const tn_tensor *x = call->inputs[0];
    const unfold_attributes *how = call->attributes;
    const int axis = resolve_axis(call->name, how->axis, x->shape.rank);
    if (axis < 0) return TN_ERROR_SHAPE;
    if (check_step(call->name, how->step)) return TN_ERROR_ARGUMENT;
    const int64_t length = x->shape.dims[axis];
    if (how->size < 0 || how->size > length)
        return fail(call->name, how->size < 0 ? TN_ERROR_ARGUMENT : TN_ERROR_SHAPE,
                    "a window has %" PRId64 " elements, and axis %d of %s allows 0 to %" PRId64,
                    how->size, axis, SHAPE_TEXT(x->shape), length);
    view->shape = x->shape;
    if (append_dims(call->name, &view->shape, &TN_SHAPE(how->size), 0, 1)) return TN_ERROR_SHAPE;
    for (int64_t i = 0; i < x->shape.rank; i++) view->strides[i] = x->strides[i];
    view->strides[x->shape.rank] = x->strides[axis];
    view->shape.dims[axis] = (length - how->size) / how->step + 1;
    if (view->shape.dims[axis] > 1) view->strides[axis] *= how->step;
    return TN_OK;
}

const op_form unfold_form = {.infer = infer_unfold, .attribute_bytes = sizeof(unfold_attributes)};

tn_tensor *tn_unfold(tn_tensor *x, int axis, int64_t size, int64_t step) {
    return DISPATCH(OP_unfold, (&(unfold_attributes){axis, size, step}), x);
}

/* Cuts or pads the last axis. */
static tn_tensor *with_length(tn_tensor *x, int64_t length) {
    if (!x) return NULL;
    const tn_shape before = {x->shape.rank, {0}};
    tn_shape after = before;
    const int64_t missing = after.dims[after.rank - 1] = length - x->shape.dims[after.rank - 1];
    return missing > 0 ? tn_pad(x, before, after, TN_PAD_CONSTANT, 0)
                       : tn_slice(x, -1, 0, length, 1);
}

/* Sums rows [lines, rows, width], with row r shifted by r `step`. Padded rows are laid end to end,
 * and cut up again a step shorter, which shifts each against the one before. */
static tn_tensor *sum_shifted_rows(tn_tensor *x, int64_t step) {
    if (!x) return NULL;
    const int64_t lines = x->shape.dims[0], rows = x->shape.dims[1];
    const int64_t length = x->shape.dims[2] + (rows - 1) * step;
    if (rows == 1) return tn_squeeze(x, TN_AXES(1));
    tn_tensor *padded = with_length(x, length + step);
    tn_tensor *joined = tn_reshape(padded, TN_SHAPE(lines, rows * (length + step)));
    return tn_sum(tn_unfold(joined, 1, length, length), TN_AXES(1), 0);
}

/* Piece p of window w, a step long, lands at step w + p. Taking the fewer of windows and pieces as
 * the rows keeps the padding below the size of the data. */
static tn_tensor *fold_lines(tn_tensor *x, int64_t step) {
    if (!x) return NULL;
    const int64_t lines = x->shape.dims[0], count = x->shape.dims[1], size = x->shape.dims[2];
    const int64_t pieces = (size - 1) / step + 1;
    if (count <= pieces) return sum_shifted_rows(x, step);
    tn_tensor *cut =
        tn_reshape(with_length(x, pieces * step), TN_SHAPE(lines, count, pieces, step));
    tn_tensor *by_piece = tn_permute(cut, TN_AXES(0, 2, 1, 3));
    return sum_shifted_rows(tn_reshape(by_piece, TN_SHAPE(lines, pieces, count * step)), step);
}

tn_tensor *fold_into(tn_tensor *windows, int axis, int64_t step, int64_t length) {
    if (!windows) return NULL;
    tn_shape shape = windows->shape;
    const int64_t count = shape.dims[axis], size = shape.dims[--shape.rank];
    shape.dims[axis] = length;
    if (count_elements("fold", &shape, dtype_size(windows->dtype)) < 0) return NULL;
    if (windows->count == 0) return tn_zeros(windows->dtype, shape);
    tn_tensor *lines = tn_reshape(tn_move_axis(windows, axis, -2), TN_SHAPE(-1, count, size));
    tn_tensor *sums = with_length(fold_lines(lines, step), length);
    const tn_shape moved =
        TN_SHAPE(dims_product(&shape, 0, axis), dims_product(&shape, axis + 1, shape.rank), length);
    return tn_reshape(tn_copy(tn_transpose(tn_reshape(sums, moved))), shape);
}

tn_tensor *tn_fold(tn_tensor *windows, int axis, int64_t step) {
    STANDARD_FLOAT_MODE;
    const char *name = "fold";
    if (check_dense(name, windows) ||
        check_dtype(name, "operands", windows->dtype, DTYPES_NUMBER) || check_step(name, step))
        return NULL;
    const tn_shape *shape = &windows->shape;
    if (shape->rank < 2)
        return REFUSE(name, TN_ERROR_SHAPE, "%s has no axis of windows", SHAPE_TEXT(*shape));
    axis = resolve_axis(name, axis, shape->rank - 1);
    if (axis < 0) return NULL;
    const int64_t count = shape->dims[axis], size = shape->dims[shape->rank - 1];
    if (((double)count - 1) * (double)step + (double)size > 0x1p60)
        return REFUSE(name, TN_ERROR_SHAPE, "%s at a step of %" PRId64 " spans over 2^60 elements",
                      SHAPE_TEXT(*shape), step);
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, fold_into(windows, axis, step, count ? (count - 1) * step + size : 0));
}
