/* Records for tenon/view.h. */
#include "test/harness/harness.h"

/* The result holds the operand's elements in their order. */
static void expect_reshaped(Trial *t, tn_shape shape) {
    add_result(t, t->dtype, shape)->at = t->in[0].at;
}

static void draw_any(Trial *t) { draw_operand(t, t->dtype, draw_shape(t, 0, 4)); }

static void draw_with_axes(Trial *t) {
    draw_any(t);
    t->axes = draw_axes(t, t->in[0].shape);
}

/* Regroups the dimensions in another order; ints[0] is the one to infer, if it is not negative. */
static void draw_reshape(Trial *t) {
    Array *x = draw_operand(t, t->dtype, draw_shape(t, 0, 4));
    tn_axes order = draw_order(t, x->shape);
    t->shape = one_in(t, 2) ? TN_SHAPE(1) : TN_SCALAR;
    for (int i = 0; i < order.count; i++) {
        if (t->shape.rank == 0 || one_in(t, 2)) t->shape.dims[t->shape.rank++] = 1;
        t->shape.dims[t->shape.rank - 1] *= x->shape.dims[plain_axis(x->shape, order.axes[i])];
    }
    t->ints[0] = x->count ? draw_integer(t, -1, t->shape.rank - 1) : -1;
}

static tn_tensor *call_reshape(Trial *t, tn_tensor **x) {
    tn_shape shape = t->shape;
    if (t->ints[0] >= 0) shape.dims[t->ints[0]] = TN_UNKNOWN;
    return tn_reshape(x[0], shape);
}

static void reshape_reference(Trial *t) { expect_reshaped(t, t->shape); }

static void reshape_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3);
    REFUSES(tn_reshape(x, TN_SHAPE(4, 2)), TN_ERROR_SHAPE, "[4, 2]");
    REFUSES(tn_reshape(x, TN_SHAPE(4, TN_UNKNOWN)), TN_ERROR_SHAPE, "");
    REFUSES(tn_reshape(x, TN_SHAPE(TN_UNKNOWN, TN_UNKNOWN)), TN_ERROR_SHAPE, "");
    REFUSES(tn_reshape(x, TN_SHAPE(-2, -3)), TN_ERROR_SHAPE, "");
    REFUSES(tn_reshape(ONES(t->dtype, 0), TN_SHAPE(0, TN_UNKNOWN)), TN_ERROR_SHAPE, "");
}

static void draw_transpose(Trial *t) {
    t->axes.count = (int32_t)draw_operand(t, t->dtype, draw_shape(t, 2, 4))->shape.rank;
    for (int i = 0; i < t->axes.count - 2; i++) t->axes.axes[i] = i;
    t->axes.axes[t->axes.count - 2] = -1;
    t->axes.axes[t->axes.count - 1] = -2;
}

static tn_tensor *call_transpose(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_transpose(x[0]);
}

static void transpose_refusals(Trial *t) {
    REFUSES(tn_transpose(ONES(t->dtype, 3)), TN_ERROR_SHAPE, "[3]");
}

static void draw_permute(Trial *t) {
    t->axes = draw_order(t, draw_operand(t, t->dtype, draw_shape(t, 0, 5))->shape);
}

static tn_tensor *call_permute(Trial *t, tn_tensor **x) { return tn_permute(x[0], t->axes); }

static void permute_reference(Trial *t) {
    const Array *x = &t->in[0];
    tn_shape shape = x->shape;
    for (int k = 0; k < shape.rank; k++)
        shape.dims[k] = x->shape.dims[plain_axis(shape, t->axes.axes[k])];
    Array *y = add_result(t, t->dtype, shape);
    for (int64_t i = 0; i < y->count; i++) {
        Index to = unravel(shape, i), from = to;
        for (int k = 0; k < shape.rank; k++) from.at[plain_axis(shape, t->axes.axes[k])] = to.at[k];
        y->at[i] = x->at[ravel(x->shape, from)];
    }
}

static void permute_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3);
    REFUSES(tn_permute(x, TN_AXES(0)), TN_ERROR_SHAPE, "");
    REFUSES(tn_permute(x, TN_AXES(1, -1)), TN_ERROR_SHAPE, "");
    REFUSES(tn_permute(x, TN_AXES(0, 2)), TN_ERROR_SHAPE, "2");
}

static void draw_broadcast_to(Trial *t) {
    t->shape = draw_shape(t, 0, 4);
    draw_operand(t, t->dtype, draw_broadcastable(t, t->shape));
}

static tn_tensor *call_broadcast_to(Trial *t, tn_tensor **x) {
    return tn_broadcast_to(x[0], t->shape);
}

static void broadcast_to_reference(Trial *t) {
    Array *y = add_result(t, t->dtype, t->shape);
    for (int64_t i = 0; i < y->count; i++)
        y->at[i] = t->in[0].at[broadcast_position(t->in[0].shape, t->shape, i)];
}

static void broadcast_to_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3);
    REFUSES(tn_broadcast_to(x, TN_SHAPE(2, 4)), TN_ERROR_SHAPE, "[2, 4]");
    REFUSES(tn_broadcast_to(x, TN_SHAPE(1, 3)), TN_ERROR_SHAPE, "[1, 3]");
    REFUSES(tn_broadcast_to(x, TN_SHAPE(3)), TN_ERROR_SHAPE, "[3]");
    REFUSES(tn_broadcast_to(x, TN_SHAPE(INT64_MAX, 2, 3)), TN_ERROR_SHAPE, "");
}

enum { START, STOP, STEP };

static void draw_slice(Trial *t) {
    static const int64_t steps[] = {1, 1, -1, 2, -2, 3, -5, INT64_MAX, INT64_MIN};
    tn_shape shape = draw_operand(t, t->dtype, draw_shape(t, 1, 4))->shape;
    t->axis = draw_axis(t, shape);
    int64_t reach = split_at(shape, t->axis).length + 1;
    int64_t step = t->ints[STEP] = steps[draw_integer(t, 0, COUNT_OF(steps) - 1)];
    t->ints[START] = one_in(t, 2) ? draw_integer(t, -reach, reach)
                     : step > 0   ? INT64_MIN
                                  : INT64_MAX;
    t->ints[STOP] = one_in(t, 2) ? draw_integer(t, -reach, reach)
                    : step > 0   ? INT64_MAX
                                 : INT64_MIN;
}

static tn_tensor *call_slice(Trial *t, tn_tensor **x) {
    return tn_slice(x[0], t->axis, t->ints[START], t->ints[STOP], t->ints[STEP]);
}

static int64_t clamped_bound(int64_t bound, int64_t length, int64_t step) {
    int64_t least = step > 0 ? 0 : -1, most = least + length;
    if (bound < 0) bound += length;
    return bound < least ? least : bound > most ? most : bound;
}

static void slice_reference(Trial *t) {
    const Array *x = &t->in[0];
    int axis = plain_axis(x->shape, t->axis);
    int64_t step = t->ints[STEP], length = x->shape.dims[axis];
    int64_t start = clamped_bound(t->ints[START], length, step);
    int64_t stop = clamped_bound(t->ints[STOP], length, step);
    tn_shape shape = x->shape;
    shape.dims[axis] = 0;
    for (Integer i = start; step > 0 ? i < stop : i > stop; i += step) shape.dims[axis]++;

    Array *y = add_result(t, t->dtype, shape);
    for (int64_t i = 0; i < y->count; i++) {
        Index from = unravel(shape, i);
        from.at[axis] = start + from.at[axis] * step;
        y->at[i] = x->at[ravel(x->shape, from)];
    }
}

static void slice_refusals(Trial *t) {
    REFUSES(tn_slice(ONES(t->dtype, 4), 0, 0, 4, 0), TN_ERROR_ARGUMENT, "step");
    REFUSES(tn_slice(ONES(t->dtype, 4), 1, 0, 4, 1), TN_ERROR_SHAPE, "axis");
}

/* `ints` holds the starts, the stops and the steps of `axis` axes. */
enum { STRIDED_AXES = 2 };

static void draw_strided_slice(Trial *t) {
    const tn_shape shape = draw_operand(t, t->dtype, draw_shape(t, 0, 3))->shape;
    t->axis = (int)(shape.rank < STRIDED_AXES ? shape.rank : draw_integer(t, 1, STRIDED_AXES));
    for (int i = 0; i < t->axis; i++) {
        const int64_t direction = one_in(t, 2) ? 1 : -1, size = shape.dims[i];
        t->ints[i] =
            direction > 0 ? draw_integer(t, 0, size / 2) : -1 - draw_integer(t, 0, size / 2);
        t->ints[STRIDED_AXES + i] = direction * draw_integer(t, size / 2, size + 1);
        t->ints[2 * STRIDED_AXES + i] = direction * draw_integer(t, 1, 2);
    }
}

static tn_tensor *call_strided_slice(Trial *t, tn_tensor **x) {
    return tn_strided_slice(x[0], t->ints, t->ints + STRIDED_AXES, t->ints + 2 * STRIDED_AXES,
                            (size_t)t->axis);
}

static void strided_slice_reference(Trial *t) {
    const Array *x = &t->in[0];
    const int64_t *steps = t->ints + 2 * STRIDED_AXES;
    tn_shape shape = x->shape;
    int64_t starts[STRIDED_AXES];
    for (int k = 0; k < t->axis; k++) {
        const int64_t stop = clamped_bound(t->ints[STRIDED_AXES + k], shape.dims[k], steps[k]);
        starts[k] = clamped_bound(t->ints[k], shape.dims[k], steps[k]);
        shape.dims[k] = 0;
        for (int64_t i = starts[k]; (stop - i) * steps[k] > 0; i += steps[k]) shape.dims[k]++;
    }
    Array *y = add_result(t, t->dtype, shape);
    for (int64_t i = 0; i < y->count; i++) {
        Index from = unravel(shape, i);
        for (int k = 0; k < t->axis; k++) from.at[k] = starts[k] + from.at[k] * steps[k];
        y->at[i] = x->at[ravel(x->shape, from)];
    }
}

static void strided_slice_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 4);
    const int64_t zeros[] = {0, 0};
    REFUSES(tn_strided_slice(x, zeros, zeros, zeros, 1), TN_ERROR_ARGUMENT, "step");
    REFUSES(tn_strided_slice(x, zeros, zeros, NULL, 2), TN_ERROR_SHAPE, "2 axes");
    REFUSES(tn_strided_slice(x, zeros, NULL, NULL, 1), TN_ERROR_ARGUMENT, "stops");
}

static tn_tensor *call_flip(Trial *t, tn_tensor **x) { return tn_flip(x[0], t->axes); }

static void flip_reference(Trial *t) {
    tn_shape shape = t->in[0].shape;
    unsigned flipped = axis_mask(shape, t->axes);
    Array *y = add_result(t, t->dtype, shape);
    for (int64_t i = 0; i < y->count; i++) {
        Index from = unravel(shape, i);
        for (int k = 0; k < shape.rank; k++)
            if (flipped >> k & 1) from.at[k] = shape.dims[k] - 1 - from.at[k];
        y->at[i] = t->in[0].at[ravel(shape, from)];
    }
}

static void flip_refusals(Trial *t) {
    REFUSES(tn_flip(ONES(t->dtype, 2, 3), TN_AXES(-3)), TN_ERROR_SHAPE, "-3");
    REFUSES(tn_flip(ONES(t->dtype, 2, 3), TN_AXES(0, -2)), TN_ERROR_SHAPE, "");
}

static void draw_squeeze(Trial *t) {
    tn_shape shape = draw_shape(t, 0, 5);
    t->axes = draw_axes(t, shape);
    for (int i = 0; i < t->axes.count; i++) shape.dims[plain_axis(shape, t->axes.axes[i])] = 1;
    draw_operand(t, t->dtype, shape);
}

static tn_tensor *call_squeeze(Trial *t, tn_tensor **x) { return tn_squeeze(x[0], t->axes); }

static void squeeze_reference(Trial *t) {
    tn_shape from = t->in[0].shape, shape = TN_SCALAR;
    for (int k = 0; k < from.rank; k++)
        if (from.dims[k] != 1 || !(axis_mask(from, t->axes) >> k & 1))
            shape.dims[shape.rank++] = from.dims[k];
    expect_reshaped(t, shape);
}

static void squeeze_refusals(Trial *t) {
    REFUSES(tn_squeeze(ONES(t->dtype, 1, 3), TN_AXES(1)), TN_ERROR_SHAPE, "3");
    REFUSES(tn_squeeze(ONES(t->dtype, 1, 3), TN_AXES(2)), TN_ERROR_SHAPE, "2");
}

static void draw_expand_dims(Trial *t) {
    draw_any(t);
    t->axis = (int)draw_integer(t, -t->in[0].shape.rank - 1, t->in[0].shape.rank);
}

static tn_tensor *call_expand_dims(Trial *t, tn_tensor **x) {
    return tn_expand_dims(x[0], t->axis);
}

static void expand_dims_reference(Trial *t) {
    tn_shape from = t->in[0].shape;
    int64_t axis = t->axis < 0 ? t->axis + from.rank + 1 : t->axis;
    tn_shape head = joined_dims(dims_between(from, 0, axis), TN_SHAPE(1));
    expect_reshaped(t, joined_dims(head, dims_between(from, axis, from.rank)));
}

static void expand_dims_refusals(Trial *t) {
    tn_tensor *deepest = ONES(t->dtype, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1);
    REFUSES(tn_expand_dims(ONES(t->dtype, 3), 2), TN_ERROR_SHAPE, "axis");
    REFUSES(tn_expand_dims(deepest, 0), TN_ERROR_SHAPE, "12");
}

static Value itself(Value x) { return x; }

#define VIEW(op)                                                                                   \
    .name = #op, .call = call_##op, .refusals = op##_refusals, .dtypes = ANYTHING,                 \
    .is_view = true, .gradient = DIFFERENTIABLE

static const Record records[] = {
    {VIEW(reshape), .draw = draw_reshape, .reference = reshape_reference},
    {VIEW(transpose), .draw = draw_transpose, .reference = permute_reference},
    {VIEW(permute), .draw = draw_permute, .reference = permute_reference},
    {VIEW(broadcast_to), .draw = draw_broadcast_to, .reference = broadcast_to_reference},
    {VIEW(slice), .draw = draw_slice, .reference = slice_reference},
    {VIEW(strided_slice), .draw = draw_strided_slice, .reference = strided_slice_reference},
    {VIEW(flip), .draw = draw_with_axes, .reference = flip_reference},
    {VIEW(squeeze), .draw = draw_squeeze, .reference = squeeze_reference},
    {VIEW(expand_dims), .draw = draw_expand_dims, .reference = expand_dims_reference},
    {UNARY(stop_gradient, .value = itself), .dtypes = ANYTHING, .is_view = true,
     .gradient = ZERO_GRADIENT},
};
RECORDS(records)

TEST(views_share_their_storage) {
    tn_tensor *x = tn_zeros(TN_I32, TN_SHAPE(1, 2));
    size_t live = tn_live_bytes();
    tn_tensor *views[] = {tn_reshape(x, TN_SHAPE(2)),   tn_transpose(x),
                          tn_permute(x, TN_AXES(1, 0)), tn_broadcast_to(x, TN_SHAPE(1, 1, 2)),
                          tn_slice(x, 1, 0, 2, 1),      tn_flip(x, TN_AXES(1)),
                          tn_squeeze(x, TN_ALL_AXES),   tn_expand_dims(x, 0),
                          tn_stop_gradient(x)};
    ck_assert_uint_eq(tn_live_bytes(), live);
    for (int i = 0; i < COUNT_OF(views); i++) {
        EXPECT_OK(tn_assign(x, tn_int(-1)));
        EXPECT_VALUES(views[i], -1, -1);
        EXPECT_OK(tn_assign(views[i], tn_int(i)));
        EXPECT_VALUES(x, i, i);
    }
}

TEST(a_strided_slice_is_a_view_with_steps_of_one) {
    tn_tensor *x = tn_zeros(TN_I32, TN_SHAPE(2, 3));
    EXPECT_OK(
        tn_assign(tn_strided_slice(x, (int64_t[]){1, 0}, (int64_t[]){2, -1}, NULL, 2), tn_int(1)));
    EXPECT_VALUES(x, 0, 0, 0, 1, 1, 0);
}

TEST(a_view_outlives_its_source) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2, 3), *view = tn_flip(tn_slice(x, 0, 1, 3, 1), TN_ALL_AXES);
    tn_release(x);
    VECTOR(TN_F32, 7, 8, 9);
    EXPECT_VALUES(view, 3, 2);
}

TEST(reshape_copies_what_is_not_contiguous) {
    tn_tensor *x = TENSOR(TN_I32, TN_SHAPE(2, 2), 1, 2, 3, 4);
    tn_tensor *flat = tn_reshape(tn_transpose(x), TN_SHAPE(4));
    EXPECT_OK(tn_assign(x, tn_int(0)));
    EXPECT_VALUES(flat, 1, 3, 2, 4);
}
