/* Records for tenon/rearrange.h. Most say where each element of the result comes from. */
#include "test/harness/harness.h"

/* Returns the element, which for most ops is one of the first operand. */
typedef Value source_fn(const Trial *t, Index at);

static void fill_result(Trial *t, tn_shape shape, source_fn *source) {
    Array *y = add_result(t, t->dtype, shape);
    for (int64_t i = 0; i < y->count; i++) y->at[i] = source(t, unravel(shape, i));
}

static Value element(const Array *x, Index at) { return x->at[ravel(x->shape, at)]; }
static int axis_of(const Trial *t) { return plain_axis(t->in[0].shape, t->axis); }
static int64_t length_of(const Trial *t) { return t->in[0].shape.dims[axis_of(t)]; }

static tn_shape with_length(const Trial *t, int64_t length) {
    tn_shape shape = t->in[0].shape;
    shape.dims[axis_of(t)] = length;
    return shape;
}

static void draw_with_axis(Trial *t) {
    t->axis = draw_axis(t, draw_operand(t, t->dtype, draw_shape(t, 1, 3))->shape);
}

enum { STEP, SIZE };

static void draw_unfold(Trial *t) {
    draw_with_axis(t);
    const int64_t most = t->size == LARGE ? 3 : 9;
    t->ints[SIZE] = draw_integer(t, 0, length_of(t) < most ? length_of(t) : most);
    t->ints[STEP] = draw_integer(t, 1, t->size == TINY ? 2 : 4);
}
static tn_tensor *call_unfold(Trial *t, tn_tensor **x) {
    return tn_unfold(x[0], t->axis, t->ints[SIZE], t->ints[STEP]);
}
static Value in_window(const Trial *t, Index at) {
    at.at[axis_of(t)] = at.at[axis_of(t)] * t->ints[STEP] + at.at[t->in[0].shape.rank];
    return element(t->in, at);
}
static void unfold_reference(Trial *t) {
    const tn_shape starts = with_length(t, (length_of(t) - t->ints[SIZE]) / t->ints[STEP] + 1);
    fill_result(t, joined_dims(starts, TN_SHAPE(t->ints[SIZE])), in_window);
}

static void draw_fold(Trial *t) {
    const tn_shape shape = draw_operand(t, t->dtype, draw_shape(t, 2, 4))->shape;
    t->axis = draw_axis(t, dims_between(shape, 0, shape.rank - 1));
    t->ints[STEP] = draw_integer(t, 1, t->size == LARGE ? 2 : 5);
}
static tn_tensor *call_fold(Trial *t, tn_tensor **x) {
    return tn_fold(x[0], t->axis, t->ints[STEP]);
}
static void fold_reference(Trial *t) {
    const Array *x = &t->in[0];
    tn_shape shape = dims_between(x->shape, 0, x->shape.rank - 1);
    const int axis = plain_axis(shape, t->axis);
    if (shape.dims[axis])
        shape.dims[axis] = (shape.dims[axis] - 1) * t->ints[STEP] + x->shape.dims[shape.rank];
    Array *y = add_summed_result(t, t->dtype, shape);
    for (int64_t i = 0; i < x->count; i++) {
        Index at = unravel(x->shape, i);
        at.at[axis] = at.at[axis] * t->ints[STEP] + at.at[shape.rank];
        const int64_t to = ravel(shape, at);
        y->at[to] = add_in(t->dtype, y->at[to], x->at[i]);
        y->magnitude[to] += cabsl(x->at[i]);
    }
}

static void draw_roll(Trial *t) {
    draw_with_axis(t);
    t->ints[0] = one_in(t, 8) ? INT64_MIN : draw_integer(t, -40, 40);
}
static tn_tensor *call_roll(Trial *t, tn_tensor **x) { return tn_roll(x[0], t->axis, t->ints[0]); }
static Value before_roll(const Trial *t, Index at) {
    const int64_t n = length_of(t);
    at.at[axis_of(t)] = (at.at[axis_of(t)] + n - t->ints[0] % n) % n;
    return element(t->in, at);
}
static void roll_reference(Trial *t) { fill_result(t, t->in[0].shape, before_roll); }

static void draw_slice_update(Trial *t) {
    draw_with_axis(t);
    t->ints[0] = draw_integer(t, 0, length_of(t));
    draw_operand(t, t->dtype, with_length(t, draw_integer(t, 0, length_of(t) - t->ints[0])));
}
static tn_tensor *call_slice_update(Trial *t, tn_tensor **x) {
    return tn_slice_update(x[0], t->axis, t->ints[0], x[1]);
}
static Value updated(const Trial *t, Index at) {
    Index within = at;
    const int64_t place = within.at[axis_of(t)] -= t->ints[0];
    const bool is_new = place >= 0 && place < t->in[1].shape.dims[axis_of(t)];
    return is_new ? element(&t->in[1], within) : element(t->in, at);
}
static void slice_update_reference(Trial *t) { fill_result(t, t->in[0].shape, updated); }

static void draw_repeat(Trial *t) {
    draw_with_axis(t);
    draw_indices(t, one_in(t, 3) ? TN_SCALAR : TN_SHAPE(length_of(t)), 3);
}
static tn_tensor *call_repeat(Trial *t, tn_tensor **x) { return tn_repeat(x[0], x[1], t->axis); }
static void repeat_reference(Trial *t) {
    int64_t *sources = host_alloc((size_t)(2 * length_of(t) + 1) * sizeof *sources), count = 0;
    for (int64_t i = 0; i < length_of(t); i++)
        for (int k = 0; k < creall(t->in[1].at[t->in[1].shape.rank ? i : 0]); k++)
            sources[count++] = i;
    Array *y = add_result(t, t->dtype, with_length(t, count));
    for (int64_t i = 0; i < y->count; i++) {
        Index at = unravel(y->shape, i);
        at.at[axis_of(t)] = sources[at.at[axis_of(t)]];
        y->at[i] = element(t->in, at);
    }
}

static void draw_triangle(Trial *t) {
    draw_operand(t, t->dtype, draw_shape(t, 2, 3));
    t->ints[0] = !one_in(t, 6) ? draw_integer(t, -3, 3) : one_in(t, 2) ? INT64_MIN : INT64_MAX;
}
static int64_t diagonal_of(const Trial *t, Index at) {
    return at.at[t->in[0].shape.rank - 1] - at.at[t->in[0].shape.rank - 2];
}
static Value if_lower(const Trial *t, Index at) {
    return diagonal_of(t, at) <= t->ints[0] ? element(t->in, at) : 0;
}
static Value if_upper(const Trial *t, Index at) {
    return diagonal_of(t, at) >= t->ints[0] ? element(t->in, at) : 0;
}
static tn_tensor *call_tril(Trial *t, tn_tensor **x) { return tn_tril(x[0], t->ints[0]); }
static tn_tensor *call_triu(Trial *t, tn_tensor **x) { return tn_triu(x[0], t->ints[0]); }
static void tril_reference(Trial *t) { fill_result(t, t->in[0].shape, if_lower); }
static void triu_reference(Trial *t) { fill_result(t, t->in[0].shape, if_upper); }

#define OP(op)                                                                                     \
    .name = #op, .call = call_##op, .reference = op##_reference, .gradient = DIFFERENTIABLE

static const Record records[] = {
    {OP(unfold), .dtypes = ANYTHING, .draw = draw_unfold, .is_view = true},
    {OP(fold), .dtypes = NUMBERS, .draw = draw_fold, .ulps = 16, .any_zero_sign = true},
    {OP(roll), .dtypes = ANYTHING, .draw = draw_roll},
    {OP(slice_update), .dtypes = ANYTHING, .draw = draw_slice_update},
    {OP(repeat), .dtypes = ANYTHING, .draw = draw_repeat},
    {OP(tril), .dtypes = BOOLS | NUMBERS, .draw = draw_triangle},
    {OP(triu), .dtypes = BOOLS | NUMBERS, .draw = draw_triangle},
};
RECORDS(records)

TEST(rearranging_refuses_bad_arguments) {
    tn_tensor *x = ONES(TN_F32, 2, 3);
    REFUSES(tn_unfold(x, 1, 4, 1), TN_ERROR_SHAPE, "0 to 3");
    REFUSES(tn_unfold(x, 1, -1, 1), TN_ERROR_ARGUMENT, "-1");
    REFUSES(tn_unfold(x, 1, 2, 0), TN_ERROR_ARGUMENT, "step");
    EXPECT_TYPE(tn_unfold(x, 0, 1, INT64_MAX), TN_F32, TN_SHAPE(1, 3, 1));
    REFUSES(tn_fold(x, 1, 1), TN_ERROR_SHAPE, "axis 1");
    REFUSES(tn_fold(x, 0, INT64_MAX), TN_ERROR_SHAPE, "2^60");
    REFUSES(tn_fold(ONES(TN_F32, 2), 0, 1), TN_ERROR_SHAPE, "windows");
    REFUSES(tn_roll(x, 2, 1), TN_ERROR_SHAPE, "axis 2");
    REFUSES(tn_slice_update(x, 1, 2, ONES(TN_F32, 2, 2)), TN_ERROR_RANGE, "do not fit");
    REFUSES(tn_slice_update(x, 1, -1, ONES(TN_F32, 2, 1)), TN_ERROR_RANGE, "-1");
    REFUSES(tn_slice_update(x, 1, 0, ONES(TN_F32, 1, 2)), TN_ERROR_SHAPE, "[1, 2]");
    REFUSES(tn_repeat(x, tn_int(-1), 0), TN_ERROR_RANGE, "-1");
    REFUSES(tn_repeat(x, tn_int(INT64_MAX), 0), TN_ERROR_SHAPE, "2^63");
    REFUSES(tn_repeat(x, ONES(TN_I32, 3), 0), TN_ERROR_SHAPE, "[3]");
    REFUSES(tn_tril(ONES(TN_F32, 2), 0), TN_ERROR_SHAPE, "matrices");
}

COVERS(move_axis)

TEST(an_axis_moves_past_the_others) {
    tn_tensor *x = tn_reshape(tn_range(tn_int(0), tn_int(24), tn_int(1)), TN_SHAPE(2, 3, 4));
    EXPECT_SAME(tn_move_axis(x, 0, -1), tn_permute(x, TN_AXES(1, 2, 0)));
    EXPECT_SAME(tn_move_axis(x, 2, 0), tn_permute(x, TN_AXES(2, 0, 1)));
    EXPECT_SAME(tn_move_axis(x, -1, 1), tn_permute(x, TN_AXES(0, 2, 1)));
    EXPECT_SAME(tn_move_axis(x, 1, 1), x);
    ck_assert_ptr_eq(tn_data(tn_move_axis(x, 0, 1)), tn_data(x));
    REFUSES(tn_move_axis(x, 0, 3), TN_ERROR_SHAPE, "axis 3");
}

static bool attempt_lists(void *context) {
    tn_tensor **in = context, *rows[2], *grid[2], *both[2];
    if (tn_unstack(in[0], -2, 2, rows) || tn_mesh_grid((tn_tensor *[]){in[1], rows[1]}, 2, grid) ||
        tn_broadcast_together((tn_tensor *[]){rows[0], tn_expand_dims(in[1], 1)}, 2, both))
        return false;
    stop_failing_allocations();
    EXPECT_SAME(rows[1], VECTOR(TN_F32, 4, 5, 6));
    EXPECT_VALUES(grid[0], 7, 7, 7, 8, 8, 8);
    EXPECT_VALUES(grid[1], 4, 5, 6, 4, 5, 6);
    EXPECT_VALUES(both[0], 1, 2, 3, 1, 2, 3);
    EXPECT_SAME(both[1], grid[0]);
    return true;
}

TEST(lists_of_results) {
    tn_tensor *in[] = {TENSOR(TN_F32, TN_SHAPE(2, 3), 1, 2, 3, 4, 5, 6), VECTOR(TN_I8, 7, 8)};
    ck_assert_int_gt(fail_each_allocation(attempt_lists, in), 0);
    tn_tensor *out[] = {in[0], in[0]};
    REFUSES(tn_unstack(in[0], 1, 2, out), TN_ERROR_SHAPE, "size 2");
    ck_assert(!out[0] && !out[1]);
    REFUSES(tn_unstack(NULL, 1, 2, out), TN_ERROR_ARGUMENT, "");
    REFUSES(tn_broadcast_together(in, 2, out), TN_ERROR_SHAPE, "[2, 3] and [2]");
    REFUSES(tn_broadcast_together(in, 2, in), TN_ERROR_ARGUMENT, "inputs");
    REFUSES(tn_mesh_grid(in, 2, out), TN_ERROR_SHAPE, "not a vector");
    REFUSES(tn_mesh_grid(in, 2, NULL), TN_ERROR_ARGUMENT, "NULL");
}
