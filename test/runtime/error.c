/* The per-thread error and its callback. */
#include "test/harness/harness.h"

static tn_tensor *bad_product(void) { return tn_matmul(ONES(TN_F32, 2, 3), ONES(TN_F32, 4, 5)); }

TEST(an_error_stays_until_it_is_cleared_or_replaced) {
    ck_assert_ptr_null(bad_product());
    ck_assert_ptr_nonnull(tn_exp(tn_num(1)));
    ck_assert_int_eq(tn_error_code(), TN_ERROR_SHAPE);
    ck_assert_ptr_null(tn_exp(ONES(TN_I32, 1)));
    EXPECT_ERROR(TN_ERROR_DTYPE, "exp:");
    ck_assert_str_eq(tn_error_message(), "");
}

TEST(one_check_covers_an_expression) {
    ck_assert(isnan(tn_item(tn_sum(tn_add(tn_num(1), bad_product()), TN_ALL_AXES, 0))));
    EXPECT_ERROR(TN_ERROR_SHAPE, "matmul: [2, 3] by [4, 5]");
}

TEST(getters_accept_null) {
    ck_assert_int_eq(tn_dtype_of(NULL), TN_NO_DTYPE);
    ck_assert_int_eq(tn_layout_of(NULL), TN_NO_LAYOUT);
    ck_assert_int_eq(tn_shape_of(NULL).rank, TN_UNKNOWN);
    ck_assert_int_eq(tn_elements_of(NULL), TN_UNKNOWN);
    ck_assert(isnan(tn_item(NULL)));
    EXPECT_ERROR(TN_ERROR_ARGUMENT, "");
}

static void count_failure(tn_status code, const char *message, void *count) {
    ck_assert_int_eq(code, TN_ERROR_SHAPE);
    ck_assert_ptr_nonnull(strstr(message, "matmul:"));
    ++*(int *)count;
}

TEST(the_callback_runs_once_for_each_new_failure) {
    int count = 0;
    tn_set_error_callback(count_failure, &count);
    tn_exp(tn_negate(bad_product()));
    ck_assert_int_eq(count, 1);
    bad_product();
    tn_set_error_callback(NULL, NULL);
    bad_product();
    ck_assert_int_eq(count, 2);
    tn_error_clear();
}

TEST(other_code_can_set_the_error) {
    int count = 0;
    bad_product();
    tn_set_error_callback(count_failure, &count);
    ck_assert_int_eq(tn_set_error(TN_ERROR_SHAPE, "layer %d: %s", 2, tn_error_message()),
                     TN_ERROR_SHAPE);
    tn_set_error_callback(NULL, NULL);
    ck_assert_int_eq(count, 1);
    EXPECT_ERROR(TN_ERROR_SHAPE, "layer 2: matmul: [2, 3] by [4, 5]");
    tn_set_error(TN_ERROR_IO, "%2000d", 1);
    ck_assert_uint_eq(strlen(tn_error_message()), 1023);
    REFUSES(tn_set_error(TN_OK, "fine"), TN_ERROR_ARGUMENT, "0 is no error code");
}

static void *fail_elsewhere(void *unused) {
    ck_assert_int_eq(tn_error_code(), TN_OK);
    REFUSES(tn_exp(NULL), TN_ERROR_ARGUMENT, "");
    return unused;
}

TEST(errors_and_callbacks_belong_to_their_thread) {
    int count = 0;
    tn_set_error_callback(count_failure, &count);
    bad_product();
    on_new_thread(fail_elsewhere, NULL);
    tn_set_error_callback(NULL, NULL);
    ck_assert_int_eq(count, 1);
    EXPECT_ERROR(TN_ERROR_SHAPE, "matmul:");
}

TEST(the_dtype_and_shape_of_null_keep_the_first_error) {
    tn_tensor *bad = tn_matmul(ONES(TN_F32, 2, 3), ONES(TN_F32, 2, 3));
    ck_assert_ptr_null(tn_zeros(tn_dtype_of(bad), tn_shape_of(bad)));
    ck_assert_ptr_null(tn_reshape(ONES(TN_F32, 2), tn_shape_of(bad)));
    ck_assert_str_eq(tn_error_message(), "matmul: [2, 3] by [2, 3]: inner sizes differ");
    tn_error_clear();
}
