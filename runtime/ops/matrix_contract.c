/* tensor_dot: each operand becomes a matrix, as a view where its strides allow, for one matmul. */
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/core/dispatch.h"
#include "runtime/ops/matrix.h"

/* Whether axes [first, last) step through memory as one axis would, and with what stride. */
static bool joins(const tn_tensor *x, int64_t first, int64_t last, int64_t *stride) {
    int64_t size = 1;
    *stride = 1;
    for (int64_t i = last - 1; i >= first; size *= x->shape.dims[i--]) {
        if (x->shape.dims[i] == 1) continue;
        if (size == 1) *stride = x->strides[i];
        if (x->strides[i] != *stride * size) return false;
    }
    return true;
}

typedef struct {
    int64_t batch_rank, split;
} matrix_axes;

static bool views_as_matrices(const tn_tensor *x, matrix_axes axes, int64_t strides[2]) {
    return joins(x, axes.batch_rank, axes.split, &strides[0]) &&
           joins(x, axes.split, x->shape.rank, &strides[1]);
}

/* Both groups of axes are known to join. */
static tn_status infer_as_matrix(const op_call *call, op_result *view) {
    const tn_tensor *x = call->inputs[0];
    const matrix_axes axes = *(const matrix_axes *)call->attributes;
    const tn_shape sides = TN_SHAPE(dims_product(&x->shape, axes.batch_rank, axes.split),
                                    dims_product(&x->shape, axes.split, x->shape.rank));
    view->shape = x->shape;
    view->shape.rank = axes.batch_rank;
    if (append_dims(call->name, &view->shape, &sides, 0, 2)) return TN_ERROR_SHAPE;
    for (int64_t i = 0; i < axes.batch_rank; i++) view->strides[i] = x->strides[i];
    views_as_matrices(x, axes, view->strides + axes.batch_rank);
    return TN_OK;
}

const op_form as_matrix_form = {.infer = infer_as_matrix, .attribute_bytes = sizeof(matrix_axes)};

tn_tensor *join_into_matrices(tn_tensor *x, int64_t batch_rank, int64_t split) {
    const matrix_axes axes = {batch_rank, split};
    if (x && !views_as_matrices(x, axes, (int64_t[2]){0})) x = tn_copy(x);
    return DISPATCH(OP_as_matrix, &axes, x);
}

typedef struct {
    tn_tensor *x;
    tn_axes paired; /* counted from 0 */
    axis_set set;
} side;

static tn_status resolve_side(const char *name, tn_tensor *x, const tn_axes *axes, side *s) {
    s->x = x;
    const tn_status status = resolve_axes(name, axes, x->shape.rank, &s->set);
    if (status) return status;
    s->paired = axes->count < 0 ? axes_of_set(s->set) : *axes;
    for (int i = 0; i < s->paired.count; i++)
        s->paired.axes[i] = resolve_axis(name, s->paired.axes[i], x->shape.rank);
    return TN_OK;
}

static tn_status check_pairs(const char *name, const side *a, const side *b) {
    if (a->paired.count != b->paired.count)
        return fail(name, TN_ERROR_SHAPE, "%d axes of %s cannot pair with %d of %s",
                    a->paired.count, SHAPE_TEXT(a->x->shape), b->paired.count,
                    SHAPE_TEXT(b->x->shape));
    for (int i = 0; i < a->paired.count; i++) {
        if (a->x->shape.dims[a->paired.axes[i]] == b->x->shape.dims[b->paired.axes[i]]) continue;
        return fail(name, TN_ERROR_SHAPE, "axis %d of %s and axis %d of %s differ in size",
                    a->paired.axes[i], SHAPE_TEXT(a->x->shape), b->paired.axes[i],
                    SHAPE_TEXT(b->x->shape));
    }
    return TN_OK;
}

static void swap_with_previous(int32_t *axis) {
    const int32_t moved = axis[0];
    axis[0] = axis[-1];
    axis[-1] = moved;
}

/* Pairs may be summed in any order, so they take the one in which `leader` lies in memory. */
static void order_pairs(side *leader, side *follower) {
    const int64_t *strides = leader->x->strides;
    int32_t *axes = leader->paired.axes;
    for (int i = 1; i < leader->paired.count; i++) {
        for (int j = i; j > 0 && llabs(strides[axes[j]]) > llabs(strides[axes[j - 1]]); j--) {
            swap_with_previous(&axes[j]);
            swap_with_previous(&follower->paired.axes[j]);
        }
    }
}

/* The free axes by the paired ones; or the other way round, on the right. */
static tn_tensor *as_matrix(const side *s, bool on_the_right) {
    const tn_axes others = axes_of_set(~s->set & (((axis_set)1 << s->x->shape.rank) - 1));
    const tn_axes *second = on_the_right ? &others : &s->paired;
    tn_axes order = on_the_right ? s->paired : others;
    const int64_t split = order.count;
    for (int i = 0; i < second->count; i++) order.axes[order.count++] = second->axes[i];
    return join_into_matrices(tn_permute(s->x, order), 0, split);
}

static tn_tensor *multiply_sides(side *a, side *b, const tn_shape *shape) {
    if (a->x->is_number || b->x->is_number) return tn_multiply(a->x, b->x);
    if (a->x->count >= b->x->count)
        order_pairs(a, b);
    else
        order_pairs(b, a);
    tn_tensor *left = as_matrix(a, false);
    return left ? tn_reshape(tn_matmul(left, as_matrix(b, true)), *shape) : NULL;
}

static bool are_dense(const char *name, const tn_tensor *a, const tn_tensor *b) {
    return !check_dense(name, a) && !check_dense(name, b);
}

static tn_tensor *contract(const char *name, tn_tensor *a, tn_tensor *b, const tn_axes *axes_a,
                           const tn_axes *axes_b) {
    side left;
    side right;
    if (resolve_side(name, a, axes_a, &left) || resolve_side(name, b, axes_b, &right) ||
        check_pairs(name, &left, &right))
        return NULL;
    tn_shape shape;
    tn_shape rest;
    reduce_shape(&shape, &a->shape, left.set, false);
    reduce_shape(&rest, &b->shape, right.set, false);
    if (append_dims(name, &shape, &rest, 0, rest.rank)) return NULL;
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, multiply_sides(&left, &right, &shape));
}

static tn_tensor *contract_ends(const char *name, tn_tensor *a, tn_tensor *b, int64_t count) {
    if (count < 0)
        return REFUSE(name, TN_ERROR_ARGUMENT, "the count is %" PRId64 ", not 0 or more", count);
    if (count > least(a->shape.rank, b->shape.rank))
        return REFUSE(name, TN_ERROR_SHAPE, "%s and %s do not both have %" PRId64 " axes",
                      SHAPE_TEXT(a->shape), SHAPE_TEXT(b->shape), count);
    const axis_set first = ((axis_set)1 << count) - 1;
    const tn_axes axes_a = axes_of_set(first << (a->shape.rank - count));
    const tn_axes axes_b = axes_of_set(first);
    return contract(name, a, b, &axes_a, &axes_b);
}

tn_tensor *tn_tensor_dot(tn_tensor *a, tn_tensor *b, tn_axes axes_a, tn_axes axes_b) {
    const char *name = "tensor_dot";
    return are_dense(name, a, b) ? contract(name, a, b, &axes_a, &axes_b) : NULL;
}

tn_tensor *tn_tensor_dot_n(tn_tensor *a, tn_tensor *b, int count) {
    const char *name = "tensor_dot_n";
    return are_dense(name, a, b) ? contract_ends(name, a, b, count) : NULL;
}

/* Of an i32 or i64 scalar or vector. */
static int64_t integer_at(const tn_tensor *x, int64_t i) {
    const void *element = element_at(x, i ? i * x->strides[0] : 0);
    return x->dtype == TN_I32 ? *(const int32_t *)element : *(const int64_t *)element;
}

static tn_status read_axes(const char *name, const tn_tensor *list, const tn_tensor *x,
                           tn_axes *axes) {
    if (check_dtype(name, "axes", list->dtype, DTYPES_INDEX)) return TN_ERROR_DTYPE;
    if (list->shape.rank > 1 || list->count > x->shape.rank)
        return fail(name, TN_ERROR_SHAPE, "a tensor of shape %s is no list of axes of %s",
                    SHAPE_TEXT(list->shape), SHAPE_TEXT(x->shape));
    for (axes->count = 0; axes->count < list->count; axes->count++) {
        const int64_t axis = integer_at(list, axes->count);
        if (axis < -x->shape.rank || axis >= x->shape.rank)
            return fail(name, TN_ERROR_SHAPE, "axis %" PRId64 " is out of range for rank %" PRId64,
                        axis, x->shape.rank);
        axes->axes[axes->count] = (int32_t)axis;
    }
    return TN_OK;
}

tn_tensor *tn_tensor_dot_dynamic(tn_tensor *a, tn_tensor *b, tn_tensor *axes_a, tn_tensor *axes_b) {
    const char *name = "tensor_dot_dynamic";
    tn_axes left = TN_NO_AXES;
    tn_axes right = TN_NO_AXES;
    if (!are_dense(name, a, b) || !are_dense(name, axes_a, axes_b) ||
        read_axes(name, axes_a, a, &left) || read_axes(name, axes_b, b, &right))
        return NULL;
    return contract(name, a, b, &left, &right);
}

tn_tensor *tn_tensor_dot_dynamic_n(tn_tensor *a, tn_tensor *b, tn_tensor *count) {
    const char *name = "tensor_dot_dynamic_n";
    if (!are_dense(name, a, b) || check_dense(name, count) ||
        check_dtype(name, "the count", count->dtype, DTYPES_INDEX))
        return NULL;
    if (count->shape.rank)
        return REFUSE(name, TN_ERROR_SHAPE, "the count is %s, not a scalar",
                      SHAPE_TEXT(count->shape));
    return contract_ends(name, a, b, integer_at(count, 0));
}
