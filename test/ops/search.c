/* Records for tenon/search.h. */
#include "test/harness/harness.h"

static tn_shape with_size(tn_shape shape, int axis, int64_t size) {
    shape.dims[plain_axis(shape, axis)] = size;
    return shape;
}

/* Some other axes of the indices have size 1, and some of those of `x` too if it may broadcast. */
static tn_shape draw_along(Trial *t, bool x_broadcasts) {
    tn_shape full = draw_shape(t, 1, 3), x = full;
    t->axis = draw_axis(t, full);
    const int64_t length = split_at(full, t->axis).length;
    full = with_size(full, t->axis, length ? draw_integer(t, 1, length + 1) : 0);
    tn_shape picks = full;
    for (int i = 0; i < full.rank; i++)
        if (i != plain_axis(full, t->axis) && t->size != LARGE && one_in(t, 4))
            (x_broadcasts && one_in(t, 2) ? &x : &picks)->dims[i] = 1;
    draw_operand(t, t->dtype, x);
    draw_indices(t, picks, length);
    return full;
}

static void draw_take_along_axis(Trial *t) { t->shape = draw_along(t, true); }
static void draw_put_along_axis(Trial *t) {
    t->shape = draw_along(t, false);
    draw_operand(t, t->dtype, draw_broadcastable(t, t->shape));
}

/* The position in `x` that place `i` of the broadcast indices stands for. */
static int64_t target_of(const Trial *t, int64_t i) {
    const tn_shape shape = t->in[0].shape;
    Index at = unravel(t->shape, i);
    for (int k = 0; k < shape.rank; k++) at.at[k] %= shape.dims[k];
    at.at[plain_axis(shape, t->axis)] =
        (int64_t)creall(t->in[1].at[broadcast_position(t->in[1].shape, t->shape, i)]);
    return ravel(shape, at);
}

static void take_along_axis_reference(Trial *t) {
    Array *y = add_result(t, t->dtype, t->shape);
    for (int64_t i = 0; i < y->count; i++) y->at[i] = t->in[0].at[target_of(t, i)];
}

static void put_along_axis_reference(Trial *t) {
    Array *y = add_result(t, t->dtype, t->in[0].shape);
    for (int64_t i = 0; i < y->count; i++) y->at[i] = t->in[0].at[i];
    for (int64_t i = 0; i < count_of_shape(t->shape); i++)
        y->at[target_of(t, i)] = t->in[2].at[broadcast_position(t->in[2].shape, t->shape, i)];
}

static tn_tensor *call_take_along_axis(Trial *t, tn_tensor **x) {
    return tn_take_along_axis(x[0], x[1], t->axis);
}
static tn_tensor *call_put_along_axis(Trial *t, tn_tensor **x) {
    return tn_put_along_axis(x[0], x[1], x[2], t->axis);
}

static int64_t count_true(const Array *x) {
    int64_t count = 0;
    for (int64_t i = 0; i < x->count; i++) count += x->at[i] != 0;
    return count;
}

/* Large floats get NaNs from the harness, which would change the shapes of these results. */
static tn_dtype counted_dtype(const Trial *t) {
    return t->size == LARGE && among(t->dtype, INEXACTS) ? TN_I32 : t->dtype;
}

static void draw_non_zero(Trial *t) {
    Array *x = draw_operand(t, counted_dtype(t), draw_shape(t, 0, 4));
    for (int64_t i = 0; t->size != TINY && !x->repeat_axes && i < x->count; i++)
        if (one_in(t, 2)) x->at[i] = 0;
}
static tn_tensor *call_non_zero(Trial *t, tn_tensor **x) { return (void)t, tn_non_zero(x[0]); }
static void non_zero_reference(Trial *t) {
    const Array *x = &t->in[0];
    Value *next = add_result(t, TN_I64, TN_SHAPE(count_true(x), x->shape.rank))->at;
    for (int64_t i = 0; i < x->count; i++) {
        const Index at = unravel(x->shape, i);
        for (int k = 0; x->at[i] != 0 && k < x->shape.rank; k++) *next++ = at.at[k];
    }
}

static void draw_boolean_mask(Trial *t) {
    const tn_shape shape = draw_operand(t, t->dtype, draw_shape(t, 0, 3))->shape;
    draw_operand(t, TN_BOOL, dims_between(shape, 0, draw_integer(t, 0, shape.rank)));
}
static tn_tensor *call_boolean_mask(Trial *t, tn_tensor **x) {
    return (void)t, tn_boolean_mask(x[0], x[1]);
}
static void boolean_mask_reference(Trial *t) {
    const Array *x = &t->in[0], *mask = &t->in[1];
    const tn_shape slice = dims_between(x->shape, mask->shape.rank, x->shape.rank);
    Value *next = add_result(t, t->dtype, joined_dims(TN_SHAPE(count_true(mask)), slice))->at;
    for (int64_t i = 0; i < x->count; i++)
        if (mask->at[i / count_of_shape(slice)] != 0) *next++ = x->at[i];
}

static int compare_values(const void *first, const void *second) {
    const Value a = *(const Value *)first, b = *(const Value *)second;
    const int by_real = (creall(a) > creall(b)) - (creall(a) < creall(b));
    return by_real ? by_real : (cimagl(a) > cimagl(b)) - (cimagl(a) < cimagl(b));
}

static void draw_search_sorted(Trial *t) {
    const tn_shape values = draw_shape(t, 0, 3);
    const int64_t length = draw_integer(t, 0, t->size == MODEST ? 40 : 5);
    const bool by_rows = values.rank > 1 && one_in(t, 2);
    Array *sorted =
        draw_operand(t, t->dtype, by_rows ? with_size(values, -1, length) : TN_SHAPE(length));
    for (int64_t i = 0; i < sorted->count; i += length)
        qsort(sorted->at + i, (size_t)length, sizeof(Value), compare_values);
    draw_operand(t, t->dtype, values);
    t->flags = one_in(t, 2) ? TN_AFTER_TIES : 0;
}
static tn_tensor *call_search_sorted(Trial *t, tn_tensor **x) {
    return tn_search_sorted(x[0], x[1], t->flags);
}
static void search_sorted_reference(Trial *t) {
    const Array *sorted = &t->in[0], *values = &t->in[1];
    const int64_t length = split_at(sorted->shape, -1).length;
    Array *y = add_result(t, TN_I64, values->shape);
    for (int64_t i = 0; i < y->count; i++) {
        const int64_t row = sorted->shape.rank > 1 ? i / split_at(y->shape, -1).length : 0;
        for (int64_t j = 0; j < length; j++)
            y->at[i] += compare_values(&sorted->at[row * length + j], &values->at[i]) < !!t->flags;
    }
}

typedef struct {
    Value value;
    int64_t position;
} Entry;

static int compare_entries(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    const int order = compare_values(&a->value, &b->value);
    return order ? order : a->position < b->position ? -1 : 1;
}

/* The flags say whether the firsts, the inverse and the counts are wanted. */
static void unique_reference(Trial *t) {
    const Array *x = &t->in[0];
    Entry *entries = host_alloc((size_t)(x->count + 1) * sizeof *entries);
    for (int64_t i = 0; i < x->count; i++) entries[i] = (Entry){x->at[i], i};
    qsort(entries, (size_t)x->count, sizeof *entries, compare_entries);
    int64_t count = 0;
    for (int64_t i = 0; i < x->count; i++) count += !i || entries[i].value != entries[i - 1].value;
    Array *values = add_result(t, x->dtype, TN_SHAPE(count)), extras[3];
    for (int k = 0; k < 3; k++) {
        const tn_shape shape = k == 1 ? x->shape : values->shape;
        extras[k] = t->flags >> k & 1 ? *add_result(t, TN_I64, shape) : host_array(TN_I64, shape);
    }
    for (int64_t i = 0, place = -1; i < x->count; i++) {
        if (!i || entries[i].value != entries[i - 1].value) {
            values->at[++place] = entries[i].value;
            extras[0].at[place] = entries[i].position;
        }
        extras[1].at[entries[i].position] = place;
        extras[2].at[place] += 1;
    }
}

static void draw_unique_all(Trial *t) {
    draw_operand(t, counted_dtype(t), t->size == LARGE ? TN_SHAPE(200, 199) : draw_shape(t, 0, 3));
    t->flags = (unsigned)draw_integer(t, 0, 7);
}
static void draw_unique(Trial *t) {
    draw_unique_all(t);
    t->flags &= ~1U;
}
static tn_tensor **output(Trial *t, unsigned flag) {
    return t->flags & flag ? &t->more[__builtin_popcount(t->flags & (flag - 1))] : NULL;
}
static tn_tensor *call_unique(Trial *t, tn_tensor **x) {
    return tn_unique(x[0], output(t, 2), output(t, 4));
}
static tn_tensor *call_unique_all(Trial *t, tn_tensor **x) {
    return tn_unique_all(x[0], output(t, 1), output(t, 2), output(t, 4));
}

#define OP(op) .name = #op, .draw = draw_##op, .call = call_##op
#define WITH_REFERENCE(op) OP(op), .reference = op##_reference

static const Record records[] = {
    {WITH_REFERENCE(take_along_axis), .dtypes = ANYTHING, .gradient = DIFFERENTIABLE},
    {WITH_REFERENCE(put_along_axis), .dtypes = ANYTHING, .gradient = DIFFERENTIABLE},
    {WITH_REFERENCE(non_zero), .dtypes = BOOLS | NUMBERS, .gradient = NO_GRADIENT},
    {WITH_REFERENCE(boolean_mask), .dtypes = ANYTHING, .gradient = DIFFERENTIABLE},
    {WITH_REFERENCE(search_sorted), .dtypes = REALS, .gradient = NO_GRADIENT},
    {WITH_REFERENCE(unique), .dtypes = BOOLS | NUMBERS, .gradient = DIFFERENTIABLE},
    {OP(unique_all), .reference = unique_reference, .dtypes = BOOLS | NUMBERS,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

TEST(nans_come_last_and_differ) {
    tn_tensor *sorted = VECTOR(TN_F32, -0.0, 1, INFINITY, NAN, NAN);
    tn_tensor *values = VECTOR(TN_F32, 0, INFINITY, NAN);
    EXPECT_VALUES(tn_search_sorted(sorted, values, 0), 0, 2, 3);
    EXPECT_VALUES(tn_search_sorted(sorted, values, TN_AFTER_TIES), 1, 3, 5);
    EXPECT_VALUES(tn_non_zero(sorted), 1, 2, 3, 4);
    tn_tensor *counts;
    EXPECT_VALUES(tn_unique(VECTOR(TN_F64, NAN, 0, -0.0, NAN), NULL, &counts), 0, NAN, NAN);
    EXPECT_VALUES(counts, 2, 1, 1);
}

TEST(number_scalars_take_the_dtype) {
    tn_tensor *x = VECTOR(TN_I16, 1, 3, 5);
    EXPECT_VALUES(tn_put_along_axis(x, VECTOR(TN_I32, 2, 0), tn_int(9), 0), 9, 3, 9);
    EXPECT_VALUES(tn_search_sorted(x, tn_int(4), 0), 2);
}

TEST(searches_refuse_bad_arguments) {
    tn_tensor *x = ONES(TN_F32, 2, 3), *counts = x;
    /* These would lie within the flattened tensor. */
    REFUSES(tn_take_along_axis(x, TENSOR(TN_I32, TN_SHAPE(2, 1), 3, 0), 1), TN_ERROR_RANGE, "3");
    REFUSES(tn_put_along_axis(x, TENSOR(TN_I64, TN_SHAPE(2, 1), 0, -1), tn_num(0), 1),
            TN_ERROR_RANGE, "-1");
    REFUSES(tn_take_along_axis(x, ONES(TN_I32, 3), 1), TN_ERROR_SHAPE, "rank");
    REFUSES(tn_take_along_axis(x, x, 1), TN_ERROR_DTYPE, "indices");
    REFUSES(tn_put_along_axis(ONES(TN_F32, 1, 3), ONES(TN_I32, 2, 3), x, 1), TN_ERROR_SHAPE,
            "[2, 3]");
    REFUSES(tn_put_along_axis(x, ONES(TN_I32, 2, 2), x, 1), TN_ERROR_SHAPE, "[2, 2]");
    REFUSES(tn_boolean_mask(x, ONES(TN_BOOL, 3)), TN_ERROR_SHAPE, "[3]");
    REFUSES(tn_boolean_mask(x, x), TN_ERROR_DTYPE, "mask");
    REFUSES(tn_search_sorted(x, ONES(TN_F32, 3, 3), 0), TN_ERROR_SHAPE, "[3, 3]");
    REFUSES(tn_search_sorted(x, x, TN_REVERSE), TN_ERROR_ARGUMENT, "flag");
    REFUSES(tn_unique(NULL, NULL, &counts), TN_ERROR_ARGUMENT, "");
    ck_assert_ptr_null(counts);
}
