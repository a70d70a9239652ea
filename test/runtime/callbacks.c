/* Callbacks that call back into the library. */
#include <string.h>

#include "test/harness/harness.h"

static void fail_and_clear(tn_status code, const char *message, void *calls) {
    (void)code;
    (void)message;
    ++*(int *)calls;
    tn_set_threads(-1);
    tn_error_clear();
}

TEST(an_error_callback_cannot_hide_or_repeat_the_error) {
    int calls = 0;
    tn_set_error_callback(fail_and_clear, &calls);
    ck_assert_int_eq(tn_assign(ONES(TN_F32, 2), ONES(TN_F32, 3)), TN_ERROR_SHAPE);
    tn_set_error_callback(NULL, NULL);
    ck_assert_int_eq(calls, 1);
    ck_assert_ptr_nonnull(strstr(tn_error_message(), "assign: [3]"));
    tn_error_clear();
}

static void end_scope(void *scope) { tn_scope_end(*(tn_scope *)scope); }

TEST(a_release_callback_cannot_end_the_closing_scope_again) {
    float value = 1;
    tn_scope scope = tn_scope_begin();
    tn_wrap(TN_F32, TN_SCALAR, NULL, &value, end_scope, &scope);
    tn_scope_end(scope);
    ck_assert_int_eq(tn_error_code(), TN_ERROR_STATE);
    tn_error_clear();
}
