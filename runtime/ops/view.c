/* A view's form only infers: it gives the shape, strides and offset. */
#include "runtime/ops/view.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/core/dispatch.h"
#include "runtime/engines/move.h"

static void append_axis(op_result *view, int64_t size, int64_t stride) {
    view->shape.dims[view->shape.rank] = size;
    view->strides[view->shape.rank++] = stride;
}

static tn_status infer_alias(const op_call *call, op_result *view) {
    view->shape = call->inputs[0]->shape;
    memcpy(view->strides, call->inputs[0]->strides, sizeof view->strides);
    return TN_OK;
}

static tn_status infer_reshape(const op_call *call, op_result *view) {
    const tn_tensor *x = call->inputs[0];
    const tn_shape *asked = call->attributes;
    tn_shape *shape = &view->shape;
    *shape = *asked;
    int64_t unknown = -1;
    for (int64_t i = 0; i < least(shape->rank, TN_MAX_RANK); i++) {
        if (shape->dims[i] != TN_UNKNOWN) continue;
        if (unknown >= 0)
            return fail(call->name, TN_ERROR_SHAPE, "%s: only one dimension can be inferred",
                        SHAPE_TEXT(*asked));
        shape->dims[unknown = i] = 1;
    }
    const int64_t known = count_elements(call->name, shape, 1);
    if (known < 0) return TN_ERROR_SHAPE;
    if (unknown >= 0 ? known == 0 || x->count % known : known != x->count)
        return fail(call->name, TN_ERROR_SHAPE, "%s to %s: %s", SHAPE_TEXT(x->shape),
                    SHAPE_TEXT(*asked),
                    known || x->count ? "the sizes differ" : "any size would fit");
    if (unknown >= 0) shape->dims[unknown] = x->count / known;
    for (int64_t i = shape->rank - 1, stride = 1; i >= 0; stride *= shape->dims[i--])
        view->strides[i] = stride;
    return TN_OK;
}

static tn_status infer_squeeze(const op_call *call, op_result *view) {
    const tn_tensor *x = call->inputs[0];
    const tn_axes *axes = call->attributes;
    axis_set set = 0;
    tn_status status = resolve_axes(call->name, axes, x->shape.rank, &set);
    view->shape.rank = 0;
    for (int i = 0; !status && i < x->shape.rank; i++) {
        if (has_axis(set, i) && x->shape.dims[i] == 1) continue;
        if (has_axis(set, i) && axes->count >= 0)
            return fail(call->name, TN_ERROR_SHAPE, "axis %d of %s does not have size 1", i,
                        SHAPE_TEXT(x->shape));
        append_axis(view, x->shape.dims[i], x->strides[i]);
    }
    return status;
}

static tn_status infer_expand_dims(const op_call *call, op_result *view) {
    const tn_tensor *x = call->inputs[0];
    const int axis = resolve_axis(call->name, *(const int *)call->attributes, x->shape.rank + 1);
    if (axis < 0) return TN_ERROR_SHAPE;
    if (x->shape.rank == TN_MAX_RANK)
        return fail(call->name, TN_ERROR_SHAPE, "%s already has the highest rank, %d",
                    SHAPE_TEXT(x->shape), TN_MAX_RANK);
    view->shape.rank = 0;
    for (int64_t i = 0; i <= x->shape.rank; i++) {
        if (i == axis) append_axis(view, 1, 0);
        if (i < x->shape.rank) append_axis(view, x->shape.dims[i], x->strides[i]);
    }
    return TN_OK;
}

static tn_status infer_transpose(const op_call *call, op_result *view) {
    const tn_tensor *x = call->inputs[0];
    const int64_t rank = x->shape.rank;
    if (rank < 2)
        return fail(call->name, TN_ERROR_SHAPE, "%s has fewer than two axes", SHAPE_TEXT(x->shape));
    infer_alias(call, view);
    view->shape.rank -= 2;
    append_axis(view, x->shape.dims[rank - 1], x->strides[rank - 1]);
    append_axis(view, x->shape.dims[rank - 2], x->strides[rank - 2]);
    return TN_OK;
}

static tn_status infer_permute(const op_call *call, op_result *view) {
    const tn_tensor *x = call->inputs[0];
    const tn_axes *order = call->attributes;
    axis_set set = 0;
    tn_status status = resolve_axes(call->name, order, x->shape.rank, &set);
    if (status) return status;
    if (order->count == -1) return infer_alias(call, view);
    if (order->count != x->shape.rank)
        return fail(call->name, TN_ERROR_SHAPE, "the order has %d axes, and %s has %" PRId64,
                    order->count, SHAPE_TEXT(x->shape), x->shape.rank);
    view->shape.rank = 0;
    for (int i = 0; i < order->count; i++) {
        int axis = resolve_axis(call->name, order->axes[i], x->shape.rank);
        append_axis(view, x->shape.dims[axis], x->strides[axis]);
    }
    return TN_OK;
}

static tn_status infer_broadcast_to(const op_call *call, op_result *view) {
    const tn_tensor *x = call->inputs[0];
    const tn_shape *shape = call->attributes;
    if (count_elements(call->name, shape, 1) < 0) return TN_ERROR_SHAPE;
    if (!broadcasts_to(&x->shape, shape))
        return fail(call->name, TN_ERROR_SHAPE, "%s does not broadcast to %s", SHAPE_TEXT(x->shape),
                    SHAPE_TEXT(*shape));
    view->shape.rank = 0;
    for (int64_t i = 0, own = x->shape.rank - shape->rank; i < shape->rank; i++, own++)
        append_axis(view, shape->dims[i],
                    own >= 0 && x->shape.dims[own] != 1 ? x->strides[own] : 0);
    return TN_OK;
}

static tn_status infer_flip(const op_call *call, op_result *view) {
    axis_set set = 0;
    infer_alias(call, view);
    tn_status status = resolve_axes(call->name, call->attributes, view->shape.rank, &set);
    for (int64_t i = 0; !status && i < view->shape.rank; i++) {
        if (!has_axis(set, i)) continue;
        view->offset += (view->shape.dims[i] - 1) * view->strides[i];
        view->strides[i] = -view->strides[i];
    }
    return status;
}

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t step) {
    return most(least(bound < 0 ? bound + size : bound, step < 0 ? size - 1 : size),
                step < 0 ? -1 : 0);
}

static void narrow_to_slice(op_result *view, int axis, const slice_attributes *slice) {
    const int64_t size = view->shape.dims[axis];
    const int64_t step = most(least(slice->step, size + 1), -size - 1);
    const int64_t start = clamp_bound(slice->start, size, step);
    const int64_t span = clamp_bound(slice->stop, size, step) - start;
    const int64_t length =
        span && (span > 0) == (step > 0) ? (span - (step > 0 ? 1 : -1)) / step + 1 : 0;
    view->offset += start * view->strides[axis];
    view->shape.dims[axis] = length;
    if (length > 1) view->strides[axis] *= step;
}

static tn_status infer_slice(const op_call *call, op_result *view) {
    const slice_attributes *slice = call->attributes;
    const int axis = resolve_axis(call->name, slice->axis, call->inputs[0]->shape.rank);
    if (axis < 0) return TN_ERROR_SHAPE;
    if (slice->step == 0) return fail(call->name, TN_ERROR_ARGUMENT, "the step is 0");
    infer_alias(call, view);
    narrow_to_slice(view, axis, slice);
    return TN_OK;
}

static tn_status infer_unslice(const op_call *call, op_result *result) {
    const unslice_attributes *place = call->attributes;
    result->shape = call->inputs[0]->shape;
    result->shape.dims[resolve_axis(call->name, place->slice.axis, result->shape.rank)] =
        place->size;
    return TN_OK;
}

static tn_status run_unslice(const op_call *call, tn_tensor *result) {
    const slice_attributes *slice = &((const unslice_attributes *)call->attributes)->slice;
    const staging as_is = staging_as_is(result->dtype);
    op_result part = {.shape = result->shape};
    memcpy(part.strides, result->strides, sizeof part.strides);
    narrow_to_slice(&part, resolve_axis(call->name, slice->axis, part.shape.rank), slice);
    zero_tensor(result);
    if (call->inputs[0]->count)
        copy_elements((iterator_operand){element_at(result, part.offset), &part.shape, part.strides,
                                         false, as_is},
                      whole_tensor(call->inputs[0], as_is));
    return TN_OK;
}

const op_form alias_form = {.infer = infer_alias};
const op_form reshape_form = {.infer = infer_reshape, .attribute_bytes = sizeof(tn_shape)};
const op_form squeeze_form = {.infer = infer_squeeze, .attribute_bytes = sizeof(tn_axes)};
const op_form expand_dims_form = {.infer = infer_expand_dims, .attribute_bytes = sizeof(int)};
const op_form transpose_form = {.infer = infer_transpose};
const op_form permute_form = {.infer = infer_permute, .attribute_bytes = sizeof(tn_axes)};
const op_form broadcast_to_form = {.infer = infer_broadcast_to,
                                   .attribute_bytes = sizeof(tn_shape)};
const op_form flip_form = {.infer = infer_flip, .attribute_bytes = sizeof(tn_axes)};
const op_form slice_form = {.infer = infer_slice, .attribute_bytes = sizeof(slice_attributes)};
const op_form unslice_form = {.infer = infer_unslice,
                              .run = run_unslice,
                              .can_wait = true,
                              .attribute_bytes = sizeof(unslice_attributes)};

tn_tensor *tn_reshape(tn_tensor *x, tn_shape shape) {
    if (!x || x->contiguous || x->layout != TN_DENSE) return DISPATCH(OP_reshape, &shape, x);
    composite c;
    composite_begin_fusable(&c, "reshape");
    tn_tensor *result = DISPATCH(OP_reshape, &shape, tn_copy(x));
    if (result && !c.outer_entry) result->base->storage.is_reshaped_copy = true;
    return composite_end(&c, result);
}

tn_tensor *tn_squeeze(tn_tensor *x, tn_axes axes) { return DISPATCH(OP_squeeze, &axes, x); }
tn_tensor *tn_expand_dims(tn_tensor *x, int axis) { return DISPATCH(OP_expand_dims, &axis, x); }
tn_tensor *tn_transpose(tn_tensor *x) { return DISPATCH(OP_transpose, NULL, x); }
tn_tensor *tn_permute(tn_tensor *x, tn_axes order) { return DISPATCH(OP_permute, &order, x); }
tn_tensor *tn_broadcast_to(tn_tensor *x, tn_shape shape) {
    return DISPATCH(OP_broadcast_to, &shape, x);
}
tn_tensor *tn_flip(tn_tensor *x, tn_axes axes) { return DISPATCH(OP_flip, &axes, x); }

tn_tensor *tn_stop_gradient(tn_tensor *x) {
    tn_tensor *view = DISPATCH(OP_stop_gradient, NULL, x);
    if (view) view->is_stopped = true;
    return view;
}

tn_tensor *tn_slice(tn_tensor *x, int axis, int64_t start, int64_t stop, int64_t step) {
    const slice_attributes slice = {axis, start, stop, step};
    return DISPATCH(OP_slice, &slice, x);
}

tn_tensor *alias(tn_tensor *x) { return tn_permute(x, TN_ALL_AXES); }

tn_tensor *made_contiguous(tn_tensor *x) { return !x || x->contiguous ? x : tn_copy(x); }

static tn_tensor *slice_axes(tn_tensor *x, const int64_t *starts, const int64_t *stops,
                             const int64_t *steps, size_t count) {
    if (check_layout("strided_slice", x)) return NULL;
    if (count > (size_t)x->shape.rank)
        return REFUSE("strided_slice", TN_ERROR_SHAPE, "%s has fewer than %zu axes",
                      SHAPE_TEXT(x->shape), count);
    if (!count) return alias(x);
    if (!starts || !stops)
        return REFUSE("strided_slice", TN_ERROR_ARGUMENT, "the %s are NULL",
                      starts ? "stops" : "starts");
    for (size_t i = 0; i < count; i++)
        x = tn_slice(x, (int)i, starts[i], stops[i], steps ? steps[i] : 1);
    return x;
}

tn_tensor *tn_strided_slice(tn_tensor *x, const int64_t *starts, const int64_t *stops,
                            const int64_t *steps, size_t count) {
    composite c;
    composite_begin_fusable(&c, "strided_slice");
    return composite_end(&c, slice_axes(x, starts, stops, steps, count));
}

tn_tensor *unslice(tn_tensor *x, const slice_attributes *slice, int64_t size) {
    const unslice_attributes place = {*slice, size};
    return DISPATCH(OP_unslice, &place, x);
}
