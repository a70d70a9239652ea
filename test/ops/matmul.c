/* Records for tenon/matmul.h. */
#include "test/harness/harness.h"

enum { PRODUCT_FLAGS = TN_TRANSPOSE_A | TN_TRANSPOSE_B | TN_CONJUGATE_A | TN_CONJUGATE_B };

/* Rows, inner size and columns: from any small ones to skinny, tall, deep and square. */
static tn_shape draw_sizes(Trial *t) {
    static const int64_t large[][3] = {
        {101, 90, 115}, {3, 700, 301}, {2001, 33, 10}, {17, 2500, 19}, {1, 600, 500}};
    if (t->size == LARGE) {
        const int64_t *sizes = large[t->round % COUNT_OF(large)];
        return TN_SHAPE(sizes[0], sizes[1], sizes[2]);
    }
    if (t->size == TINY || t->round < 3) return draw_shape(t, 3, 3);
    return TN_SHAPE(draw_integer(t, 1, 15), draw_integer(t, 1, 20), draw_integer(t, 1, 36));
}

static void draw_factor(Trial *t, tn_shape batch, int64_t rows, int64_t columns, bool transposed) {
    tn_shape matrix = transposed ? TN_SHAPE(columns, rows) : TN_SHAPE(rows, columns);
    draw_operand(t, t->dtype, joined_dims(draw_broadcastable(t, batch), matrix));
}

static void draw_matmul(Trial *t) {
    tn_shape sizes = draw_sizes(t), batch = TN_SCALAR;
    int64_t rows = sizes.dims[0], inner = sizes.dims[1], columns = sizes.dims[2];
    bool varies = t->size != LARGE;
    if (varies && one_in(t, 2)) batch = one_in(t, 2) ? TN_SHAPE(3) : TN_SHAPE(2, 2);

    if (varies && one_in(t, 5))
        draw_operand(t, t->dtype, TN_SHAPE(inner));
    else
        draw_factor(t, batch, rows, inner, t->flags & TN_TRANSPOSE_A);
    if (varies && one_in(t, 5))
        draw_operand(t, t->dtype, TN_SHAPE(inner));
    else
        draw_factor(t, batch, inner, columns, t->flags & TN_TRANSPOSE_B);
}

static void draw_matmul_with(Trial *t) {
    t->flags = (unsigned)draw_integer(t, 0, 127) & PRODUCT_FLAGS;
    draw_matmul(t);
}

/* An operand as matrices whose lines, the rows of a or the columns of b, run along the inner axis.
 */
typedef struct {
    const Value *at;
    tn_shape batch, lines; /* `lines` is a scalar shape for a vector */
    int64_t inner, line_step, inner_step;
    bool conjugated;
} Factor;

static Factor factor_of(const Array *x, bool inner_is_last, bool conjugated) {
    int64_t rank = x->shape.rank, last = x->shape.dims[rank - 1];
    if (rank == 1) return (Factor){x->at, TN_SCALAR, TN_SCALAR, last, 0, 1, conjugated};
    int64_t before = x->shape.dims[rank - 2];
    tn_shape batch = dims_between(x->shape, 0, rank - 2);
    if (inner_is_last) return (Factor){x->at, batch, TN_SHAPE(before), last, last, 1, conjugated};
    return (Factor){x->at, batch, TN_SHAPE(last), before, 1, last, conjugated};
}

static const Value *line_of(const Factor *x, tn_shape batch, int64_t matrix, int64_t line) {
    int64_t own = broadcast_position(x->batch, batch, matrix);
    return x->at + own * count_of_shape(x->lines) * x->inner + line * x->line_step;
}

static void matmul_reference(Trial *t) {
    Factor a = factor_of(&t->in[0], !(t->flags & TN_TRANSPOSE_A), t->flags & TN_CONJUGATE_A);
    Factor b = factor_of(&t->in[1], t->flags & TN_TRANSPOSE_B, t->flags & TN_CONJUGATE_B);
    tn_shape batch = common_shape(a.batch, b.batch);
    int64_t rows = count_of_shape(a.lines), columns = count_of_shape(b.lines);
    Array *y = add_summed_result(t, t->dtype, joined_dims(batch, joined_dims(a.lines, b.lines)));
    for (int64_t i = 0; i < y->count; i++) {
        const Value *row = line_of(&a, batch, i / columns / rows, i / columns % rows);
        const Value *column = line_of(&b, batch, i / columns / rows, i % columns);
        for (int64_t k = 0; k < a.inner; k++) {
            Value left = row[k * a.inner_step], right = column[k * b.inner_step];
            Value term = multiply_in(t->dtype, a.conjugated ? conjl(left) : left,
                                     b.conjugated ? conjl(right) : right);
            y->at[i] = add_in(t->dtype, y->at[i], term);
            y->magnitude[i] += fabsl(creall(term)) + fabsl(cimagl(term));
        }
    }
}

static tn_tensor *call_matmul(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_matmul(x[0], x[1]);
}

static tn_tensor *call_matmul_with(Trial *t, tn_tensor **x) {
    return tn_matmul_with(x[0], x[1], t->flags);
}

static void matmul_refusals(Trial *t) {
    tn_tensor *a = ONES(t->dtype, 2, 3);
    REFUSES(tn_matmul(a, ONES(t->dtype, 4, 5)), TN_ERROR_SHAPE, "[2, 3] by [4, 5]");
    REFUSES(tn_matmul(a, ONES(t->dtype, 2)), TN_ERROR_SHAPE, "[2]");
    REFUSES(tn_matmul(a, SCALAR(t->dtype, 1)), TN_ERROR_SHAPE, "");
    REFUSES(tn_matmul(ONES(t->dtype, 2, 1, 1), ONES(t->dtype, 3, 1, 1)), TN_ERROR_SHAPE,
            "[3, 1, 1]");
    REFUSES(tn_matmul(a, ONES(TN_F64, 3, 2)), TN_ERROR_DTYPE, "f64");
}

static void matmul_with_refusals(Trial *t) {
    tn_tensor *a = ONES(t->dtype, 2, 3), *b = ONES(t->dtype, 3, 4);
    REFUSES(tn_matmul_with(a, b, TN_TRANSPOSE_B), TN_ERROR_SHAPE, "[2, 3]");
    REFUSES(tn_matmul_with(a, b, TN_KEEP_DIMS), TN_ERROR_ARGUMENT, "flag");
}

#define PRODUCT(op)                                                                                \
    .name = #op, .dtypes = NUMBERS, .draw = draw_##op, .call = call_##op,                          \
    .reference = matmul_reference, .refusals = op##_refusals, .ulps = 16,                          \
    .gradient = DIFFERENTIABLE

static void draw_linear(Trial *t) {
    tn_shape shape = t->size == LARGE ? TN_SHAPE(3, 43, 100) : draw_shape(t, 1, 3);
    int64_t outputs = t->size == LARGE ? 75 : draw_integer(t, 1, t->size == TINY ? 3 : 35);
    draw_operand(t, t->dtype, shape);
    draw_operand(t, t->dtype, TN_SHAPE(shape.dims[shape.rank - 1], outputs));
    draw_operand(t, t->dtype, TN_SHAPE(outputs));
}

static tn_tensor *call_linear(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_linear(x[0], x[1], x[2]);
}

static void linear_reference(Trial *t) {
    const Array *x = &t->in[0], *weights = &t->in[1], *bias = &t->in[2];
    int64_t inputs = weights->shape.dims[0], outputs = bias->count;
    tn_shape batch = dims_between(x->shape, 0, x->shape.rank - 1);
    Array *y = add_summed_result(t, t->dtype, joined_dims(batch, bias->shape));
    for (int64_t i = 0; i < y->count; i++) {
        const Value *row = x->at + i / outputs * inputs, *column = weights->at + i % outputs;
        Real sum = creall(bias->at[i % outputs]), magnitude = fabsl(sum);
        for (int64_t k = 0; k < inputs; k++) {
            Real term = creall(row[k]) * creall(column[k * outputs]);
            sum += term;
            magnitude += fabsl(term);
        }
        y->at[i] = sum;
        y->magnitude[i] = magnitude;
    }
}

static void linear_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3), *weights = ONES(t->dtype, 3, 4), *bias = ONES(t->dtype, 4);
    REFUSES(tn_linear(x, ONES(t->dtype, 5, 4), bias), TN_ERROR_SHAPE, "[5, 4]");
    REFUSES(tn_linear(x, ONES(t->dtype, 1, 3, 4), bias), TN_ERROR_SHAPE, "[1, 3, 4]");
    REFUSES(tn_linear(x, weights, ONES(t->dtype, 7)), TN_ERROR_SHAPE, "[7]");
    REFUSES(tn_linear(x, weights, ONES(TN_F64, 4)), TN_ERROR_DTYPE, "f64");
}

static const Record records[] = {
    {PRODUCT(matmul), .rounds = 20},
    {PRODUCT(matmul_with), .rounds = 12},
    {.name = "linear",
     .dtypes = FLOATS,
     .draw = draw_linear,
     .call = call_linear,
     .reference = linear_reference,
     .refusals = linear_refusals,
     .ulps = 16,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

static int8_t *small_integers(int64_t count, uint32_t state) {
    int8_t *values = host_alloc((size_t)count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (int8_t)((int)((state = state * 1664525 + 1013904223) >> 29) - 4);
    return values;
}

/* Freivalds' check: C = AB implies Cv = A(Bv). With small integers every step is exact. */
static void expect_product(tn_tensor *product, const int8_t *a, const int8_t *b, tn_shape sizes) {
    int64_t rows = sizes.dims[0], inner = sizes.dims[1], columns = sizes.dims[2];
    size_t bytes = (size_t)(rows * columns) * sizeof(double);
    double *c = host_alloc(bytes), *bv = host_alloc((size_t)inner * sizeof *bv);
    EXPECT_OK(tn_read(tn_cast(product, TN_F64), c, bytes));
    for (int64_t k = 0; k < inner; k++)
        for (int64_t j = 0; j < columns; j++) bv[k] += b[k * columns + j] * (double)(j + 1);
    for (int64_t i = 0; i < rows; i++) {
        double difference = 0;
        for (int64_t j = 0; j < columns; j++) difference += c[i * columns + j] * (double)(j + 1);
        for (int64_t k = 0; k < inner; k++) difference -= a[i * inner + k] * bv[k];
        if (difference != 0) ck_abort_msg("row %d of the product is wrong", (int)i);
    }
}

static const struct {
    tn_dtype dtype;
    int64_t rows, inner, columns;
} large_products[] = {{TN_F32, 530, 515, 541},
                      {TN_F64, 521, 530, 513},
                      {TN_C64, 270, 259, 263},
                      {TN_C128, 131, 300, 270},
                      {TN_I32, 261, 270, 259},
                      {TN_F32, 128, 784, 256},
                      {TN_F32, 784, 128, 10},
                      /* few rows, and the sizes of OpenBLAS */
                      {TN_F32, 1, 1030, 5001},
                      {TN_F64, 8, 259, 1021},
                      {TN_I32, 20, 67, 777},
                      {TN_F32, 5001, 70, 1},
                      {TN_F32, 3, 263, 1100},
                      {TN_F32, 13, 301, 2070},
                      {TN_F32, 18, 7, 1031},
                      {TN_F64, 19, 515, 259},
                      /* few rows on a compact b */
                      {TN_F32, 50, 530, 192},
                      {TN_F64, 100, 300, 256},
                      /* narrow under a transposed a */
                      {TN_F32, 320, 70, 3},
                      {TN_F32, 256, 128, 12},
                      {TN_F64, 160, 40, 5},
                      /* narrow, for each width of vector */
                      {TN_F32, 12, 63, 16},
                      {TN_F32, 4096, 31, 32},
                      {TN_F32, 32, 5, 64},
                      {TN_F64, 28, 18, 8},
                      /* a b that stays in L1, with and without rows left over */
                      {TN_F32, 1000, 64, 64},
                      {TN_F32, 1001, 19, 48},
                      {TN_F32, 302, 255, 16},
                      {TN_F64, 67, 3, 40},
                      /* deep, under a transposed a */
                      {TN_F32, 64, 10000, 64},
                      {TN_F32, 101, 2999, 48},
                      {TN_F32, 30, 290, 128},
                      {TN_F64, 65, 1201, 16},
                      /* slices of depth */
                      {TN_F32, 33, 9001, 70},
                      {TN_F64, 2, 70001, 3},
                      {TN_I32, 5, 4100, 130},
                      {TN_F32, 1537, 1540, 1543}};

LOOP_TEST(large_products_are_exact_on_small_integers, COUNT_OF(large_products)) {
    tn_dtype dtype = large_products[_i].dtype;
    int64_t rows = large_products[_i].rows, inner = large_products[_i].inner,
            columns = large_products[_i].columns;
    int8_t *left = small_integers(rows * inner, 1), *right = small_integers(inner * columns, 2);
    tn_tensor *a = tn_cast(tn_from_data(TN_I8, TN_SHAPE(rows, inner), left), dtype);
    tn_tensor *b = tn_cast(tn_from_data(TN_I8, TN_SHAPE(inner, columns), right), dtype);
    tn_tensor *product = tn_matmul(a, b);
    expect_product(product, left, right, TN_SHAPE(rows, inner, columns));
    tn_tensor *again = tn_matmul_with(tn_copy(tn_transpose(a)), tn_copy(tn_transpose(b)),
                                      TN_TRANSPOSE_A | TN_TRANSPOSE_B);
    expect_product(again, left, right, TN_SHAPE(rows, inner, columns));

    expect_product(tn_matmul_with(tn_copy(tn_transpose(a)), b, TN_TRANSPOSE_A), left, right,
                   TN_SHAPE(rows, inner, columns));

    expect_product(tn_matmul_with(a, tn_copy(tn_transpose(b)), TN_TRANSPOSE_B), left, right,
                   TN_SHAPE(rows, inner, columns));

    tn_tensor *inexact = tn_divide(a, tn_int(3)),
              *transposed = tn_transpose(tn_copy(tn_transpose(inexact)));
    tn_set_threads(1);
    tn_tensor *alone = tn_matmul(inexact, b), *transposed_alone = tn_matmul(transposed, b);
    tn_set_threads(3);
    EXPECT_SAME(tn_matmul(inexact, b), alone);
    EXPECT_SAME(tn_matmul(transposed, b), transposed_alone);
}

/* The rows after the last narrow tile go to other tiles, which must add the bias too. */
LOOP_TEST(small_weights_take_any_count_of_rows, 2) {
    enum { BATCH = 3, MOST_ROWS = 69, INNER = 21, COLUMNS = 48 };
    const tn_dtype dtype = _i ? TN_F64 : TN_F32;
    int8_t *left = small_integers((int64_t)BATCH * MOST_ROWS * INNER, 1);
    int8_t *right = small_integers((int64_t)BATCH * INNER * COLUMNS, 2);
    tn_tensor *b = tn_cast(tn_from_data(TN_I8, TN_SHAPE(BATCH, INNER, COLUMNS), right), dtype);
    tn_tensor *first = tn_cast(tn_from_data(TN_I8, TN_SHAPE(INNER, COLUMNS), right), dtype);
    tn_tensor *bias = tn_cast(tn_from_data(TN_I8, TN_SHAPE(COLUMNS), left), dtype);
    for (int64_t rows = 60; rows <= MOST_ROWS; rows++) {
        const tn_shape sizes = TN_SHAPE(rows, INNER, COLUMNS);
        tn_tensor *a = tn_cast(tn_from_data(TN_I8, TN_SHAPE(BATCH, rows, INNER), left), dtype);
        tn_tensor *products = tn_matmul(a, b);
        for (int64_t i = 0; i < BATCH; i++)
            expect_product(tn_slice(products, 0, i, i + 1, 1), left + i * rows * INNER,
                           right + i * INNER * COLUMNS, sizes);
        expect_product(tn_subtract(tn_linear(tn_slice(a, 0, 0, 1, 1), first, bias), bias), left,
                       right, sizes);
    }
}

/* Each count of rows has tiles of its own. */
LOOP_TEST(every_count_of_few_rows_is_exact, 2) {
    enum { MOST_ROWS = 41, INNER = 75, COLUMNS = 571 };
    const tn_dtype dtype = _i ? TN_F64 : TN_F32;
    int8_t *left = small_integers((int64_t)MOST_ROWS * INNER, 1);
    int8_t *right = small_integers((int64_t)INNER * COLUMNS, 2);
    tn_tensor *b = tn_cast(tn_from_data(TN_I8, TN_SHAPE(INNER, COLUMNS), right), dtype);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int64_t rows = 1; rows <= MOST_ROWS; rows++) {
            tn_tensor *a = tn_cast(tn_from_data(TN_I8, TN_SHAPE(rows, INNER), left), dtype);
            expect_product(tn_matmul(a, b), left, right, TN_SHAPE(rows, INNER, COLUMNS));
        }
    }
}

/* Sums of small integers are exact in f32, so the one rounding is that of the result. */
LOOP_TEST(few_rows_of_halves_round_once, 4) {
    enum { MOST_ROWS = 26, INNER = 2083, COLUMNS = 2101 };
    const tn_dtype dtype = _i % 2 ? TN_F16 : TN_BF16;
    const int64_t inner = _i / 2 ? INNER : 267, columns = _i / 2 ? 301 : COLUMNS;
    const int8_t *values = small_integers(inner * columns, 1);
    tn_tensor *b = tn_cast(tn_from_data(TN_I8, TN_SHAPE(inner, columns), values), dtype);
    if (_i / 2) b = tn_transpose(tn_copy(tn_transpose(b)));
    tn_tensor *a = tn_cast(tn_from_data(TN_I8, TN_SHAPE(MOST_ROWS, inner), values), dtype);
    tn_tensor *bias = tn_cast(tn_from_data(TN_I8, TN_SHAPE(columns), values), dtype);
    tn_tensor *expected =
        tn_cast(tn_linear(tn_cast(a, TN_F32), tn_cast(b, TN_F32), tn_cast(bias, TN_F32)), dtype);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int64_t rows = 1; rows <= MOST_ROWS; rows += 1 + rows / 2) {
            tn_set_threads(1 + (int)rows % 3);
            EXPECT_SAME(tn_linear(tn_slice(a, 0, 0, rows, 1), b, bias),
                        tn_slice(expected, 0, 0, rows, 1));
        }
    }
}

/* With the few columns on either side. */
LOOP_TEST(short_dot_products_are_exact, 2) {
    const tn_dtype dtype = _i ? TN_F64 : TN_F32;
    int8_t *left = small_integers((int64_t)37 * 66, 1), *right = small_integers((int64_t)66 * 3, 2);
    for (int64_t inner = 8; inner <= 66; inner++) {
        const int64_t rows = 4 + inner * 7 % 34, columns = 1 + inner % 3;
        const tn_shape sizes = TN_SHAPE(rows, inner, columns);
        tn_tensor *a = tn_cast(tn_from_data(TN_I8, TN_SHAPE(rows, inner), left), dtype);
        tn_tensor *b = tn_cast(tn_from_data(TN_I8, TN_SHAPE(inner, columns), right), dtype);
        tn_tensor *transposed = tn_copy(tn_transpose(b));
        tn_tensor *bias = tn_cast(tn_from_data(TN_I8, TN_SHAPE(columns), right), dtype);
        expect_product(tn_subtract(tn_linear(a, tn_transpose(transposed), bias), bias), left, right,
                       sizes);
        expect_product(tn_copy(tn_transpose(tn_matmul_with(transposed, a, TN_TRANSPOSE_B))), left,
                       right, sizes);
    }
}

TEST(a_zero_does_not_hide_an_infinity) {
    EXPECT_VALUES(tn_matmul(VECTOR(TN_F32, 0, 1), VECTOR(TN_F32, INFINITY, 1)), NAN);
}

TEST(an_inner_size_of_zero_gives_zeros) {
    EXPECT_VALUES(tn_matmul(ONES(TN_F32, 2, 0), ONES(TN_F32, 0, 2)), 0, 0, 0, 0);
}

LOOP_TEST(long_skinny_products_sum_in_blocks, 2) {
    const int64_t depth = 1 << 15;
    tn_tensor *product =
        tn_matmul(tn_full(TN_F32, TN_SHAPE(depth), 0.1), ONES(TN_F32, depth, _i ? 256 : 1));
    /* 256 additions in a block and 128 of blocks, each off by half an eps at most. */
    const double exact = (double)depth * 0.1F;
    ck_assert_double_eq_tol(tn_item(tn_max(product, TN_ALL_AXES, 0)), exact, exact * 384 * 0x1p-24);
}

/* At a size for OpenBLAS. Row i of x is all i, so the result is i * size + bias. */
TEST(a_large_linear_layer_adds_its_bias_in_f64) {
    enum { SIZE = 1536 };
    tn_tensor *bias = tn_range(tn_num(0), tn_num(SIZE), tn_num(1)), *rows = tn_expand_dims(bias, 1);
    tn_tensor *x = tn_tile(rows, TN_SHAPE(1, SIZE));
    tn_tensor *wrong = tn_not_equal(tn_linear(x, ONES(TN_F64, SIZE, SIZE), bias),
                                    tn_add(tn_multiply(rows, tn_int(SIZE)), bias));
    EXPECT_VALUES(tn_count_non_zero(wrong, TN_ALL_AXES, 0), 0);
}

LOOP_TEST(many_short_rows_times_a_vector, 2) {
    tn_tensor *rows =
        tn_reshape(tn_range(tn_int(0), tn_int(_i ? 90003 : 903), tn_int(1)), TN_SHAPE(-1, 3));
    tn_tensor *a = tn_cast(rows, TN_F32), *b = VECTOR(TN_F32, 1, -2, 4);
    EXPECT_SAME(tn_matmul(a, b), tn_sum(tn_multiply(a, b), TN_AXES(1), 0));
}

/* A layer with PyTorch's [out, in] weights, whose few rows are the operand to be packed. */
LOOP_TEST(transposed_weights_give_what_their_copy_does, 4) {
    static const int64_t sizes[][3] = {
        {13, 2300, 101}, {64, 700, 200}, {22, 65, 67}, {40, 300, 500}};
    const int64_t m = sizes[_i][0], k = sizes[_i][1], n = sizes[_i][2];
    const tn_dtype dtype = _i % 2 ? TN_F64 : TN_F32;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[] = {tn_round(tn_random_normal(&rng, dtype, TN_SHAPE(m, k), 0, 3)),
                       tn_round(tn_random_normal(&rng, dtype, TN_SHAPE(n, k), 0, 3))};
    tn_tensor *bias = tn_round(tn_random_normal(&rng, dtype, TN_SHAPE(n), 0, 3));
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_tensor *got[2], *expected[2];
        tn_tape *tape = tn_tape_begin(in, 2);
        tn_tensor *y = tn_linear(in[0], tn_transpose(in[1]), bias);
        tn_tensor *of_copy = tn_linear(in[0], tn_copy(tn_transpose(in[1])), bias);
        EXPECT_SAME(y, of_copy);
        EXPECT_OK(tn_gradients(tape, tn_abs(y), got, 2));
        EXPECT_OK(tn_gradients(tape, tn_abs(of_copy), expected, 2));
        tn_tape_end(tape);
        for (int i = 0; i < 2; i++) EXPECT_SAME(got[i], expected[i]);
    }
}
