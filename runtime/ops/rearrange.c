/* Composites of views, joins and gathers. */
#include "runtime/ops/rearrange.h"

#include <inttypes.h>

#include "runtime/core/dispatch.h"

tn_tensor *counting_along(const tn_shape *shape, int axis, int64_t step) {
    tn_shape line = {shape->rank, {0}};
    for (int i = 0; i < line.rank; i++) line.dims[i] = i == axis ? shape->dims[i] : 1;
    return tn_reshape(tn_range(tn_int(0), tn_int(line.dims[axis] * step), tn_int(step)), line);
}

tn_tensor *tn_roll(tn_tensor *x, int axis, int64_t shift) {
    if (check_dense("roll", x)) return NULL;
    axis = resolve_axis("roll", axis, x->shape.rank);
    if (axis < 0) return NULL;
    const int64_t length = x->shape.dims[axis];
    const int64_t cut = length ? -(shift % length) : 0; /* from the end, if it is negative */
    composite c;
    composite_begin(&c, "roll");
    tn_tensor *parts[] = {tn_slice(x, axis, cut, length, 1), tn_slice(x, axis, 0, cut, 1)};
    return composite_end(&c, tn_concat(parts, 2, axis));
}

tn_tensor *tn_slice_update(tn_tensor *x, int axis, int64_t start, tn_tensor *update) {
    const char *name = "slice_update";
    if (check_dense(name, x) || check_dense(name, update) || check_same_values(name, x, update))
        return NULL;
    axis = resolve_axis(name, axis, x->shape.rank);
    if (axis < 0) return NULL;
    const int64_t length = x->shape.dims[axis];
    tn_shape stretched = update->shape;
    stretched.dims[axis] = length;
    if (!same_shape(&stretched, &x->shape))
        return REFUSE(name, TN_ERROR_SHAPE, "%s and its update %s may differ only along axis %d",
                      SHAPE_TEXT(x->shape), SHAPE_TEXT(update->shape), axis);
    const int64_t size = update->shape.dims[axis];
    if (start < 0 || start > length - size)
        return REFUSE(name, TN_ERROR_RANGE,
                      "%" PRId64 " slices from %" PRId64 " on do not fit axis %d of %s", size,
                      start, axis, SHAPE_TEXT(x->shape));
    composite c;
    composite_begin(&c, name);
    tn_tensor *parts[] = {tn_slice(x, axis, 0, start, 1), update,
                          tn_slice(x, axis, start + size, length, 1)};
    return composite_end(&c, tn_concat(parts, 3, axis));
}

/* Index i, counts[i] times. */
static tn_tensor *repeated_indices(const char *name, tn_tensor *counts, int64_t length) {
    tn_tensor *wide = tn_cast(tn_broadcast_to(counts, TN_SHAPE(length)), TN_I64);
    const int64_t *times = tn_data(wide);
    if (!times) return NULL;
    int64_t total = 0;
    for (int64_t i = 0; i < length; i++) {
        if (times[i] < 0) return REFUSE(name, TN_ERROR_RANGE, "a count is %" PRId64, times[i]);
        if (__builtin_add_overflow(total, times[i], &total))
            return REFUSE(name, TN_ERROR_SHAPE, "the counts add up to 2^63 or more");
    }
    tn_tensor *indices = tn_empty(TN_I64, TN_SHAPE(total));
    if (!indices) return NULL;
    int64_t *next = indices->data;
    for (int64_t i = 0; i < length; i++)
        for (int64_t left = times[i]; left > 0; left--) *next++ = i;
    return indices;
}

tn_tensor *tn_repeat(tn_tensor *x, tn_tensor *counts, int axis) {
    const char *name = "repeat";
    if (check_dense(name, x) || check_dense(name, counts) ||
        check_dtype(name, "the counts", counts->dtype, DTYPES_INDEX))
        return NULL;
    axis = resolve_axis(name, axis, x->shape.rank);
    if (axis < 0) return NULL;
    const int64_t length = x->shape.dims[axis];
    if (!broadcasts_to(&counts->shape, &TN_SHAPE(length)))
        return REFUSE(name, TN_ERROR_SHAPE, "the counts are %s, and axis %d of %s has %" PRId64,
                      SHAPE_TEXT(counts->shape), axis, SHAPE_TEXT(x->shape), length);
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, tn_gather(x, repeated_indices(name, counts, length), axis));
}

static tn_tensor *triangle(const char *name, tn_tensor *x, int64_t offset, bool is_lower) {
    if (check_dense(name, x) || check_dtype(name, "operands", x->dtype, DTYPES_PLAIN)) return NULL;
    if (x->shape.rank < 2)
        return REFUSE(name, TN_ERROR_SHAPE, "%s holds no matrices", SHAPE_TEXT(x->shape));
    const tn_shape sides =
        TN_SHAPE(x->shape.dims[x->shape.rank - 2], x->shape.dims[x->shape.rank - 1]);
    offset = most(-sides.dims[0], least(offset, sides.dims[1]));
    composite c;
    composite_begin(&c, name);
    if (x->count == 0) return composite_end(&c, tn_copy(x));
    if (is_lower ? offset >= 0 : offset <= 0)
        return composite_end(
            &c, tn_matrix_band_part(x, is_lower ? -1 : -offset, is_lower ? offset : -1));
    tn_tensor *edge = tn_add(counting_along(&sides, 0, 1), tn_int(offset));
    tn_tensor *kept =
        (is_lower ? tn_less_equal : tn_greater_equal)(counting_along(&sides, 1, 1), edge);
    return composite_end(&c, tn_where(kept, x, tn_zeros(x->dtype, TN_SCALAR)));
}

tn_tensor *tn_tril(tn_tensor *x, int64_t offset) { return triangle("tril", x, offset, true); }
tn_tensor *tn_triu(tn_tensor *x, int64_t offset) { return triangle("triu", x, offset, false); }

tn_tensor *tn_move_axis(tn_tensor *x, int from, int to) {
    const char *name = "move_axis";
    if (check_dense(name, x)) return NULL;
    from = resolve_axis(name, from, x->shape.rank);
    if (from < 0) return NULL;
    to = resolve_axis(name, to, x->shape.rank);
    if (to < 0) return NULL;
    tn_axes order = {(int32_t)x->shape.rank, {0}};
    for (int i = 0; i < order.count; i++) {
        const int among_others = i - (i > to);
        order.axes[i] = i == to ? from : among_others + (among_others >= from);
    }
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, tn_permute(x, order));
}

/* Ends a composite that has filled `outputs`, unless it failed. */
static tn_status end_with_outputs(composite *c, tn_status status, size_t count,
                                  tn_tensor **outputs) {
    for (size_t i = 0; i < count && !status; i++)
        if (!outputs[i]) status = tn_error_code();
    deliver_results(status ? NULL : outputs, count, NULL, outputs);
    composite_end(c, NULL);
    return status;
}

static tn_status check_outputs(const char *name, tn_tensor *const *inputs, tn_tensor **outputs) {
    if (outputs && outputs != inputs) return TN_OK;
    return fail(name, TN_ERROR_ARGUMENT, "the list of outputs is %s",
                outputs ? "that of the inputs" : "NULL");
}

static tn_status unstack(const char *name, tn_tensor *x, int axis, size_t count,
                         tn_tensor **outputs) {
    const int64_t size = tn_dim(x, axis);
    if (size < 0) return tn_error_code();
    if ((uint64_t)size != count)
        return fail(name, TN_ERROR_SHAPE, "axis %d of %s does not have size %zu", axis,
                    SHAPE_TEXT(x->shape), count);
    const tn_status status = tn_split(x, axis, NULL, count, outputs);
    for (size_t i = 0; i < count && !status; i++)
        outputs[i] = tn_squeeze(outputs[i], TN_AXES(axis));
    return status;
}

tn_status tn_unstack(tn_tensor *x, int axis, size_t count, tn_tensor **outputs) {
    const char *name = "unstack";
    if (check_outputs(name, NULL, outputs)) return TN_ERROR_ARGUMENT;
    composite c;
    composite_begin(&c, name);
    return end_with_outputs(&c, unstack(name, x, axis, count, outputs), count, outputs);
}

/* Views of the inputs in one shape. For a grid, each first gets an axis of its own. */
static tn_status broadcast_all(const char *name, tn_tensor *const *inputs, size_t count,
                               bool is_grid, tn_tensor **outputs) {
    tn_status status = check_list(name, inputs, count);
    tn_shape shape = TN_SCALAR;
    for (size_t i = 0; i < count && !status; i++) {
        const tn_shape so_far = shape, *own = &inputs[i]->shape;
        if (is_grid && own->rank != 1)
            status = fail(name, TN_ERROR_SHAPE, "%s is not a vector", SHAPE_TEXT(*own));
        else if (is_grid)
            status = append_dims(name, &shape, own, 0, 1);
        else if (!broadcast_into(&shape, own))
            status = fail(name, TN_ERROR_SHAPE, "%s and %s do not broadcast", SHAPE_TEXT(so_far),
                          SHAPE_TEXT(*own));
    }
    for (size_t i = 0; i < count && !status; i++) {
        tn_tensor *x = inputs[i];
        for (size_t j = i + 1; is_grid && j < count; j++) x = tn_expand_dims(x, -1);
        outputs[i] = tn_broadcast_to(x, shape);
    }
    return status;
}

static tn_status common_views(const char *name, tn_tensor *const *inputs, size_t count,
                              bool is_grid, tn_tensor **outputs) {
    if (check_outputs(name, inputs, outputs)) return TN_ERROR_ARGUMENT;
    composite c;
    composite_begin(&c, name);
    return end_with_outputs(&c, broadcast_all(name, inputs, count, is_grid, outputs), count,
                            outputs);
}

tn_status tn_broadcast_together(tn_tensor *const *inputs, size_t count, tn_tensor **outputs) {
    return common_views("broadcast_together", inputs, count, false, outputs);
}

tn_status tn_mesh_grid(tn_tensor *const *vectors, size_t count, tn_tensor **outputs) {
    return common_views("mesh_grid", vectors, count, true, outputs);
}
