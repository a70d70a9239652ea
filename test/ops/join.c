/* Records for tenon/join.h. */
#include "test/harness/harness.h"

static void draw_concat(Trial *t) {
    tn_shape shape = draw_operand(t, t->dtype, draw_shape(t, 1, 4))->shape;
    t->axis = draw_axis(t, shape);
    const int axis = plain_axis(shape, t->axis);
    const int64_t longest = shape.dims[axis] + 1;
    for (int64_t more = draw_integer(t, 0, t->size == MODEST ? 5 : 2); more > 0; more--) {
        shape.dims[axis] = draw_integer(t, 0, longest);
        draw_operand(t, t->dtype, shape);
    }
}

static tn_tensor *call_concat(Trial *t, tn_tensor **x) {
    return tn_concat(x, (size_t)t->count, t->axis);
}

static void concat_reference(Trial *t) {
    tn_shape shape = t->in[0].shape;
    const int axis = plain_axis(shape, t->axis);
    for (int k = 1; k < t->count; k++) shape.dims[axis] += t->in[k].shape.dims[axis];
    Array *y = add_result(t, t->dtype, shape);
    for (int64_t i = 0; i < y->count; i++) {
        Index index = unravel(shape, i);
        const Array *x = t->in;
        for (; index.at[axis] >= x->shape.dims[axis]; x++) index.at[axis] -= x->shape.dims[axis];
        y->at[i] = x->at[ravel(x->shape, index)];
    }
}

static void concat_refusals(Trial *t) {
    tn_tensor *x[] = {ONES(t->dtype, 2, 3), ONES(t->dtype, 2, 4), ONES(t->dtype, 2)};
    REFUSES(tn_concat(x, 2, 0), TN_ERROR_SHAPE, "[2, 3] and [2, 4]");
    REFUSES(tn_concat(x, 3, 1), TN_ERROR_SHAPE, "input 2");
    REFUSES(tn_concat(x, 2, 2), TN_ERROR_SHAPE, "axis 2");
    REFUSES(tn_concat(x, 0, 0), TN_ERROR_ARGUMENT, "empty");
    REFUSES(tn_concat(NULL, 2, 0), TN_ERROR_ARGUMENT, "NULL");
    x[1] = ONES(TN_I8, 2, 3);
    REFUSES(tn_concat(x, 2, 0), TN_ERROR_DTYPE, "i8");
    x[0] = x[1] = x[2] = tn_broadcast_to(ONES(TN_I8, 1), TN_SHAPE(INT64_MAX / 2));
    REFUSES(tn_concat(x, 2, 0), TN_ERROR_SHAPE, "limit");
    REFUSES(tn_concat(x, 3, 0), TN_ERROR_SHAPE, "limit");
}

static void draw_stack(Trial *t) {
    const tn_shape shape = draw_shape(t, 0, 3);
    t->axis = (int)draw_integer(t, -shape.rank - 1, shape.rank);
    for (int64_t count = draw_integer(t, 1, t->size == MODEST ? 6 : 3); count > 0; count--)
        draw_operand(t, t->dtype, shape);
}

static tn_tensor *call_stack(Trial *t, tn_tensor **x) {
    return tn_stack(x, (size_t)t->count, t->axis);
}

static void stack_reference(Trial *t) {
    const tn_shape each = t->in[0].shape;
    const int64_t axis = t->axis < 0 ? t->axis + each.rank + 1 : t->axis;
    const tn_shape tail = dims_between(each, axis, each.rank);
    const tn_shape head = joined_dims(dims_between(each, 0, axis), TN_SHAPE(t->count));
    Array *y = add_result(t, t->dtype, joined_dims(head, tail));
    const int64_t inner = count_of_shape(tail);
    for (int64_t i = 0; i < y->count; i++)
        y->at[i] = t->in[i / inner % t->count].at[i / inner / t->count * inner + i % inner];
}

static void stack_refusals(Trial *t) {
    tn_tensor *x[] = {ONES(t->dtype, 2, 3), ONES(t->dtype, 2, 4)};
    REFUSES(tn_stack(x, 2, 0), TN_ERROR_SHAPE, "[2, 3] and [2, 4]");
    REFUSES(tn_stack(x, 1, 3), TN_ERROR_SHAPE, "axis 3");
    REFUSES(tn_stack(x, 0, 0), TN_ERROR_ARGUMENT, "empty");
    x[0] = ONES(t->dtype, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1);
    REFUSES(tn_stack(x, 1, 0), TN_ERROR_SHAPE, "13");
    REFUSES(tn_stack(x, 1, -1), TN_ERROR_SHAPE, "13");
}

enum { PARTS = 3 };

/* `ints` holds the sizes, and `flags` the one to be inferred, if it is below PARTS. */
static void draw_split(Trial *t) {
    const tn_shape shape = draw_operand(t, t->dtype, draw_shape(t, 1, 3))->shape;
    t->axis = draw_axis(t, shape);
    int64_t left = split_at(shape, t->axis).length;
    for (int k = 0; k < PARTS; k++)
        left -= t->ints[k] = k == PARTS - 1 ? left : draw_integer(t, 0, left);
    t->flags = (unsigned)draw_integer(t, 0, PARTS);
}

static tn_tensor *call_split(Trial *t, tn_tensor **x) {
    int64_t sizes[PARTS];
    tn_tensor *parts[PARTS];
    for (unsigned k = 0; k < PARTS; k++) sizes[k] = k == t->flags ? TN_UNKNOWN : t->ints[k];
    tn_split(x[0], t->axis, sizes, PARTS, parts);
    for (int k = 1; k < PARTS; k++) t->more[k - 1] = parts[k];
    return parts[0];
}

static void split_reference(Trial *t) {
    const Array *x = &t->in[0];
    tn_shape shape = x->shape;
    const int axis = plain_axis(shape, t->axis);
    for (int64_t k = 0, start = 0; k < PARTS; start += t->ints[k++]) {
        shape.dims[axis] = t->ints[k];
        Array *y = add_result(t, t->dtype, shape);
        for (int64_t i = 0; i < y->count; i++) {
            Index index = unravel(shape, i);
            index.at[axis] += start;
            y->at[i] = x->at[ravel(x->shape, index)];
        }
    }
}

static void split_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 5), *parts[] = {x, x};
    REFUSES(tn_split(x, 0, NULL, 2, parts), TN_ERROR_SHAPE, "2 equal parts");
    ck_assert(!parts[0] && !parts[1]);
    REFUSES(tn_split(x, 0, (int64_t[]){2, 2}, 2, parts), TN_ERROR_SHAPE, "less");
    REFUSES(tn_split(x, 0, (int64_t[]){-1, 6}, 2, parts), TN_ERROR_SHAPE, "more");
    REFUSES(tn_split(x, 0, (int64_t[]){INT64_MAX, INT64_MAX}, 2, parts), TN_ERROR_SHAPE, "more");
    REFUSES(tn_split(x, 0, (int64_t[]){-1, -1}, 2, parts), TN_ERROR_SHAPE, "only one");
    REFUSES(tn_split(x, 0, (int64_t[]){-2, 7}, 2, parts), TN_ERROR_SHAPE, "-2");
    REFUSES(tn_split(x, 1, NULL, 1, parts), TN_ERROR_SHAPE, "axis 1");
    REFUSES(tn_split(x, 0, NULL, 0, parts), TN_ERROR_ARGUMENT, "empty");
    REFUSES(tn_split(x, 0, NULL, 1, NULL), TN_ERROR_ARGUMENT, "NULL");
}

static void draw_tile(Trial *t) {
    t->shape = draw_operand(t, t->dtype, draw_shape(t, 0, t->size == MODEST ? 7 : 2))->shape;
    for (int i = 0; i < t->shape.rank; i++)
        t->shape.dims[i] = one_in(t, 16) ? 0 : draw_integer(t, 1, t->size == LARGE ? 2 : 3);
}

static tn_tensor *call_tile(Trial *t, tn_tensor **x) { return tn_tile(x[0], t->shape); }

static void tile_reference(Trial *t) {
    const Array *x = &t->in[0];
    tn_shape shape = x->shape;
    for (int k = 0; k < shape.rank; k++) shape.dims[k] *= t->shape.dims[k];
    Array *y = add_result(t, t->dtype, shape);
    for (int64_t i = 0; i < y->count; i++) {
        Index index = unravel(shape, i);
        for (int k = 0; k < shape.rank; k++) index.at[k] %= x->shape.dims[k];
        y->at[i] = x->at[ravel(x->shape, index)];
    }
}

static void tile_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3);
    REFUSES(tn_tile(x, TN_SHAPE(2)), TN_ERROR_SHAPE, "[2, 3]");
    REFUSES(tn_tile(x, TN_SHAPE(2, -1)), TN_ERROR_ARGUMENT, "-1");
    REFUSES(tn_tile(x, TN_SHAPE(1, INT64_MAX)), TN_ERROR_SHAPE, "limit");
}

/* `shape` holds the counts before, `ints` those after, and `flags` the mode. A quantized constant
 * has a test of its own. */
static void draw_pad(Trial *t) {
    const tn_shape shape = draw_operand(t, t->dtype, draw_shape(t, 0, 3))->shape;
    t->flags = (unsigned)draw_integer(t, among(t->dtype, QUANTIZED), TN_PAD_SYMMETRIC);
    t->shape = shape;
    for (int i = 0; i < shape.rank; i++) {
        int64_t widest = t->flags == TN_PAD_CONSTANT ? 2 : shape.dims[i];
        if (t->flags == TN_PAD_REFLECT && widest) widest--;
        if (t->size == LARGE && widest > 2) widest /= 3;
        t->shape.dims[i] = draw_integer(t, 0, widest);
        t->ints[i] = draw_integer(t, 0, widest);
    }
}

static tn_tensor *call_pad(Trial *t, tn_tensor **x) {
    tn_shape after = t->shape;
    for (int i = 0; i < after.rank; i++) after.dims[i] = t->ints[i];
    return tn_pad(x[0], t->shape, after, (tn_pad_mode)t->flags, 1);
}

static void pad_reference(Trial *t) {
    const Array *x = &t->in[0];
    tn_shape shape = x->shape;
    for (int k = 0; k < shape.rank; k++) shape.dims[k] += t->shape.dims[k] + t->ints[k];
    Array *y = add_result(t, t->dtype, shape);
    const bool repeats_edge = t->flags == TN_PAD_SYMMETRIC;
    for (int64_t i = 0; i < y->count; i++) {
        Index index = unravel(shape, i);
        bool outside = false;
        for (int k = 0; k < shape.rank; k++) {
            const int64_t at = index.at[k] - t->shape.dims[k], last = x->shape.dims[k] - 1;
            outside |= at < 0 || at > last;
            index.at[k] = at < 0      ? -at - repeats_edge
                          : at > last ? 2 * last - at + repeats_edge
                                      : at;
        }
        y->at[i] = outside && t->flags == TN_PAD_CONSTANT ? 1 : x->at[ravel(x->shape, index)];
    }
}

static void pad_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 3);
    const tn_shape one = TN_SHAPE(1);
    REFUSES(tn_pad(x, one, TN_SHAPE(3), TN_PAD_REFLECT, 0), TN_ERROR_SHAPE, "2 elements, not 3");
    REFUSES(tn_pad(x, TN_SHAPE(4), one, TN_PAD_SYMMETRIC, 0), TN_ERROR_SHAPE, "3 elements, not 4");
    REFUSES(tn_pad(x, one, TN_SHAPE(1, 1), TN_PAD_CONSTANT, 0), TN_ERROR_SHAPE, "`after`");
    REFUSES(tn_pad(x, TN_SHAPE(-1), one, TN_PAD_CONSTANT, 0), TN_ERROR_ARGUMENT, "-1");
    REFUSES(tn_pad(x, one, TN_SHAPE(INT64_MAX), TN_PAD_CONSTANT, 0), TN_ERROR_SHAPE, "limit");
    REFUSES(tn_pad(x, one, one, (tn_pad_mode)3, 0), TN_ERROR_ARGUMENT, "tn_pad_mode");
    REFUSES(tn_pad(ONES(TN_U8, 3), one, one, TN_PAD_CONSTANT, 256), TN_ERROR_RANGE, "256");
}

#define REARRANGES(op)                                                                             \
    .name = #op, .dtypes = ANYTHING, .draw = draw_##op, .call = call_##op,                         \
    .reference = op##_reference, .refusals = op##_refusals, .gradient = DIFFERENTIABLE

static const Record records[] = {
    {REARRANGES(concat)},
    {REARRANGES(stack)},
    {REARRANGES(split)},
    {REARRANGES(tile)},
    {REARRANGES(pad), .rounds = 16},
};
RECORDS(records)

TEST(numbers_stack) {
    tn_tensor *x[] = {tn_int(1), SCALAR(TN_I8, 2), tn_num(3)};
    EXPECT_SAME(tn_stack(x, 3, 0), VECTOR(TN_I8, 1, 2, 3));
}

static void expect_turned(tn_tensor *x) {
    const Array given = array_of(x), turned = array_of(tn_copy(tn_transpose(x)));
    const int64_t rows = given.shape.dims[0], columns = given.shape.dims[1];
    int64_t wrong = 0;
    for (int64_t i = 0; i < given.count; i++)
        wrong += given.at[i] != turned.at[i % columns * rows + i / columns];
    ck_assert_int_eq(wrong, 0);
}

static void expect_short_rows_move(tn_dtype dtype, int64_t width) {
    enum { ROWS = 67 };
    tn_rng rng = tn_rng_from_seed(0);
    tn_tensor *x = tn_cast(tn_random_uniform(&rng, TN_F32, TN_SHAPE(ROWS, width), 1, 255), dtype);
    expect_turned(x);
    expect_turned(tn_reshape(x, TN_SHAPE(width, ROWS)));
    tn_tensor *joined = tn_concat((tn_tensor *[]){x, tn_full_like(x, 0), x}, 3, 1);
    EXPECT_SAME(tn_slice(joined, 1, 0, width, 1), x);
    EXPECT_SAME(tn_pad(x, TN_SHAPE(0, width), TN_SHAPE(0, 0), TN_PAD_CONSTANT, 0),
                tn_slice(joined, 1, width, 3 * width, 1));
    tn_tensor *repeated = tn_broadcast_to(tn_slice(x, 1, 0, 1, 1), TN_SHAPE(ROWS, width));
    EXPECT_SAME(tn_copy(repeated), repeated);
}

/* The widths lie on both sides of each piece that a short row is moved in. */
LOOP_TEST(short_rows_move_whole, 4) {
    static const int64_t widths[] = {1, 2, 3, 4, 5, 7, 8, 15, 16, 31, 32, 63, 65};
    for (int isa = 0; use_nth_isa(isa); isa++)
        for (int i = 0; i < COUNT_OF(widths); i++)
            expect_short_rows_move((tn_dtype)(TN_U8 + _i), widths[i]);
}

TEST(splits_into_equal_parts) {
    tn_tensor *parts[2];
    EXPECT_OK(tn_split(VECTOR(TN_I32, 1, 2, 3, 4), -1, NULL, 2, parts));
    EXPECT_VALUES(parts[0], 1, 2);
    EXPECT_VALUES(parts[1], 3, 4);
}

TEST(pads_as_the_header_shows) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2, 3);
    const tn_shape two = TN_SHAPE(2);
    EXPECT_VALUES(tn_pad(x, two, two, TN_PAD_CONSTANT, 9), 9, 9, 1, 2, 3, 9, 9);
    EXPECT_VALUES(tn_pad(x, two, two, TN_PAD_REFLECT, 9), 3, 2, 1, 2, 3, 2, 1);
    EXPECT_VALUES(tn_pad(x, two, two, TN_PAD_SYMMETRIC, 9), 2, 1, 1, 2, 3, 3, 2);
}

LOOP_TEST(a_quantized_border_holds_the_code_of_the_value, TN_QI32 - TN_QI8 + 1) {
    const tn_dtype dtype = (tn_dtype)(TN_QI8 + _i);
    tn_tensor *x = tn_quantize(VECTOR(TN_F64, 2), dtype, -1, 3);
    tn_tensor *zeros = tn_pad(x, TN_SHAPE(1), TN_SHAPE(0), TN_PAD_CONSTANT, 0);
    EXPECT_SAME(tn_pad(zeros, TN_SHAPE(0), TN_SHAPE(1), TN_PAD_CONSTANT, 99),
                tn_quantize(VECTOR(TN_F64, 0, 2, 99), dtype, -1, 3));
}

TEST(quantized_ranges_must_be_equal) {
    tn_tensor *x[] = {tn_quantize(ONES(TN_F32, 2), TN_QU8, 0, 1),
                      tn_quantize(ONES(TN_F32, 2), TN_QU8, 0, 2)};
    REFUSES(tn_concat(x, 2, 0), TN_ERROR_DTYPE, "ranges");
    REFUSES(tn_stack(x, 2, 0), TN_ERROR_DTYPE, "ranges");
}

TEST(tiles_every_axis_of_the_highest_rank) {
    tn_tensor *x =
        TENSOR(TN_U8, TN_SHAPE(2, 1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 2), 1, 2, 3, 4, 5, 6, 7, 8);
    tn_tensor *doubled = x;
    for (int axis = 0; axis < TN_MAX_RANK; axis++)
        doubled = tn_concat((tn_tensor *[]){doubled, doubled}, 2, axis);
    EXPECT_SAME(tn_tile(x, TN_SHAPE(2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2)), doubled);
}

TEST(gradients_cross_many_parts) {
    enum { COUNT = 20000 };
    Array weights = host_array(TN_F32, TN_SHAPE(2, COUNT));
    for (int64_t i = 0; i < weights.count; i++) weights.at[i] = i;
    tn_tensor *x = ONES(TN_F32, 2, COUNT), *seed = tensor_of(&weights), *gradient;
    tn_tensor **parts = host_alloc(COUNT * sizeof *parts);
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_split(x, 1, NULL, COUNT, parts));
    EXPECT_OK(tn_vjp(tape, tn_concat(parts, COUNT, 1), seed, &gradient, 1));
    EXPECT_SAME(gradient, seed);
}
