/* tenon/pack.h, and the ops that take packed weights. References are f64 products. */
#include "test/harness/harness.h"

COVERS(pack)
COVERS(codes_of)
COVERS(scales_of)
COVERS(from_codes)

static const struct {
    tn_packing packing;
    tn_dtype dtype;
    double rounding; /* of an activation, relative to its block's largest */
} formats[] = {{TN_PACK_EXACT, TN_F32, 0},
               {TN_PACK_EXACT, TN_F16, 0},
               {TN_PACK_EXACT, TN_BF16, 0},
               {TN_PACK_8_BITS, TN_BF16, 1 / 62.0},
               {TN_PACK_4_BITS, TN_F32, 1 / 253.0}};
enum { FORMATS = COUNT_OF(formats), FIRST_QUANTIZED = 3 };

static tn_tensor *drawn(uint64_t seed, tn_dtype dtype, tn_shape shape) {
    tn_rng rng = tn_rng_from_seed(seed);
    return tn_cast(tn_random_normal(&rng, TN_F32, shape, 0, 1), dtype);
}

static tn_tensor *packed(int format, int64_t in, int64_t out) {
    return tn_pack(drawn(1, formats[format].dtype, TN_SHAPE(in, out)), formats[format].packing);
}

static tn_tensor *wide(tn_tensor *x) { return tn_cast(x, TN_F64); }

static void expect_within(tn_tensor *got, tn_tensor *expected, tn_tensor *bound) {
    ck_assert_msg(got, "%s", tn_error_message());
    tn_tensor *fits = tn_less_equal(tn_abs(tn_subtract(wide(got), expected)), bound);
    EXPECT_VALUES(tn_all(fits, TN_ALL_AXES, 0), 1);
}

/* Each activation may move by `rounding` times its row's largest, and the sum by `epsilon`. */
static void expect_product(tn_tensor *got, tn_tensor *x, tn_tensor *weights, tn_tensor *bias,
                           double rounding, double epsilon) {
    tn_tensor *sizes = tn_abs(wide(x)), *largest = tn_max(sizes, TN_AXES(-1), TN_KEEP_DIMS);
    tn_tensor *moves =
        tn_add(tn_multiply(sizes, tn_num(epsilon)), tn_multiply(largest, tn_num(rounding)));
    expect_within(
        got, tn_linear(wide(x), wide(weights), wide(bias)),
        tn_linear(moves, tn_abs(wide(weights)), tn_multiply(tn_abs(wide(bias)), tn_num(epsilon))));
}

static const int64_t sizes[][3] = {{1, 1, 1},     {2, 31, 17},   {5, 64, 16},  {7, 290, 70},
                                   {9, 1100, 33}, {29, 97, 131}, {200, 40, 65}};

LOOP_TEST(products_keep_their_bounds, FORMATS *COUNT_OF(sizes)) {
    const int format = _i % FORMATS;
    const int64_t m = sizes[_i / FORMATS][0], in = sizes[_i / FORMATS][1],
                  out = sizes[_i / FORMATS][2];
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_tensor *w = packed(format, in, out), *values = tn_to_dense(w);
        const double rounding = formats[format].rounding;
        for (tn_dtype dtype = TN_F16; dtype <= TN_F32; dtype++) {
            const double epsilon = dtype == TN_F32 ? 0x1p-19 : dtype == TN_F16 ? 0x1p-10 : 0x1p-7;
            tn_tensor *x = drawn(2, dtype, TN_SHAPE(m, in)), *bias = drawn(3, dtype, TN_SHAPE(out));
            tn_tensor *y = tn_linear(x, w, bias), *g = drawn(4, dtype, TN_SHAPE(m, out));
            EXPECT_TYPE(y, dtype, TN_SHAPE(m, out));
            expect_product(y, x, values, bias, rounding, epsilon);
            expect_product(tn_matmul_with(g, w, TN_TRANSPOSE_B), g, tn_transpose(values),
                           tn_zeros(dtype, TN_SHAPE(in)), 0, epsilon);
            EXPECT_SAME(tn_matmul_with(tn_copy(tn_transpose(x)), w, TN_TRANSPOSE_A),
                        tn_matmul(x, w));
        }
    }
}

/* The extreme codes, against activations of one sign, would overflow a careless 16-bit sum. */
LOOP_TEST(extreme_codes_do_not_saturate, 2) {
    enum { IN = 64, OUT = 16 };
    tn_tensor *codes =
        _i ? tn_full(TN_U8, TN_SHAPE(OUT, IN / 2), 255) : tn_full(TN_I8, TN_SHAPE(OUT, IN), 127);
    tn_tensor *w =
        tn_from_codes(_i ? TN_PACK_4_BITS : TN_PACK_8_BITS, IN, codes, ONES(TN_BF16, OUT, 2));
    tn_tensor *x = tn_concat((tn_tensor *[]){tn_full(TN_F32, TN_SHAPE(7, IN), 3),
                                             tn_full(TN_F32, TN_SHAPE(7, IN), -3),
                                             tn_abs(drawn(1, TN_F32, TN_SHAPE(50, IN)))},
                             3, 0);
    for (int isa = 0; use_nth_isa(isa); isa++)
        expect_product(tn_matmul(x, w), x, tn_to_dense(w), tn_zeros(TN_F32, TN_SHAPE(OUT)),
                       formats[FIRST_QUANTIZED + _i].rounding, 0x1p-19);
}

/* Their rounding errors would all have one sign. */
TEST(equal_activations_are_not_biased) {
    enum { IN = 64, OUT = 16 };
    tn_tensor *w = tn_from_codes(TN_PACK_8_BITS, IN, ONES(TN_I8, OUT, IN), ONES(TN_BF16, OUT, 2));
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_tensor *errors = tn_subtract(tn_matmul(ONES(TN_F32, 3, IN), w), tn_num(IN));
        ck_assert_double_le(tn_item(tn_max(tn_abs(errors), TN_ALL_AXES, 0)), IN * 0x1p-20);
    }
}

LOOP_TEST(a_row_depends_on_neither_its_batch_nor_the_threads, 2 * FORMATS) {
    enum { ROWS = 53, SIDE = 300 };
    const unsigned flags = _i / FORMATS ? TN_TRANSPOSE_B : 0;
    tn_tensor *w = packed(_i % FORMATS, SIDE, SIDE), *x = drawn(2, TN_F32, TN_SHAPE(ROWS, SIDE));
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_set_threads(1);
        tn_tensor *all = tn_matmul_with(x, w, flags);
        for (int64_t rows = 1; rows < 14; rows++)
            EXPECT_SAME(tn_matmul_with(tn_slice(x, 0, 3, 3 + rows, 1), w, flags),
                        tn_slice(all, 0, 3, 3 + rows, 1));
        tn_set_threads(3);
        EXPECT_SAME(tn_matmul_with(x, w, flags), all);
    }
}

LOOP_TEST(batches_vectors_and_empty_shapes, FORMATS) {
    tn_tensor *w = packed(_i, 40, 5), *x = drawn(2, TN_F32, TN_SHAPE(6, 40)), *y = tn_matmul(x, w);
    EXPECT_SAME(tn_matmul(tn_reshape(x, TN_SHAPE(2, 3, 40)), w), tn_reshape(y, TN_SHAPE(2, 3, 5)));
    EXPECT_SAME(tn_matmul(tn_gather(x, SCALAR(TN_I32, 1), 0), w),
                tn_gather(y, SCALAR(TN_I32, 1), 0));
    EXPECT_TYPE(tn_matmul(ONES(TN_F16, 0, 40), w), TN_F16, TN_SHAPE(0, 5));
    EXPECT_TYPE(tn_matmul(x, packed(_i, 40, 0)), TN_F32, TN_SHAPE(6, 0));
    EXPECT_VALUES(tn_linear(ONES(TN_F32, 1, 0), packed(_i, 0, 2), VECTOR(TN_F32, 3, 4)), 3, 4);
    EXPECT_TYPE(tn_to_dense(packed(_i, 0, 2)), tn_dtype_of(w), TN_SHAPE(0, 2));
}

LOOP_TEST(exact_packing_keeps_the_values, FIRST_QUANTIZED) {
    tn_tensor *x = drawn(1, formats[_i].dtype, TN_SHAPE(3, 2, 29, 37)),
              *w = tn_pack(x, TN_PACK_EXACT);
    ck_assert(tn_layout_of(w) == TN_PACKED && tn_packing_of(w) == TN_PACK_EXACT);
    ck_assert(tn_packing_of(x) == TN_NO_PACKING && tn_packing_of(NULL) == TN_NO_PACKING);
    EXPECT_SAME(tn_to_dense(w), x);
    tn_tensor *view = tn_transpose(tn_slice(tn_reshape(x, TN_SHAPE(-1, 37)), 0, 0, 170, 2));
    EXPECT_SAME(tn_to_dense(tn_pack(view, TN_PACK_EXACT)), view);
}

/* Columns run from 2^-100 to 2^100, and some blocks are zero or have an outlier. */
LOOP_TEST(quantizing_keeps_its_bound_at_any_scale, 2) {
    enum { BLOCKS = 5, OUT = 201 };
    tn_tensor *powers = tn_pow(tn_num(2), tn_range(tn_num(-100), tn_num(101), tn_num(1)));
    tn_tensor *x = wide(drawn(1, TN_F32, TN_SHAPE(BLOCKS, 32, OUT)));
    x = tn_multiply(tn_pow(x, TENSOR(TN_F64, TN_SHAPE(BLOCKS, 1, 1), 1, 0, 5, 2, 1)), powers);
    x = tn_cast(tn_multiply(x, TENSOR(TN_F64, TN_SHAPE(BLOCKS, 1, 1), 1, 1, 1, -1, 0)), TN_F32);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_tensor *w =
            tn_pack(tn_reshape(x, TN_SHAPE(-1, OUT)), formats[FIRST_QUANTIZED + _i].packing);
        tn_tensor *errors = tn_subtract(wide(tn_reshape(tn_to_dense(w), tn_shape_of(x))), wide(x));
        expect_within(tn_sqrt(tn_mean(tn_square(errors), TN_AXES(1), 0)), tn_num(0),
                      tn_divide(tn_max(tn_abs(wide(x)), TN_AXES(1), 0), tn_num(_i ? 13 : 250)));
    }
}

LOOP_TEST(gathering_gives_columns, FORMATS) {
    tn_tensor *w = packed(_i, 150, 37),
              *ids = tn_tile(TENSOR(TN_I32, TN_SHAPE(2, 3), 36, 0, 17, 17, 15, 16), TN_SHAPE(1, 3));
    EXPECT_SAME(tn_gather(w, ids, 1), tn_gather(tn_to_dense(w), ids, 1));
    EXPECT_SAME(tn_gather(w, SCALAR(TN_I64, 20), -1),
                tn_gather(tn_to_dense(w), SCALAR(TN_I64, 20), 1));
    REFUSES(tn_gather(w, VECTOR(TN_I32, 37), 1), TN_ERROR_RANGE, "37");
    REFUSES(tn_gather(w, ids, 0), TN_ERROR_ARGUMENT, "last axis");
}

/* This form is what files hold, so it is spelled out here. */
TEST(codes_and_scales_have_their_stated_form) {
    tn_tensor *scales = TENSOR(TN_BF16, TN_SHAPE(1, 1), 0.5);
    tn_tensor *steps = tn_reshape(tn_range(tn_int(0), tn_int(32), tn_int(1)), TN_SHAPE(1, 32));
    tn_tensor *eight =
        tn_from_codes(TN_PACK_8_BITS, 6, tn_cast(tn_subtract(steps, tn_int(2)), TN_I8), scales);
    EXPECT_VALUES(tn_to_dense(eight), -1, -0.5, 0, 0.5, 1, 1.5);
    tn_tensor *bytes = tn_cast(tn_add(tn_slice(steps, 1, 0, 16, 1), tn_int(0xb0)), TN_U8);
    EXPECT_VALUES(tn_to_dense(tn_from_codes(TN_PACK_4_BITS, 18, bytes, scales)), -4, -3.5, -3, -2.5,
                  -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 1.5, 1.5);
    for (int format = FIRST_QUANTIZED; format < FORMATS; format++) {
        tn_tensor *w = packed(format, 70, 19);
        EXPECT_TYPE(tn_scales_of(w), TN_BF16, TN_SHAPE(19, 3));
        tn_tensor *again = tn_from_codes(tn_packing_of(w), 70, tn_codes_of(w), tn_scales_of(w));
        EXPECT_SAME(tn_to_dense(again), tn_to_dense(w));
    }
}

/* Were the two large activations rounded in their blocks, the others there would vanish. */
LOOP_TEST(outliers_leave_their_neighbours_precise, 2) {
    enum { ROWS = 9, IN = 300, OUT = 70 };
    tn_tensor *w = packed(FIRST_QUANTIZED, IN, OUT), *x = drawn(2, TN_F32, TN_SHAPE(ROWS, IN));
    tn_tensor *bound =
        tn_multiply(tn_sum(tn_abs(wide(tn_to_dense(w))), TN_AXES(0), 0), tn_num(0.005));
    float *rows = tn_mutable_data(x);
    for (int i = 0; i < ROWS; i++) {
        rows[i * IN + 290 + i] = 3000;
        rows[i * IN + (_i ? 289 : 7 * i)] = -2000;
    }
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_tensor *y = tn_matmul(x, w);
        expect_within(y, tn_matmul(wide(x), wide(tn_to_dense(w))), bound);
        EXPECT_SAME(tn_matmul(tn_slice(x, 0, 4, 6, 1), w), tn_slice(y, 0, 4, 6, 1));
    }
}

LOOP_TEST(a_special_activation_spoils_only_its_row, 2) {
    tn_tensor *w = packed(FIRST_QUANTIZED + _i, 40, 3), *x = drawn(2, TN_F32, TN_SHAPE(4, 40));
    float *rows = tn_mutable_data(x);
    rows[5] = NAN;
    rows[40 + 39] = -INFINITY;
    memset(rows + 80, 0, 40 * sizeof *rows);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_tensor *y = tn_matmul(x, w);
        EXPECT_VALUES(tn_slice(y, 0, 0, 3, 1), NAN, NAN, NAN, NAN, NAN, NAN, 0, 0, 0);
        EXPECT_SAME(tn_slice(y, 0, 3, 4, 1), tn_matmul(tn_slice(x, 0, 3, 4, 1), w));
    }
}

/* For L = |x W + b|^2 / 2, the gradients are y W' and the sum of y, and H v = (v W) W'. */
LOOP_TEST(gradients_reach_the_activations_to_second_order, FORMATS) {
    tn_tensor *w = packed(_i, 45, 21), *values = tn_transpose(tn_to_dense(w));
    tn_tensor *x = drawn(2, TN_F32, TN_SHAPE(2, 3, 45)), *v = drawn(3, TN_F32, TN_SHAPE(2, 3, 45));
    tn_tensor *sources[] = {x, drawn(4, TN_F32, TN_SHAPE(21))}, *first[2],
              *zeros = tn_zeros(TN_F32, TN_SHAPE(45));
    tn_tape *outer = tn_tape_begin(&x, 1), *inner = tn_tape_begin(sources, 2);
    tn_tensor *y = tn_linear(x, w, sources[1]);
    EXPECT_OK(
        tn_gradients(inner, tn_divide(tn_sum(tn_square(y), TN_ALL_AXES, 0), tn_int(2)), first, 2));
    tn_tensor *second = gradient_of(outer, tn_sum(tn_multiply(first[0], v), TN_ALL_AXES, 0));
    expect_product(first[0], y, values, zeros, 0, 0x1p-19);
    expect_within(first[1], tn_sum(wide(y), TN_AXES(0, 1), 0), tn_num(1e-4));
    expect_product(second, tn_matmul(v, w), values, zeros, 0, 0x1p-19);
}

TEST(watched_weights_are_refused_a_gradient) {
    tn_tensor *weights = ONES(TN_F32, 3, 2);
    tn_tape *tape = tn_tape_begin(&weights, 1);
    tn_tensor *y = tn_matmul(ONES(TN_F32, 3), tn_pack(weights, TN_PACK_EXACT));
    tn_tensor *gradient;
    ck_assert(tn_gradients(tape, tn_sum(y, TN_ALL_AXES, 0), &gradient, 1) != TN_OK);
    EXPECT_ERROR(tn_error_code(), "no gradient");
}

TEST(bad_arguments_are_refused) {
    tn_tensor *x = ONES(TN_F32, 3, 3), *w = tn_pack(x, TN_PACK_8_BITS);
    tn_tensor *codes = tn_codes_of(w), *scales = tn_scales_of(w);
    REFUSES(tn_pack(NULL, TN_PACK_EXACT), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_pack(x, (tn_packing)7), TN_ERROR_ARGUMENT, "7");
    REFUSES(tn_pack(ONES(TN_F64, 3, 3), TN_PACK_EXACT), TN_ERROR_DTYPE, "f64");
    REFUSES(tn_pack(ONES(TN_F32, 3), TN_PACK_EXACT), TN_ERROR_SHAPE, "[3]");
    REFUSES(tn_pack(ONES(TN_F32, 3, 3, 3), TN_PACK_4_BITS), TN_ERROR_SHAPE, "only a matrix");
    REFUSES(tn_pack(TENSOR(TN_F32, TN_SHAPE(2, 1), NAN, 1), TN_PACK_4_BITS), TN_ERROR_RANGE, "NaN");
    REFUSES(tn_matmul(ONES(TN_F32, 4), w), TN_ERROR_SHAPE, "[4] by [3, 3]");
    REFUSES(tn_matmul(ONES(TN_F64, 3), w), TN_ERROR_DTYPE, "f64");
    REFUSES(tn_matmul(x, tn_pack(ONES(TN_F32, 3, 3, 3), TN_PACK_EXACT)), TN_ERROR_SHAPE, "matrix");
    REFUSES(tn_matmul_with(x, w, TN_KEEP_DIMS), TN_ERROR_ARGUMENT, "flag");
    REFUSES(tn_linear(x, w, ONES(TN_F32, 2)), TN_ERROR_SHAPE, "bias");
    REFUSES(tn_codes_of(tn_pack(x, TN_PACK_EXACT)), TN_ERROR_DTYPE, "quantized");
    REFUSES(tn_scales_of(x), TN_ERROR_DTYPE, "quantized");
    REFUSES(tn_from_codes(TN_PACK_EXACT, 3, codes, scales), TN_ERROR_ARGUMENT, "packing");
    REFUSES(tn_from_codes(TN_PACK_4_BITS, 3, codes, scales), TN_ERROR_DTYPE, "i8");
    REFUSES(tn_from_codes(TN_PACK_8_BITS, 33, codes, scales), TN_ERROR_SHAPE, "[3, 64]");
    REFUSES(tn_from_codes(TN_PACK_8_BITS, -1, codes, scales), TN_ERROR_SHAPE, "-1");
    REFUSES(tn_from_codes(TN_PACK_8_BITS, 3, codes, tn_full(TN_BF16, TN_SHAPE(3, 1), INFINITY)),
            TN_ERROR_RANGE, "finite");
}

static tn_tensor *identity(tn_tensor *x, void *user) {
    (void)user;
    return x;
}

TEST(other_ops_refuse_the_layout) {
    tn_tensor *x = ONES(TN_F32, 3, 3), *w = tn_pack(x, TN_PACK_EXACT);
    REFUSES(tn_pack(w, TN_PACK_EXACT), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_matmul(w, x), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_matmul(w, tn_to_sparse(x)), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_matmul(tn_to_sparse(x), w), TN_ERROR_DTYPE, "sparse");
    REFUSES(tn_add(x, w), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_exp(w), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_copy(w), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_cast(w, TN_F16), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_scalar_mul(tn_num(2), w), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_transpose(w), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_reshape(w, TN_SHAPE(9)), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_assign(w, x), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_data(w), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_to_sparse(w), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_values_of(w), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_count_non_zero_sparse(w), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_apply_unary(w, identity, NULL), TN_ERROR_DTYPE, "packed");
    REFUSES(tn_global_norm(&w, 1), TN_ERROR_DTYPE, "packed");
    char text[80];
    tn_format(w, text, sizeof text);
    ck_assert_str_eq(text, "exactly packed weights of shape [3, 3]");
}

static bool pack_and_multiply(void *context) {
    tn_tensor **in = context, *w = tn_pack(in[0], TN_PACK_4_BITS);
    w = w ? tn_from_codes(TN_PACK_4_BITS, 40, tn_codes_of(w), tn_scales_of(w)) : NULL;
    tn_tensor *y = tn_matmul_with(tn_matmul(in[1], w), w, TN_TRANSPOSE_B);
    if (!y) return false;
    stop_failing_allocations();
    EXPECT_SAME(y, in[2]);
    return true;
}

TEST(running_out_of_memory_leaks_nothing) {
    tn_tensor *in[3] = {drawn(1, TN_F32, TN_SHAPE(40, 9)), drawn(2, TN_F16, TN_SHAPE(2, 40))};
    tn_tensor *w = tn_pack(in[0], TN_PACK_4_BITS);
    in[2] = tn_matmul_with(tn_matmul(in[1], w), w, TN_TRANSPOSE_B);
    ck_assert_int_gt(fail_each_allocation(pack_and_multiply, in), 5);
}
