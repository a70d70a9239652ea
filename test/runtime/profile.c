#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#include "test/harness/harness.h"

/* Two products of [4, 8] by [8, 8], a loss, and their gradients. */
static tn_profile *profile_a_step(size_t events) {
    tn_tensor *x = tn_full(TN_F32, TN_SHAPE(4, 8), 1);
    tn_tensor *weights = tn_full(TN_F32, TN_SHAPE(8, 8), 0.5);
    tn_tape *tape = tn_tape_begin(&weights, 1);
    EXPECT_OK(tn_profile_start(events));
    tn_tensor *loss = tn_mean_squared_error(tn_matmul(tn_matmul(x, weights), weights), x);
    tn_tensor *gradient = NULL;
    EXPECT_OK(tn_gradients(tape, loss, &gradient, 1));
    return tn_profile_stop();
}

static tn_profile_row row_of(const tn_profile *profile, const char *name, bool backward) {
    for (size_t i = 0; i < tn_profile_row_count(profile); i++) {
        const tn_profile_row *row = tn_profile_row_at(profile, i);
        if (row->backward == backward && strcmp(row->name, name) == 0) return *row;
    }
    return (tn_profile_row){0};
}

static char *text_of(const tn_profile *profile, tn_status (*write)(FILE *, const tn_profile *)) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    EXPECT_OK(write(stream, profile));
    ck_assert_int_eq(fclose(stream), 0);
    return text;
}

TEST(rows_keep_forward_and_backward_apart) {
    tn_profile *profile = profile_a_step(0);
    const int64_t product_bytes = (32 + 64 + 32) * sizeof(float);
    ck_assert_int_eq(row_of(profile, "matmul", false).calls, 2);
    ck_assert_int_eq(row_of(profile, "matmul", false).bytes, 2 * product_bytes);
    ck_assert_int_eq(row_of(profile, "matmul", true).calls, 2);
    ck_assert_int_ge(row_of(profile, "matmul", true).bytes, 3 * product_bytes);
    ck_assert_int_eq(row_of(profile, "mean_squared_error", false).calls, 1);
    ck_assert_int_eq(row_of(profile, "subtract", false).calls, 0);
    const size_t count = tn_profile_row_count(profile);
    for (size_t i = 1; i < count; i++)
        ck_assert_int_ge(tn_profile_row_at(profile, i - 1)->nanoseconds,
                         tn_profile_row_at(profile, i)->nanoseconds);
    ck_assert_int_ge(tn_profile_row_at(profile, count - 1)->nanoseconds, 0);
    REFUSES(tn_profile_row_at(profile, count), TN_ERROR_RANGE, "not below the count");
    REFUSES(tn_profile_row_at(NULL, 0), TN_ERROR_ARGUMENT, "NULL");
    ck_assert_uint_eq(tn_profile_row_count(NULL), 0);
    EXPECT_ERROR(TN_ERROR_ARGUMENT, "profile_row_count");
    char *table = text_of(profile, tn_profile_fprint);
    ck_assert_ptr_nonnull(strstr(table, "matmul                     backward          2"));
    free(table);
    tn_profile_free(profile);
}

static yajl_val field(yajl_val object, const char *key, yajl_type type) {
    yajl_val value = yajl_tree_get(object, (const char *[]){key, NULL}, type);
    ck_assert_msg(value, "the trace lacks %s", key);
    return value;
}

LOOP_TEST(the_trace_is_json_with_the_events_that_fit, 2) {
    tn_profile *profile = profile_a_step(_i ? 1000 : 2);
    char *text = text_of(profile, tn_profile_write_trace);
    yajl_val trace = yajl_tree_parse(text, NULL, 0);
    yajl_val events = field(trace, "traceEvents", yajl_t_array);
    const long long dropped =
        field(field(trace, "otherData", yajl_t_object), "dropped_events", yajl_t_number)
            ->u.number.i;
    ck_assert(_i ? dropped == 0 && strstr(text, "\"matmul backward\"")
                 : dropped > 0 && events->u.array.len == 2);
    double previous_end = 0;
    for (size_t i = 0; i < events->u.array.len; i++) {
        yajl_val event = events->u.array.values[i];
        const double start = field(event, "ts", yajl_t_number)->u.number.d;
        const double length = field(event, "dur", yajl_t_number)->u.number.d;
        ck_assert_str_eq(field(event, "ph", yajl_t_string)->u.string, "X");
        ck_assert_double_ge(start + length + 1e-6, previous_end);
        previous_end = start + length;
    }
    yajl_tree_free(trace);
    free(text);
    tn_profile_free(profile);
}

static void expect_failure(tn_status status, tn_status expected) {
    ck_assert_int_eq(status, expected);
    ck_assert_int_eq(tn_error_code(), expected);
    tn_error_clear();
}

TEST(misuse_is_refused) {
    ck_assert_ptr_null(tn_profile_stop());
    expect_failure(tn_error_code(), TN_ERROR_STATE);
    expect_failure(tn_profile_start(SIZE_MAX), TN_ERROR_MEMORY);
    expect_failure(tn_profile_fprint(stdout, NULL), TN_ERROR_ARGUMENT);
    EXPECT_OK(tn_profile_start(1));
    expect_failure(tn_profile_start(1), TN_ERROR_STATE);
    tn_profile *profile = tn_profile_stop();
    expect_failure(tn_profile_write_trace(NULL, profile), TN_ERROR_ARGUMENT);
    FILE *full = fopen("/dev/full", "w");
    expect_failure(tn_profile_fprint(full, profile), TN_ERROR_IO);
    (void)fclose(full);
    tn_profile_free(profile);
}
