/* Records for the tensor_dot functions. The trial's two lists of axes are always filled in. */
#include "test/harness/harness.h"

/* Operands with `pairs` axes in common: the last of a and the first of b, or else anywhere. */
static void draw_operands(Trial *t, bool at_the_ends) {
    tn_shape sizes = t->size == LARGE ? TN_SHAPE(9, 11, 5, 13, 7, 12)
                                      : draw_shape(t, 0, t->size == TINY ? 4 : 6);
    int64_t first = t->size == LARGE ? 2 : draw_integer(t, 0, sizes.rank);
    int64_t pairs = t->size == LARGE ? 2 : draw_integer(t, 0, sizes.rank - first);
    /* Modest sums are as short as in the matmul record: a long one of equal terms drifts. */
    for (int64_t i = first, room = 20; t->size != LARGE && i < first + pairs; i++) {
        if (sizes.dims[i] > room) sizes.dims[i] = room;
        if (sizes.dims[i]) room /= sizes.dims[i];
    }
    tn_shape plain[] = {dims_between(sizes, 0, first + pairs),
                        dims_between(sizes, first, sizes.rank)};
    tn_axes *paired[] = {&t->axes, &t->other_axes};
    for (int side = 0; side < 2; side++) {
        tn_shape shape = plain[side];
        tn_axes order = draw_order(t, shape);
        for (int i = 0; i < shape.rank; i++) {
            if (at_the_ends) order.axes[i] = i;
            shape.dims[plain_axis(shape, order.axes[i])] = plain[side].dims[i];
        }
        paired[side]->count = (int32_t)pairs;
        for (int i = 0; i < pairs; i++) paired[side]->axes[i] = order.axes[side ? i : first + i];
        draw_operand(t, t->dtype, shape);
    }
}

static void draw_list_of(Trial *t, tn_axes axes) {
    Array *list =
        draw_indices(t, axes.count == 1 && one_in(t, 2) ? TN_SCALAR : TN_SHAPE(axes.count), 1);
    for (int i = 0; i < axes.count; i++) list->at[i] = axes.axes[i];
}

static void draw_tensor_dot(Trial *t) { draw_operands(t, false); }
static void draw_tensor_dot_n(Trial *t) { draw_operands(t, true); }

static void draw_tensor_dot_dynamic(Trial *t) {
    draw_operands(t, false);
    draw_list_of(t, t->axes);
    draw_list_of(t, t->other_axes);
}

static void draw_tensor_dot_dynamic_n(Trial *t) {
    draw_operands(t, true);
    draw_indices(t, TN_SCALAR, 1)->at[0] = t->axes.count;
}

/* An operand's values as a matrix of its free axes by its paired ones. */
typedef struct {
    tn_shape free;
    int64_t inner;
    Value *at;
} Lines;

static Lines lines_of(const Array *x, tn_axes paired) {
    Lines lines = {TN_SCALAR, 1, host_alloc((size_t)x->count * sizeof(Value))};
    int order[TN_MAX_RANK], count = 0;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (axis_mask(x->shape, paired) >> axis & 1) {
            lines.inner *= x->shape.dims[axis];
            continue;
        }
        order[count++] = axis;
        lines.free.dims[lines.free.rank++] = x->shape.dims[axis];
    }
    for (int i = 0; i < paired.count; i++) order[count++] = plain_axis(x->shape, paired.axes[i]);
    for (int64_t i = 0; i < x->count; i++) {
        Index index = unravel(x->shape, i);
        int64_t target = 0;
        for (int k = 0; k < count; k++)
            target = target * x->shape.dims[order[k]] + index.at[order[k]];
        lines.at[target] = x->at[i];
    }
    return lines;
}

static void contraction_reference(Trial *t) {
    Lines a = lines_of(&t->in[0], t->axes), b = lines_of(&t->in[1], t->other_axes);
    int64_t columns = count_of_shape(b.free);
    Array *y = add_summed_result(t, t->dtype, joined_dims(a.free, b.free));
    for (int64_t i = 0; i < y->count; i++) {
        for (int64_t k = 0; k < a.inner; k++) {
            Value term = multiply_in(t->dtype, a.at[i / columns * a.inner + k],
                                     b.at[i % columns * a.inner + k]);
            y->at[i] = add_in(t->dtype, y->at[i], term);
            y->magnitude[i] += fabsl(creall(term)) + fabsl(cimagl(term));
        }
    }
}

static tn_tensor *call_tensor_dot(Trial *t, tn_tensor **x) {
    return tn_tensor_dot(x[0], x[1], t->axes, t->other_axes);
}
static tn_tensor *call_tensor_dot_n(Trial *t, tn_tensor **x) {
    return tn_tensor_dot_n(x[0], x[1], t->axes.count);
}
static tn_tensor *call_tensor_dot_dynamic(Trial *t, tn_tensor **x) {
    return (void)t, tn_tensor_dot_dynamic(x[0], x[1], x[2], x[3]);
}
static tn_tensor *call_tensor_dot_dynamic_n(Trial *t, tn_tensor **x) {
    return (void)t, tn_tensor_dot_dynamic_n(x[0], x[1], x[2]);
}

#define CONTRACTION(op)                                                                            \
    {                                                                                              \
        .name = #op, .dtypes = NUMBERS, .draw = draw_##op, .call = call_##op,                      \
        .reference = contraction_reference, .ulps = 16, .gradient = DIFFERENTIABLE                 \
    }

static const Record records[] = {CONTRACTION(tensor_dot), CONTRACTION(tensor_dot_n),
                                 CONTRACTION(tensor_dot_dynamic),
                                 CONTRACTION(tensor_dot_dynamic_n)};
RECORDS(records)

TEST(bad_axes_are_refused) {
    tn_tensor *a = ONES(TN_F32, 2, 3), *b = ONES(TN_F32, 3, 4),
              *deep = ONES(TN_F32, 1, 1, 1, 1, 1, 1, 1);
    REFUSES(tn_tensor_dot(a, b, TN_AXES(0), TN_AXES(0)), TN_ERROR_SHAPE, "differ in size");
    REFUSES(tn_tensor_dot(a, b, TN_AXES(1), TN_NO_AXES), TN_ERROR_SHAPE, "cannot pair");
    REFUSES(tn_tensor_dot(a, b, TN_AXES(1, -1), TN_AXES(0, 1)), TN_ERROR_SHAPE, "repeated");
    REFUSES(tn_tensor_dot_n(a, ONES(TN_F64, 3), 1), TN_ERROR_DTYPE, "f64");
    REFUSES(tn_tensor_dot_n(a, b, -1), TN_ERROR_ARGUMENT, "-1");
    REFUSES(tn_tensor_dot_n(a, b, 3), TN_ERROR_SHAPE, "3 axes");
    REFUSES(tn_tensor_dot_n(deep, deep, 0), TN_ERROR_SHAPE, "14");
    REFUSES(tn_tensor_dot_dynamic(a, b, tn_int((1LL << 32) + 1), tn_int(0)), TN_ERROR_SHAPE,
            "4294967297");
    REFUSES(tn_tensor_dot_dynamic(a, b, ONES(TN_I32, 13), tn_int(0)), TN_ERROR_SHAPE, "[13]");
    REFUSES(tn_tensor_dot_dynamic_n(a, b, tn_num(1)), TN_ERROR_DTYPE, "f64");
    REFUSES(tn_tensor_dot_dynamic_n(a, b, ONES(TN_I32, 2)), TN_ERROR_SHAPE, "[2]");
}

TEST(a_number_scalar_takes_the_other_dtype) {
    EXPECT_SAME(tn_tensor_dot_n(tn_num(2), VECTOR(TN_I8, 1, 2), 0), VECTOR(TN_I8, 2, 4));
}

TEST(operands_that_can_be_viewed_are_not_copied) {
    tn_tensor *a = ONES(TN_F32, 64, 128, 128), *b = ONES(TN_F32, 128, 64);
    tn_tensor *stepped = tn_slice(a, 2, 0, 128, 2);
    EXPECT_OK(tn_set_memory_limit(tn_live_bytes() + (1 << 20)));
    tn_tensor *whole = tn_tensor_dot(a, b, TN_AXES(1, 0), TN_AXES(0, 1));
    tn_tensor *part = tn_tensor_dot(b, stepped, TN_AXES(0, 1), TN_AXES(1, 0));
    EXPECT_OK(tn_set_memory_limit(0));
    EXPECT_SAME(whole, tn_full(TN_F32, TN_SHAPE(128), 8192));
    EXPECT_SAME(part, tn_full(TN_F32, TN_SHAPE(64), 8192));
}
