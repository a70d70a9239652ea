/* Records for tenon/index.h. */
#include "test/harness/harness.h"

static tn_shape gathered_shape(const Trial *t) {
    tn_shape from = t->in[0].shape;
    int axis = plain_axis(from, t->axis);
    tn_shape head = joined_dims(dims_between(from, 0, axis), t->in[1].shape);
    return joined_dims(head, dims_between(from, axis + 1, from.rank));
}

/* Where in the first operand the gathered element at `position` lies. */
static int64_t source_position(const Trial *t, AxisSplit split, int64_t position) {
    const Array *indices = &t->in[1];
    int64_t row = position / split.inner,
            index = (int64_t)creall(indices->at[row % indices->count]);
    return (row / indices->count * split.length + index) * split.inner + position % split.inner;
}

static void draw_picks(Trial *t, int64_t length) {
    int64_t count = t->size == LARGE ? length : length ? draw_integer(t, 0, length + 2) : 0;
    tn_shape picks = one_in(t, 3) ? TN_SHAPE(2, count / 2) : TN_SHAPE(count);
    draw_indices(t, t->size != LARGE && length && one_in(t, 5) ? TN_SCALAR : picks, length);
}

static void draw_gather(Trial *t) {
    tn_shape shape = draw_operand(t, t->dtype, draw_shape(t, 1, 3))->shape;
    t->axis = draw_axis(t, shape);
    draw_picks(t, split_at(shape, t->axis).length);
}

static void draw_embedding(Trial *t) {
    t->axis = 0;
    draw_picks(t, draw_operand(t, t->dtype, draw_shape(t, 1, 3))->shape.dims[0]);
}

static tn_tensor *call_embedding(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_embedding(x[0], x[1]);
}

static void embedding_refusals(Trial *t) {
    REFUSES(tn_embedding(ONES(t->dtype, 3, 2), VECTOR(TN_I32, 0, 3)), TN_ERROR_RANGE, "3");
    REFUSES(tn_embedding(ONES(t->dtype, 3, 2), VECTOR(TN_I64, -1)), TN_ERROR_RANGE, "-1");
    REFUSES(tn_embedding(SCALAR(t->dtype, 1), VECTOR(TN_I32, 0)), TN_ERROR_SHAPE, "axis 0");
}

static tn_tensor *call_gather(Trial *t, tn_tensor **x) { return tn_gather(x[0], x[1], t->axis); }

static void gather_reference(Trial *t) {
    AxisSplit split = split_at(t->in[0].shape, t->axis);
    Array *y = add_result(t, t->dtype, gathered_shape(t));
    for (int64_t i = 0; i < y->count; i++) y->at[i] = t->in[0].at[source_position(t, split, i)];
}

static void index_refusals(Trial *t) {
    tn_tensor *x[] = {ONES(t->dtype, 3, 2), VECTOR(TN_I32, 0, 3), ONES(t->dtype, 2, 2)};
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "3");
    x[1] = VECTOR(TN_I64, -1, 0);
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "-1");
    x[1] = VECTOR(TN_I64, 0, 0x1p32);
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "4294967296");
    x[1] = VECTOR(TN_U8, 0, 1);
    REFUSES(call_op(t, x), TN_ERROR_DTYPE, "u8");
    x[1] = VECTOR(TN_I32, 0, 1);
    t->axis = 2;
    REFUSES(call_op(t, x), TN_ERROR_SHAPE, "axis 2");
}

static void draw_scatter_add(Trial *t) {
    draw_gather(t);
    draw_operand(t, t->dtype, gathered_shape(t));
}

static tn_tensor *call_scatter_add(Trial *t, tn_tensor **x) {
    return tn_scatter_add(x[0], x[1], x[2], t->axis);
}

static void scatter_add_reference(Trial *t) {
    const Array *x = &t->in[0], *updates = &t->in[2];
    AxisSplit split = split_at(x->shape, t->axis);
    Array *y = add_summed_result(t, t->dtype, x->shape);
    for (int64_t i = 0; i < y->count; i++) y->magnitude[i] = cabsl(y->at[i] = x->at[i]);
    for (int64_t i = 0; i < updates->count; i++) {
        int64_t target = source_position(t, split, i);
        y->at[target] = add_in(t->dtype, y->at[target], updates->at[i]);
        y->magnitude[target] += cabsl(updates->at[i]);
    }
}

static void scatter_add_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 3, 2), *indices = VECTOR(TN_I32, 0, 1);
    REFUSES(tn_scatter_add(x, indices, ONES(t->dtype, 2, 3), 0), TN_ERROR_SHAPE, "[2, 3]");
    REFUSES(tn_scatter_add(x, indices, ONES(TN_F64, 2, 2), 0), TN_ERROR_DTYPE, "f64");
    index_refusals(t);
}

static void draw_one_hot(Trial *t) {
    t->ints[0] = t->round == 3 ? 0 : draw_integer(t, 1, 5);
    Array *indices = draw_indices(t, draw_shape(t, 0, 3), t->ints[0] + 2);
    for (int64_t i = 0; i < indices->count; i++) indices->at[i] -= 1;
}

static tn_tensor *call_one_hot(Trial *t, tn_tensor **x) {
    return tn_one_hot(x[0], t->ints[0], t->dtype);
}

static void one_hot_reference(Trial *t) {
    const int64_t depth = t->ints[0];
    Array *y = add_result(t, t->dtype, joined_dims(t->in[0].shape, TN_SHAPE(depth)));
    for (int64_t i = 0; i < y->count; i++) y->at[i] = t->in[0].at[i / depth] == i % depth;
}

static void one_hot_refusals(Trial *t) {
    tn_tensor *deep = ONES(TN_I32, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1);
    REFUSES(tn_one_hot(VECTOR(TN_I32, 0), -1, t->dtype), TN_ERROR_ARGUMENT, "-1");
    REFUSES(tn_one_hot(VECTOR(TN_F32, 0), 2, t->dtype), TN_ERROR_DTYPE, "f32");
    REFUSES(tn_one_hot(deep, 2, t->dtype), TN_ERROR_SHAPE, "12");
}

static const Record records[] = {
    {.name = "gather",
     .dtypes = ANYTHING,
     .draw = draw_gather,
     .call = call_gather,
     .reference = gather_reference,
     .gradient = DIFFERENTIABLE,
     .refusals = index_refusals},
    {.name = "embedding",
     .dtypes = ANYTHING,
     .draw = draw_embedding,
     .call = call_embedding,
     .reference = gather_reference,
     .gradient = DIFFERENTIABLE,
     .refusals = embedding_refusals},
    {.name = "scatter_add",
     .dtypes = NUMBERS,
     .draw = draw_scatter_add,
     .call = call_scatter_add,
     .reference = scatter_add_reference,
     .ulps = 16,
     .any_zero_sign = true,
     .gradient = DIFFERENTIABLE,
     .refusals = scatter_add_refusals},
    {.name = "one_hot",
     .dtypes = BOOLS | NUMBERS,
     .draw = draw_one_hot,
     .call = call_one_hot,
     .reference = one_hot_reference,
     .gradient = NO_GRADIENT,
     .refusals = one_hot_refusals},
};
RECORDS(records)

TEST(gather_reads_a_strided_table_in_place) {
    tn_tensor *table = tn_broadcast_to(VECTOR(TN_F32, 1, 2), TN_SHAPE(1LL << 50, 2));
    EXPECT_VALUES(tn_gather(table, VECTOR(TN_I64, 0x1p49, 3), 0), 1, 2, 1, 2);
    EXPECT_VALUES(tn_gather(tn_transpose(table), VECTOR(TN_I32, 3), 1), 1, 2);
}

TEST(a_late_bad_index_is_reported) {
    Array indices = host_array(TN_I32, TN_SHAPE(50001));
    indices.at[50000] = 3;
    REFUSES(tn_gather(ONES(TN_F32, 3, 5), tensor_of(&indices), 0), TN_ERROR_RANGE,
            "position 50000");
    REFUSES(tn_gather(ONES(TN_F32, 3, 0), tensor_of(&indices), 0), TN_ERROR_RANGE,
            "position 50000");
}

/* Several whole groups of slices, and a rest. */
LOOP_TEST(many_short_rows_are_indexed_alike, 2) {
    const int64_t rows = 701, inner = 1 + 2 * _i;
    tn_tensor *x = tn_reshape(tn_range(tn_int(0), tn_int(rows * 4 * inner), tn_int(1)),
                              TN_SHAPE(rows, 4, inner));
    tn_tensor *indices = VECTOR(TN_I32, 3, 0, 3);
    tn_tensor *last = tn_slice(x, 1, 3, 4, 1), *first = tn_slice(x, 1, 0, 1, 1);
    tn_tensor *picked = tn_gather(x, indices, 1);
    EXPECT_SAME(picked, tn_concat((tn_tensor *[]){last, first, last}, 3, 1));
    EXPECT_SAME(tn_scatter_add(x, indices, picked, 1),
                tn_multiply(x, TENSOR(TN_I64, TN_SHAPE(4, 1), 2, 1, 1, 3)));
    REFUSES(tn_gather(x, VECTOR(TN_I32, 0, 4), 1), TN_ERROR_RANGE, "index 4");
}
