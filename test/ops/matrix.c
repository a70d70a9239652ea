/* Records for tenon/matrix.h, but for the contractions. */
#include "test/harness/harness.h"

static int64_t from_the_end(tn_shape shape, int back) { return shape.dims[shape.rank - back]; }

/* The code of 0, or 0. */
static Value zero_of(const Array *x) {
    if (!among(x->dtype, QUANTIZED)) return 0;
    Real low = lowest_in(x->dtype), high = highest_in(x->dtype);
    double scale = (double)(high - low) / (x->max - x->min);
    return fminl(fmaxl(low - round(x->min * scale), low), high);
}

static tn_shape diagonals_shape(tn_shape shape) {
    int64_t rows = from_the_end(shape, 2), columns = from_the_end(shape, 1);
    return joined_dims(dims_between(shape, 0, shape.rank - 2),
                       TN_SHAPE(rows < columns ? rows : columns));
}

/* Where element `i` of the diagonals lies in matrices of `shape`. */
static int64_t on_diagonal(tn_shape shape, int64_t i) {
    int64_t length = from_the_end(diagonals_shape(shape), 1), columns = from_the_end(shape, 1);
    return (i / length * from_the_end(shape, 2) + i % length) * columns + i % length;
}

/* A shape whose square is still of the trial's size. */
static tn_shape draw_small_shape(Trial *t, int least_rank) {
    if (t->size == LARGE) return TN_SHAPE(3, 131);
    tn_shape shape = draw_shape(t, least_rank, t->size == TINY ? 2 : 6);
    for (int i = 0; i < shape.rank; i++) shape.dims[i] %= shape.rank > 2 ? 3 : 10;
    return shape;
}

static void draw_diag(Trial *t) { draw_operand(t, t->dtype, draw_small_shape(t, 0)); }
static void draw_vectors(Trial *t) { draw_operand(t, t->dtype, draw_small_shape(t, 1)); }
static void draw_matrices(Trial *t) { draw_operand(t, t->dtype, draw_shape(t, 2, 4)); }

static void draw_diag_part(Trial *t) {
    tn_shape half = draw_small_shape(t, 0);
    draw_operand(t, t->dtype, joined_dims(half, half));
}

static void draw_set_diag(Trial *t) {
    draw_matrices(t);
    draw_operand(t, t->dtype, diagonals_shape(t->in[0].shape));
}

static void draw_band(Trial *t) {
    static const int64_t counts[] = {INT64_MIN, -1, 0, 0, 1, 2, 5, INT64_MAX};
    draw_matrices(t);
    for (int i = 0; i < 2; i++) t->ints[i] = counts[draw_integer(t, 0, COUNT_OF(counts) - 1)];
}

static void draw_cross(Trial *t) {
    tn_shape shape = joined_dims(draw_shape(t, 0, 3), TN_SHAPE(3));
    draw_operand(t, t->dtype, shape);
    draw_operand(t, t->dtype, shape);
}

static void diag_reference(Trial *t) {
    const Array *x = &t->in[0];
    Array *y = add_result(t, t->dtype, joined_dims(x->shape, x->shape));
    for (int64_t i = 0; i < x->count; i++) y->at[i * x->count + i] = x->at[i];
}

static void diag_part_reference(Trial *t) {
    const Array *x = &t->in[0];
    Array *y = add_result(t, t->dtype, dims_between(x->shape, 0, x->shape.rank / 2));
    for (int64_t i = 0; i < y->count; i++) y->at[i] = x->at[i * y->count + i];
}

static void matrix_diag_reference(Trial *t) {
    const Array *x = &t->in[0];
    Array *y = add_result(t, t->dtype, joined_dims(x->shape, TN_SHAPE(from_the_end(x->shape, 1))));
    for (int64_t i = 0; i < y->count; i++) y->at[i] = zero_of(x);
    for (int64_t i = 0; i < x->count; i++) y->at[on_diagonal(y->shape, i)] = x->at[i];
}

static void matrix_diag_part_reference(Trial *t) {
    const Array *x = &t->in[0];
    Array *y = add_result(t, t->dtype, diagonals_shape(x->shape));
    for (int64_t i = 0; i < y->count; i++) y->at[i] = x->at[on_diagonal(x->shape, i)];
}

static void matrix_set_diag_reference(Trial *t) {
    Array *y = add_result(t, t->dtype, t->in[0].shape);
    for (int64_t i = 0; i < y->count; i++) y->at[i] = t->in[0].at[i];
    for (int64_t i = 0; i < t->in[1].count; i++) y->at[on_diagonal(y->shape, i)] = t->in[1].at[i];
}

static void matrix_band_part_reference(Trial *t) {
    const Array *x = &t->in[0];
    int64_t rows = from_the_end(x->shape, 2), columns = from_the_end(x->shape, 1);
    Array *y = add_result(t, t->dtype, x->shape);
    for (int64_t i = 0; i < y->count; i++) {
        int64_t below = i / columns % rows - i % columns;
        bool kept =
            (t->ints[0] < 0 || below <= t->ints[0]) && (t->ints[1] < 0 || -below <= t->ints[1]);
        y->at[i] = kept ? x->at[i] : zero_of(x);
    }
}

static void trace_reference(Trial *t) {
    const Array *x = &t->in[0];
    int64_t length = from_the_end(diagonals_shape(x->shape), 1);
    Array *y = add_summed_result(t, t->dtype, dims_between(x->shape, 0, x->shape.rank - 2));
    for (int64_t i = 0; i < y->count * length; i++) {
        Value term = x->at[on_diagonal(x->shape, i)];
        y->at[i / length] = add_in(t->dtype, y->at[i / length], term);
        y->magnitude[i / length] += cabsl(term);
    }
}

static void cross_reference(Trial *t) {
    Array *y = add_summed_result(t, t->dtype, t->in[0].shape);
    for (int64_t i = 0; i < y->count; i++) {
        const Value *a = t->in[0].at + i / 3 * 3, *b = t->in[1].at + i / 3 * 3;
        Value plus = multiply_in(t->dtype, a[(i + 1) % 3], b[(i + 2) % 3]);
        Value minus = multiply_in(t->dtype, a[(i + 2) % 3], b[(i + 1) % 3]);
        y->at[i] = add_in(t->dtype, plus, multiply_in(t->dtype, minus, -1));
        y->magnitude[i] = cabsl(plus) + cabsl(minus);
    }
}

static tn_tensor *call_diag(Trial *t, tn_tensor **x) { return (void)t, tn_diag(x[0]); }
static tn_tensor *call_diag_part(Trial *t, tn_tensor **x) { return (void)t, tn_diag_part(x[0]); }
static tn_tensor *call_trace(Trial *t, tn_tensor **x) { return (void)t, tn_trace(x[0]); }
static tn_tensor *call_cross(Trial *t, tn_tensor **x) { return (void)t, tn_cross(x[0], x[1]); }
static tn_tensor *call_matrix_diag(Trial *t, tn_tensor **x) {
    return (void)t, tn_matrix_diag(x[0]);
}
static tn_tensor *call_matrix_diag_part(Trial *t, tn_tensor **x) {
    return (void)t, tn_matrix_diag_part(x[0]);
}
static tn_tensor *call_matrix_set_diag(Trial *t, tn_tensor **x) {
    return (void)t, tn_matrix_set_diag(x[0], x[1]);
}
static tn_tensor *call_matrix_band_part(Trial *t, tn_tensor **x) {
    return tn_matrix_band_part(x[0], t->ints[0], t->ints[1]);
}

static void refuse_vectors(Trial *t) {
    tn_tensor *x[] = {ONES(t->dtype, 4), ONES(t->dtype, 4)};
    REFUSES(call_op(t, x), TN_ERROR_SHAPE, "[4]");
}

#define RECORD(op, drawn_by)                                                                       \
    .name = #op, .draw = (drawn_by), .call = call_##op, .reference = op##_reference,               \
    .gradient = DIFFERENTIABLE

static const Record records[] = {
    {RECORD(diag, draw_diag), .dtypes = NUMBERS},
    {RECORD(diag_part, draw_diag_part), .dtypes = NUMBERS, .refusals = refuse_vectors},
    {RECORD(matrix_diag, draw_vectors), .dtypes = ANYTHING},
    {RECORD(matrix_diag_part, draw_matrices), .dtypes = ANYTHING, .refusals = refuse_vectors},
    {RECORD(matrix_set_diag, draw_set_diag), .dtypes = ANYTHING, .refusals = refuse_vectors},
    {RECORD(matrix_band_part, draw_band), .dtypes = ANYTHING, .refusals = refuse_vectors},
    {RECORD(trace, draw_matrices), .dtypes = NUMBERS, .ulps = 16, .refusals = refuse_vectors},
    {RECORD(cross, draw_cross), .dtypes = REALS, .ulps = 2, .refusals = refuse_vectors},
};
RECORDS(records)

TEST(misshapen_operands_are_refused) {
    REFUSES(tn_diag(ONES(TN_F32, 1, 1, 1, 1, 1, 1, 1)), TN_ERROR_SHAPE, "14");
    REFUSES(tn_diag_part(ONES(TN_F32, 2, 3)), TN_ERROR_SHAPE, "[2, 3]");
    REFUSES(tn_matrix_diag(SCALAR(TN_F32, 1)), TN_ERROR_SHAPE, "scalar");
    REFUSES(tn_matrix_diag(tn_broadcast_to(SCALAR(TN_F32, 1), TN_SHAPE(1LL << 32))), TN_ERROR_SHAPE,
            "2^62");
    REFUSES(tn_matrix_set_diag(ONES(TN_F32, 2, 3), ONES(TN_F32, 3)), TN_ERROR_SHAPE,
            "[2], not [3]");
    REFUSES(tn_cross(ONES(TN_F32, 2, 3), ONES(TN_F32, 3)), TN_ERROR_SHAPE, "[2, 3] and [3]");
}

TEST(what_lies_outside_the_band_is_gone) {
    tn_tensor *x = TENSOR(TN_F32, TN_SHAPE(2, 2), 1, NAN, INFINITY, 2);
    EXPECT_VALUES(tn_matrix_band_part(x, 0, 0), 1, 0, 0, 2);
    EXPECT_VALUES(tn_trace(x), 3);
}

TEST(a_vector_crossed_with_itself_is_exactly_zero) {
    tn_tensor *x = tn_multiply(ONES(TN_F32, 100, 1), VECTOR(TN_F32, 0.1, 0.7, 1.3));
    EXPECT_VALUES(tn_count_non_zero(tn_cross(x, x), TN_ALL_AXES, 0), 0);
}
