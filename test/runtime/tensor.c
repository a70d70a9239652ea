/* Makers, wrapping, number scalars and assignment. */
#include "test/harness/harness.h"

COVERS(from_data)
COVERS(wrap)
COVERS(num)
COVERS(int)
COVERS(zeros)
COVERS(full)
COVERS(ones)
COVERS(eye)
COVERS(empty)
COVERS(empty_like)

TEST(makers_serve_every_plain_dtype) {
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_C128; dtype++) {
        tn_tensor *ones = tn_full(dtype, TN_SHAPE(3, 1), 1);
        EXPECT_TYPE(ones, dtype, TN_SHAPE(3, 1));
        EXPECT_VALUES(ones, 1, 1, 1);
        ck_assert_int_eq(tn_elements_of(ones), 3);
        ck_assert_int_eq(tn_layout_of(ones), TN_DENSE);
        tn_release(ones);
        EXPECT_VALUES(tn_zeros(dtype, TN_SHAPE(3)), 0, 0, 0);
        EXPECT_TYPE(tn_from_data(dtype, TN_SHAPE(2, 0), NULL), dtype, TN_SHAPE(2, 0));
    }
    EXPECT_VALUES(tn_from_data(TN_BOOL, TN_SHAPE(3), (uint8_t[]){0, 2, 255}), 0, 1, 1);
    EXPECT_VALUES(tn_full(TN_BOOL, TN_SCALAR, 0.5), 1);
}

TEST(makers_refuse_bad_arguments) {
    REFUSES(tn_zeros(TN_QU8, TN_SHAPE(2)), TN_ERROR_DTYPE, "tn_quantize");
    REFUSES(tn_zeros(TN_NO_DTYPE, TN_SHAPE(2)), TN_ERROR_DTYPE, "");
    REFUSES(tn_zeros(TN_F32, TN_SHAPE(2, TN_UNKNOWN)), TN_ERROR_SHAPE, "");
    REFUSES(tn_zeros(TN_F32, (tn_shape){.rank = TN_MAX_RANK + 1}), TN_ERROR_SHAPE, "");
    REFUSES(tn_zeros(TN_F32, TN_SHAPE(INT64_MAX, 4)), TN_ERROR_SHAPE, "");
    REFUSES(tn_from_data(TN_F32, TN_SHAPE(2), NULL), TN_ERROR_ARGUMENT, "");
    REFUSES(tn_full(TN_U8, TN_SCALAR, 256), TN_ERROR_RANGE, "256");
    REFUSES(tn_full(TN_I64, TN_SCALAR, 0x1p63), TN_ERROR_RANGE, "i64");
    REFUSES(tn_full(TN_I32, TN_SCALAR, 0.5), TN_ERROR_RANGE, "0.5");
    REFUSES(tn_full(TN_F16, TN_SCALAR, 1e5), TN_ERROR_RANGE, "f16");
}

TEST(an_empty_tensor_is_for_filling) {
    tn_tensor *x = tn_empty(TN_I16, TN_SHAPE(2, 1));
    EXPECT_OK(tn_assign(x, tn_int(255)));
    EXPECT_VALUES(x, 255, 255);
    EXPECT_TYPE(tn_empty_like(x), TN_I16, TN_SHAPE(2, 1));
    tn_release(x); /* its block is the next to be used */
    EXPECT_VALUES(tn_empty(TN_BOOL, TN_SHAPE(4)), 0, 0, 0, 0);
    REFUSES(tn_empty(TN_QU8, TN_SHAPE(2)), TN_ERROR_DTYPE, "tn_quantize");
    REFUSES(tn_empty(TN_F32, TN_SHAPE(-2)), TN_ERROR_SHAPE, "");
    REFUSES(tn_empty_like(NULL), TN_ERROR_ARGUMENT, "");
}

TEST(dim_counts_from_either_end) {
    const tn_tensor *x = ONES(TN_F32, 2, 0, 5);
    ck_assert(tn_dim(x, 0) == 2 && tn_dim(x, 1) == 0 && tn_dim(x, -1) == 5 && tn_dim(x, -3) == 2);
    ck_assert(tn_dtype_of(x) == TN_F32 && tn_shape_of(x).rank == 3 && tn_is_contiguous(x));
    ck_assert_int_eq(tn_dim(x, 3), TN_UNKNOWN);
    EXPECT_ERROR(TN_ERROR_SHAPE, "dim:");
    ck_assert_int_eq(tn_dim(NULL, 0), TN_UNKNOWN);
    EXPECT_ERROR(TN_ERROR_ARGUMENT, "dim:");
}

TEST(reading_checks_sizes) {
    float buffer[2];
    REFUSES(tn_read(ONES(TN_F32, 3), buffer, sizeof buffer), TN_ERROR_ARGUMENT, "");
    ck_assert(tn_item(TENSOR(TN_I16, TN_SHAPE(1, 1), -7)) == -7);
    ck_assert(isnan(tn_item(ONES(TN_F32, 2))));
    EXPECT_ERROR(TN_ERROR_SHAPE, "item:");
    ck_assert(isnan(tn_item(ONES(TN_C64, 1))));
    EXPECT_ERROR(TN_ERROR_DTYPE, "item:");
}

static void count_release(void *count) { ++*(int *)count; }

TEST(wrap_borrows_until_the_last_view_is_gone) {
    float data[] = {1, 2, 3, 4};
    int released = 0;
    tn_tensor *x =
        tn_wrap(TN_F32, TN_SHAPE(2, 2), (int64_t[]){0, -2}, data + 3, count_release, &released);
    tn_tensor *view = tn_transpose(x);
    ck_assert_uint_eq(tn_live_bytes(), 0);
    data[1] = 9;
    tn_release(x);
    EXPECT_VALUES(view, 4, 4, 9, 9);
    ck_assert_int_eq(released, 0);
    tn_release(view);
    ck_assert_int_eq(released, 1);

    REFUSES(tn_wrap(TN_F32, TN_SHAPE(1), NULL, (char *)data + 1, count_release, &released),
            TN_ERROR_ARGUMENT, "align");
    REFUSES(tn_wrap(TN_F32, TN_SHAPE(1), NULL, NULL, count_release, &released), TN_ERROR_ARGUMENT,
            "");
    ck_assert_int_eq(released, 1);
}

TEST(number_scalars_take_the_other_dtype) {
    for (tn_dtype dtype = TN_I8; dtype <= TN_C128; dtype++)
        EXPECT_SAME(tn_subtract(tn_num(5), tn_add(ONES(dtype, 2), tn_int(2))), VECTOR(dtype, 2, 2));
    EXPECT_SAME(tn_add(tn_int(1), tn_num(2)), SCALAR(TN_F64, 3));
    EXPECT_SAME(tn_add(tn_int(INT64_MAX - 1), tn_int(1)), SCALAR(TN_I64, INT64_MAX));
    EXPECT_SAME(tn_where(VECTOR(TN_BOOL, 1, 0), tn_int(1), tn_int(2)), VECTOR(TN_I64, 1, 2));
    REFUSES(tn_add(tn_negate(tn_num(1)), ONES(TN_F32, 1)), TN_ERROR_DTYPE, "f64");
}

TEST(number_scalars_must_fit) {
    REFUSES(tn_add(ONES(TN_I32, 1), tn_num(0.5)), TN_ERROR_RANGE, "0.5");
    REFUSES(tn_add(ONES(TN_U8, 1), tn_int(-1)), TN_ERROR_RANGE, "-1");
    REFUSES(tn_add(ONES(TN_F32, 1), tn_num(1e300)), TN_ERROR_RANGE, "f32");
    REFUSES(tn_equal(ONES(TN_BOOL, 1), tn_int(1)), TN_ERROR_DTYPE, "bool");
}

TEST(assign_broadcasts_and_allows_overlap) {
    tn_tensor *x = VECTOR(TN_I32, 1, 2, 3, 4), *square = tn_reshape(x, TN_SHAPE(2, 2));
    EXPECT_OK(tn_assign(square, tn_transpose(square)));
    EXPECT_VALUES(x, 1, 3, 2, 4);
    EXPECT_OK(tn_assign(x, tn_flip(x, TN_ALL_AXES)));
    EXPECT_VALUES(x, 4, 2, 3, 1);
    EXPECT_OK(tn_assign(tn_slice(x, 0, 1, 4, 1), tn_slice(x, 0, 0, 3, 1)));
    EXPECT_VALUES(x, 4, 4, 2, 3);
    EXPECT_OK(tn_assign(square, tn_slice(x, 0, 1, 3, 1)));
    EXPECT_VALUES(x, 4, 2, 4, 2);
}

TEST(assign_sees_overlap_between_separate_wraps) {
    int32_t data[] = {1, 2, 3};
    tn_tensor *x = tn_wrap(TN_I32, TN_SHAPE(3), NULL, data, NULL, NULL);
    EXPECT_OK(tn_assign(x, tn_wrap(TN_I32, TN_SHAPE(3), (int64_t[]){-1}, data + 2, NULL, NULL)));
    EXPECT_VALUES(x, 3, 2, 1);
}

TEST(assign_refuses_bad_destinations) {
    float data[3] = {0};
    tn_tensor *x = ONES(TN_F32, 2);
    tn_tensor *woven = tn_wrap(TN_F32, TN_SHAPE(2, 2), (int64_t[]){1, 1}, data, NULL, NULL);
    REFUSES(tn_assign(woven, x), TN_ERROR_ARGUMENT, "overlap");
    REFUSES(tn_assign(tn_broadcast_to(x, TN_SHAPE(2, 2)), tn_num(0)), TN_ERROR_ARGUMENT, "overlap");
    REFUSES(tn_assign(tn_num(1), tn_num(0)), TN_ERROR_ARGUMENT, "");
    REFUSES(tn_assign(x, ONES(TN_F32, 2, 2)), TN_ERROR_SHAPE, "[2, 2]");
    REFUSES(tn_assign(x, ONES(TN_F64, 2)), TN_ERROR_DTYPE, "f64");
    EXPECT_VALUES(x, 1, 1);
}

TEST(ones_and_eye_serve_every_plain_dtype) {
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_C128; dtype++) {
        EXPECT_SAME(tn_ones(dtype, TN_SHAPE(2)), VECTOR(dtype, 1, 1));
        EXPECT_SAME(tn_eye(dtype, 2, 3), TENSOR(dtype, TN_SHAPE(2, 3), 1, 0, 0, 0, 1, 0));
        EXPECT_VALUES(tn_eye(dtype, 3, 2), 1, 0, 0, 1, 0, 0);
        EXPECT_VALUES(tn_eye(dtype, 3, 1), 1, 0, 0);
        EXPECT_TYPE(tn_eye(dtype, 0, 2), dtype, TN_SHAPE(0, 2));
    }
    REFUSES(tn_ones(TN_QU8, TN_SHAPE(2)), TN_ERROR_DTYPE, "tn_quantize");
    REFUSES(tn_eye(TN_F32, 2, -2), TN_ERROR_SHAPE, "negative");
    REFUSES(tn_eye(TN_F32, INT64_MAX, INT64_MAX), TN_ERROR_SHAPE, "limit");
}

TEST(pointers_and_strides_reach_every_element) {
    tn_tensor *x = TENSOR(TN_I32, TN_SHAPE(2, 3), 1, 2, 3, 4, 5, 6);
    tn_tensor *view = tn_flip(tn_transpose(x), TN_AXES(0));
    ck_assert(tn_is_contiguous(x) && !tn_is_contiguous(view));
    int64_t strides[TN_MAX_RANK];
    EXPECT_OK(tn_strides_of(view, strides));
    ck_assert(strides[0] == -1 && strides[1] == 3);
    ck_assert_int_eq(*(const int32_t *)tn_data(view), 3);
    ((int32_t *)tn_mutable_data(view))[2 * strides[0] + strides[1]] = 0;
    EXPECT_VALUES(x, 1, 2, 3, 0, 5, 6);
    ck_assert_ptr_nonnull(tn_data(tn_wrap(TN_F32, TN_SHAPE(0), NULL, NULL, NULL, NULL)));

    REFUSES(tn_mutable_data(tn_broadcast_to(x, TN_SHAPE(2, 2, 3))), TN_ERROR_ARGUMENT, "overlaps");
    REFUSES(tn_mutable_data(tn_num(1)), TN_ERROR_ARGUMENT, "number scalar");
    REFUSES(tn_data(NULL), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_strides_of(x, NULL), TN_ERROR_ARGUMENT, "NULL");
    ck_assert(!tn_is_contiguous(NULL));
    EXPECT_ERROR(TN_ERROR_ARGUMENT, "is_contiguous");
}

LOOP_TEST(accumulating_follows_the_rules_of_assign, TN_C128 - TN_I8 + 1) {
    const tn_dtype dtype = (tn_dtype)(TN_I8 + _i);
    tn_tensor *x = TENSOR(dtype, TN_SHAPE(2, 2), 1, 2, 3, 4);
    EXPECT_OK(tn_assign_add(x, tn_transpose(x)));
    EXPECT_VALUES(x, 2, 5, 5, 8);
    EXPECT_OK(tn_assign_subtract(tn_transpose(x), VECTOR(dtype, 1, 2)));
    EXPECT_VALUES(x, 1, 4, 3, 6);
    EXPECT_OK(tn_assign_add(tn_slice(x, 1, 1, 2, 1), tn_num(10)));
    EXPECT_VALUES(x, 1, 14, 3, 16);
    REFUSES(tn_assign_add(x, ONES(dtype, 3)), TN_ERROR_SHAPE, "[3]");
    REFUSES(tn_assign_subtract(x, ONES(TN_BOOL, 2)), TN_ERROR_DTYPE, "bool");
    REFUSES(tn_assign_add(ONES(TN_BOOL, 2), ONES(TN_BOOL, 2)), TN_ERROR_DTYPE, "bool");
    REFUSES(tn_assign_add(tn_broadcast_to(x, TN_SHAPE(2, 2, 2)), x), TN_ERROR_ARGUMENT, "overlaps");
}

LOOP_TEST(every_kind_of_write_makes_a_tape_stale, 3) {
    tn_tensor *x = ONES(TN_F32, 2), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *y = tn_multiply(x, x);
    ck_assert_ptr_nonnull(tn_data(x));
    EXPECT_OK(tn_gradients(tape, y, &gradient, 1));
    if (_i == 0)
        ck_assert_ptr_nonnull(tn_mutable_data(x));
    else
        EXPECT_OK((_i == 1 ? tn_assign_add : tn_assign_subtract)(x, gradient));
    REFUSES(tn_gradients(tape, y, &gradient, 1), TN_ERROR_STATE, "written");
}

TEST(reading_a_view_into_its_own_memory) {
    enum { SIDE = 200 };
    static int32_t values[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) values[i] = i;
    tn_tensor *x = tn_wrap(TN_I32, TN_SHAPE(SIDE, SIDE), NULL, values, NULL, NULL);
    EXPECT_OK(tn_read(tn_transpose(x), values, sizeof values));
    int wrong = 0;
    for (int i = 0; i < SIDE * SIDE; i++) wrong += values[i] != i % SIDE * SIDE + i / SIDE;
    ck_assert_int_eq(wrong, 0);
}
