/* What ops make of the parts of sparse tensors and indexed slices. */
#include "test/harness/harness.h"

COVERS(indices_of)
COVERS(values_of)
COVERS(to_dense)
COVERS(apply_unary)
COVERS(count_non_zero_sparse)

/* [[0, v1, 0], [0, 0, v0 + v2]] */
static tn_tensor *with_a_repeat(tn_tensor *values) {
    return tn_sparse(TENSOR(TN_I32, TN_SHAPE(3, 2), 1, 2, 0, 1, 1, 2), values, TN_SHAPE(2, 3));
}

TEST(parts_come_back_as_stored_and_share_no_storage) {
    tn_tensor *values = VECTOR(TN_F32, 1, 2, 3), *x = with_a_repeat(values);
    EXPECT_OK(tn_assign(values, tn_num(0)));
    EXPECT_OK(tn_assign(tn_values_of(x), tn_num(0)));
    EXPECT_OK(tn_assign(tn_indices_of(x), tn_int(9)));
    EXPECT_TYPE(x, TN_F32, TN_SHAPE(2, 3));
    EXPECT_SAME(tn_indices_of(x), TENSOR(TN_I64, TN_SHAPE(3, 2), 1, 2, 0, 1, 1, 2));
    EXPECT_VALUES(tn_values_of(x), 1, 2, 3);
    REFUSES(tn_values_of(values), TN_ERROR_DTYPE, "tn_to_sparse");
    REFUSES(tn_indices_of(NULL), TN_ERROR_ARGUMENT, "");
}

TEST(sparse_tensors_show_their_parts) {
    tn_tensor *x = tn_sparse(TENSOR(TN_I64, TN_SHAPE(2, 2), 0, 1, 2, 3), VECTOR(TN_F32, 0.5, -2),
                             TN_SHAPE(3, 4));
    char text[256];
    tn_format(x, text, sizeof text);
    ck_assert_str_eq(text, "sparse tensor of shape [3, 4]\n"
                           "indices:\n[[0 1]\n [2 3]]\n"
                           "values:\n[ 0.5 -2. ]");
}

TEST(to_sparse_drops_zeros_from_any_layout) {
    tn_tensor *dense = TENSOR(TN_F32, TN_SHAPE(2, 2), -0.0, NAN, 3, 0);
    EXPECT_VALUES(tn_indices_of(tn_to_sparse(dense)), 0, 1, 1, 0);
    EXPECT_VALUES(tn_values_of(tn_to_sparse(dense)), NAN, 3);
    EXPECT_VALUES(tn_indices_of(tn_to_sparse(with_a_repeat(VECTOR(TN_I8, 1, 2, -1)))), 0, 1);
    tn_tensor *slices = tn_indexed_slices(VECTOR(TN_I64, 7, 4), dense, TN_SHAPE(9, 2));
    EXPECT_VALUES(tn_indices_of(tn_to_sparse(slices)), 7, 1, 4, 0);
    EXPECT_SAME(tn_to_dense(dense), dense);
}

TEST(what_cancels_is_not_counted) {
    EXPECT_SAME(tn_count_non_zero_sparse(with_a_repeat(VECTOR(TN_F32, 1, NAN, -1))),
                SCALAR(TN_I64, 1));
    EXPECT_VALUES(tn_count_non_zero_sparse(with_a_repeat(VECTOR(TN_BOOL, 1, 0, 1))), 1);
    REFUSES(tn_count_non_zero_sparse(NULL), TN_ERROR_ARGUMENT, "");
}

static tn_tensor *tripled(tn_tensor *x) { return tn_scalar_mul(tn_num(3), x); }

static const struct {
    tn_tensor *(*function)(tn_tensor *);
    tn_dtype dtype;
} maps[] = {{tn_exp, TN_F32},   {tn_log, TN_F16},       {tn_copy, TN_I8},
            {tripled, TN_U32},  {tn_abs, TN_C64},       {tn_sign, TN_C128},
            {tn_imag, TN_C64},  {tn_is_finite, TN_F64}, {tn_relu, TN_F32},
            {tn_round, TN_I16}, {tn_conjugate, TN_F32}, {tn_population_count, TN_I64}};

LOOP_TEST(elementwise_ops_merge_and_map_the_stored_values, COUNT_OF(maps)) {
    tn_tensor *values = VECTOR(maps[_i].dtype, 1, 2, 3);
    tn_tensor *expected = maps[_i].function(VECTOR(maps[_i].dtype, 4, 2));
    tn_tensor *sparse = maps[_i].function(with_a_repeat(values));
    tn_tensor *slices =
        maps[_i].function(tn_indexed_slices(VECTOR(TN_I32, 5, 0, 5), values, TN_SHAPE(6)));
    ck_assert_int_eq(tn_layout_of(sparse), TN_SPARSE);
    ck_assert_int_eq(tn_layout_of(slices), TN_INDEXED_SLICES);
    EXPECT_VALUES(tn_indices_of(sparse), 1, 2, 0, 1);
    EXPECT_VALUES(tn_indices_of(slices), 5, 0);
    EXPECT_SAME(tn_values_of(sparse), expected);
    EXPECT_SAME(tn_values_of(slices), expected);
}

TEST(other_ops_point_to_to_dense) {
    tn_tensor *x = with_a_repeat(VECTOR(TN_I32, 1, 2, 3));
    REFUSES(tn_add(x, x), TN_ERROR_DTYPE, "tn_to_dense");
    REFUSES(tn_sum(x, TN_ALL_AXES, 0), TN_ERROR_DTYPE, "tn_to_dense");
    REFUSES(tn_trace(x), TN_ERROR_DTYPE, "tn_to_dense");
    REFUSES(tn_exp(x), TN_ERROR_DTYPE, "i32");
}

TEST(a_shape_may_be_far_beyond_memory) {
    const int64_t side = (1LL << 31) - 1;
    tn_tensor *indices =
        TENSOR(TN_I64, TN_SHAPE(3, 2), side - 1, side - 1, 0, 5, side - 1, side - 1);
    tn_tensor *x = tn_square(tn_sparse(indices, VECTOR(TN_F64, 1, 2, 3), TN_SHAPE(side, side)));
    EXPECT_VALUES(tn_values_of(x), 16, 4);
    EXPECT_VALUES(tn_count_non_zero_sparse(x), 2);
    EXPECT_VALUES(tn_indices_of(tn_to_sparse(x)), side - 1, side - 1, 0, 5);
    REFUSES(tn_to_dense(x), TN_ERROR_SHAPE, "2^62");
}

TEST(repeats_do_not_drift) {
    enum { COUNT = 1000000 };
    tn_tensor *x = tn_sparse(tn_zeros(TN_I64, TN_SHAPE(COUNT, 1)),
                             tn_full(TN_F32, TN_SHAPE(COUNT), 0.1), TN_SHAPE(1));
    EXPECT_NEAR(tn_to_dense(x), 16 * FLT_EPSILON * 1e5, COUNT * (Real)0.1f);
}

TEST(absent_entries_add_nothing_to_a_product) {
    tn_tensor *x = with_a_repeat(VECTOR(TN_F32, 1, 2, 3));
    EXPECT_VALUES(tn_matmul(x, VECTOR(TN_F32, INFINITY, 1, 2)), 2, 8);
    EXPECT_VALUES(tn_matmul_with(x, x, TN_TRANSPOSE_B), 4, 0, 0, 16);
    EXPECT_VALUES(tn_matmul(tn_to_sparse(VECTOR(TN_F32, 0, 1)), x), 0, 0, 4);
}

static tn_tensor *square_as_f64(tn_tensor *x, void *user) {
    (void)user;
    tn_scope_begin(); /* left open on purpose */
    return tn_cast(tn_square(x), TN_F64);
}

static tn_tensor *return_user(tn_tensor *x, void *user) { return (void)x, user; }
static tn_tensor *return_argument(tn_tensor *x, void *user) { return (void)user, x; }
static tn_tensor *add_user(tn_tensor *x, void *user) { return tn_add(x, user); }

/* Unsorted entries, one row longer than any buffer, and every kind of tile. */
LOOP_TEST(a_matrix_serves_many_products, 3) {
    enum { ROWS = 70, COLUMNS = 50, ENTRIES = 6000 };
    const tn_dtype dtype = (tn_dtype[]){TN_F32, TN_C128, TN_I16}[_i];
    Array indices = host_array(TN_I64, TN_SHAPE(ENTRIES, 2));
    Array values = host_array(dtype, TN_SHAPE(ENTRIES));
    for (int64_t e = 0; e < ENTRIES; e++) {
        indices.at[2 * e] = e % 2 ? 3 : e * e % (ROWS - 1);
        indices.at[2 * e + 1] = e / 3 * 7 % COLUMNS;
        values.at[e] = e % 5 - 2 + (dtype == TN_C128 ? e % 3 * I : 0);
    }
    tn_tensor *sparse = tn_sparse(tensor_of(&indices), tensor_of(&values), TN_SHAPE(ROWS, COLUMNS));
    tn_tensor *dense = tn_to_dense(sparse);
    for (int64_t width = 1; width < 140; width += 1 + width / 4) {
        Array b = host_array(dtype, TN_SHAPE(COLUMNS, width));
        for (int64_t i = 0; i < b.count; i++) b.at[i] = i % 7 - 3;
        tn_tensor *product = tn_matmul(dense, tensor_of(&b));
        EXPECT_SAME(tn_matmul(sparse, tensor_of(&b)), product);
        tn_tensor *signs = tn_transpose(tn_cast(tn_cast(product, TN_BOOL), dtype));
        EXPECT_SAME(tn_matmul(signs, sparse), tn_matmul(signs, dense));
    }
}

TEST(a_function_sees_the_values_unmerged) {
    tn_tensor *y = tn_apply_unary(with_a_repeat(VECTOR(TN_I32, 1, 2, 3)), square_as_f64, NULL);
    EXPECT_SAME(tn_to_dense(y), TENSOR(TN_F64, TN_SHAPE(2, 3), 0, 4, 0, 0, 0, 10));
    EXPECT_SAME(tn_apply_unary(VECTOR(TN_I32, 3), square_as_f64, NULL), VECTOR(TN_F64, 9));
}

TEST(what_a_function_returns_is_only_borrowed) {
    tn_tensor *values = VECTOR(TN_F32, 1, 2, 3);
    tn_tensor *same = tn_apply_unary(values, return_argument, NULL);
    tn_tensor *replaced = tn_apply_unary(with_a_repeat(ONES(TN_I8, 3)), return_user, values);
    EXPECT_OK(tn_assign(values, tn_num(0)));
    EXPECT_VALUES(same, 1, 2, 3);
    EXPECT_VALUES(tn_values_of(replaced), 1, 2, 3);
}

TEST(a_function_keeps_its_own_errors) {
    tn_tensor *x = with_a_repeat(ONES(TN_F32, 3));
    ck_assert_ptr_null(tn_apply_unary(x, add_user, ONES(TN_F32, 2)));
    EXPECT_ERROR(TN_ERROR_SHAPE, "add:");
    REFUSES(tn_apply_unary(x, return_user, ONES(TN_F32, 2)), TN_ERROR_SHAPE, "[3] into [2]");
    REFUSES(tn_apply_unary(x, return_user, x), TN_ERROR_DTYPE, "not dense");
    REFUSES(tn_apply_unary(x, return_user, NULL), TN_ERROR_ARGUMENT, "");
    REFUSES(tn_apply_unary(x, NULL, NULL), TN_ERROR_ARGUMENT, "function");
}

/* (6 (v0 + v2))^2 + (6 v1)^2, by way of most ops that keep the layout. */
static bool differentiate_through_values(void *context) {
    (void)context;
    tn_tensor *values = tn_from_data(TN_F64, TN_SHAPE(3), (double[]){1, 2, 3}), *gradient;
    tn_tensor *rows = tn_from_data(TN_I32, TN_SHAPE(3), (int32_t[]){4, 1, 4});
    tn_tape *tape = tn_tape_begin(&values, 1);
    tn_tensor *x = tn_apply_unary(tn_indexed_slices(rows, values, TN_SHAPE(5)), add_user, values);
    x = tn_square(tripled(tn_to_sparse(x)));
    if (!tn_clip_by_global_norm(&x, 1, tn_num(1e9), &x)) return false;
    if (tn_gradients(tape, tn_values_of(x), &gradient, 1)) return false;
    stop_failing_allocations();
    EXPECT_VALUES(gradient, 288, 144, 288);
    return true;
}

TEST(gradients_pass_through_the_values_whichever_allocation_fails) {
    ck_assert_int_gt(fail_each_allocation(differentiate_through_values, NULL), 0);
}
