#include "runtime/base/dims.h"

#include <inttypes.h>

#include "runtime/base/error.h"
#include "runtime/base/text.h"

size_t tn_shape_format(tn_shape shape, char *buffer, size_t capacity) {
    text_sink out = text_to_buffer(buffer, capacity);
    if (shape.rank == TN_UNKNOWN) {
        text_put(&out, "<unknown>");
    } else if (shape.rank < 0 || shape.rank > TN_MAX_RANK) {
        text_put(&out, "<rank ");
        text_put_signed(&out, shape.rank);
        text_put(&out, ">");
    } else {
        text_put(&out, "[");
        for (int axis = 0; axis < shape.rank; axis++) {
            if (axis > 0) text_put(&out, ", ");
            if (shape.dims[axis] == TN_UNKNOWN)
                text_put(&out, "?");
            else
                text_put_signed(&out, shape.dims[axis]);
        }
        text_put(&out, "]");
    }
    return out.length;
}

const char *shape_text(tn_shape shape, char *buffer) {
    tn_shape_format(shape, buffer, TN_SHAPE_TEXT_BYTES);
    return buffer;
}

static int64_t refuse_shape(const char *function, const tn_shape *shape, const char *reason) {
    fail(function, TN_ERROR_SHAPE, "%s: %s", SHAPE_TEXT(*shape), reason);
    return -1;
}

static tn_status refuse_rank(const char *function, int64_t rank) {
    return fail(function, TN_ERROR_SHAPE, "a tensor's rank is from 0 to %d, not %" PRId64,
                TN_MAX_RANK, rank);
}

int64_t count_elements(const char *function, const tn_shape *shape, size_t element_size) {
    if (shape->rank < 0 || shape->rank > TN_MAX_RANK) {
        /* What tn_shape_of gives for NULL keeps the pending error, as NULL itself does. */
        if (shape->rank != TN_UNKNOWN || !tn_error_code()) refuse_rank(function, shape->rank);
        return -1;
    }
    int64_t count = 1;
    int64_t bytes = (int64_t)element_size;
    for (int64_t i = 0; i < shape->rank; i++) {
        if (shape->dims[i] < 0)
            return refuse_shape(function, shape,
                                "a tensor's dimensions are known and not negative");
        if (__builtin_mul_overflow(bytes, most(shape->dims[i], 1), &bytes) || bytes > INT64_MAX / 2)
            return refuse_shape(function, shape, "the size passes the limit of 2^62 bytes");
        count *= shape->dims[i];
    }
    return count;
}

tn_status append_dims(const char *function, tn_shape *shape, const tn_shape *from, int64_t first,
                      int64_t last) {
    if (shape->rank + last - first > TN_MAX_RANK)
        return refuse_rank(function, shape->rank + last - first);
    for (int64_t i = first; i < last; i++) shape->dims[shape->rank++] = from->dims[i];
    return TN_OK;
}

bool broadcast_into(tn_shape *shape, const tn_shape *other) {
    const int64_t rank = most(shape->rank, other->rank);
    for (int64_t back = 1; back <= rank; back++) {
        int64_t own = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        int64_t theirs = back <= other->rank ? other->dims[other->rank - back] : 1;
        if (own != theirs && own != 1 && theirs != 1) return false;
        shape->dims[rank - back] = own == 1 ? theirs : own;
    }
    shape->rank = rank;
    return true;
}

bool broadcasts_to(const tn_shape *from, const tn_shape *to) {
    if (from->rank > to->rank) return false;
    for (int64_t i = 0; i < from->rank; i++)
        if (from->dims[i] != 1 && from->dims[i] != to->dims[to->rank - from->rank + i])
            return false;
    return true;
}

int resolve_axis(const char *function, int axis, int64_t rank) {
    if (axis >= -rank && axis < rank) return axis < 0 ? axis + (int)rank : axis;
    fail(function, TN_ERROR_SHAPE, "axis %d is out of range for rank %" PRId64, axis, rank);
    return -1;
}

tn_status resolve_axes(const char *function, const tn_axes *axes, int64_t rank, axis_set *set) {
    *set = axes->count == -1 ? ((axis_set)1 << rank) - 1 : 0;
    if (axes->count < -1 || axes->count > TN_MAX_RANK)
        return fail(function, TN_ERROR_ARGUMENT, "a count of axes is from -1 to %d, not %d",
                    TN_MAX_RANK, axes->count);
    for (int i = 0; i < axes->count; i++) {
        int axis = resolve_axis(function, axes->axes[i], rank);
        if (axis < 0) return TN_ERROR_SHAPE;
        if (has_axis(*set, axis))
            return fail(function, TN_ERROR_SHAPE, "axis %d is repeated", axis);
        *set |= (axis_set)1 << axis;
    }
    return TN_OK;
}

tn_axes axes_of_set(axis_set set) {
    tn_axes axes = TN_NO_AXES;
    for (; set; set &= set - 1) axes.axes[axes.count++] = __builtin_ctz(set);
    return axes;
}

void reduce_shape(tn_shape *reduced, const tn_shape *shape, axis_set axes, bool keep_dims) {
    int64_t rank = 0;
    for (int64_t i = 0; i < shape->rank; i++)
        if (keep_dims || !has_axis(axes, i))
            reduced->dims[rank++] = has_axis(axes, i) ? 1 : shape->dims[i];
    reduced->rank = rank;
}
