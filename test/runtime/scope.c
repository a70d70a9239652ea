/* Scopes and ownership. */
#include "test/harness/harness.h"

COVERS(keep)
COVERS(persist)

static void count_release(void *count) { ++*(int *)count; }

/* A tensor that adds 1 to `count` when it is freed. */
static tn_tensor *tracked(int *count) {
    static float value;
    return tn_wrap(TN_F32, TN_SCALAR, NULL, &value, count_release, count);
}

TEST(release_ends_a_handle_once) {
    int freed = 0;
    tn_scope scope = tn_scope_begin();
    tn_tensor *x[] = {tracked(&freed), tracked(&freed), tracked(&freed)};
    tn_release(x[1]);
    ck_assert_int_eq(freed, 1);
    tn_scope_end(scope);
    ck_assert_int_eq(freed, 3);
    tn_release(NULL);
    ck_assert(!tn_keep(NULL) && !tn_persist(NULL));
    tn_error_clear();
}

TEST(keep_passes_a_handle_one_scope_out_from_its_owner) {
    int freed = 0;
    tn_scope outer = tn_scope_begin(), middle = tn_scope_begin();
    tn_tensor *x = tracked(&freed);
    tn_scope_begin();
    ck_assert_ptr_eq(tn_keep(x), x);
    tn_keep(tracked(&freed));
    tn_scope_end(middle);
    ck_assert_int_eq(freed, 1);
    tn_scope_end(outer);
    ck_assert_int_eq(freed, 2);
}

static void *release_handle(void *x) {
    tn_release(x);
    return NULL;
}

TEST(a_persisted_handle_is_released_on_any_thread) {
    int freed = 0;
    tn_scope scope = tn_scope_begin();
    tn_scope_begin();
    tn_tensor *x = tn_persist(tracked(&freed));
    tn_scope_end(scope);
    ck_assert_int_eq(freed, 0);
    on_new_thread(release_handle, x);
    ck_assert_int_eq(freed, 1);
}

TEST(scopes_nest_deeply_and_close_inner_ones) {
    enum { DEPTH = 1000 };
    tn_scope ids[DEPTH];
    int freed = 0;
    for (int i = 0; i < DEPTH; i++) {
        ids[i] = tn_scope_begin();
        tracked(&freed);
    }
    tn_scope_end(ids[600]);
    ck_assert_int_eq(freed, 400);
    tn_scope_end(ids[0]);
    ck_assert_int_eq(freed, DEPTH);
}

static void *end_foreign_scope(void *scope) {
    tn_scope_begin();
    tn_scope_end(*(tn_scope *)scope);
    EXPECT_ERROR(TN_ERROR_STATE, "scope_end:");
    return NULL;
}

TEST(a_stale_or_foreign_id_closes_nothing) {
    int freed = 0;
    tn_scope stale = tn_scope_begin();
    tn_scope_end(stale);
    tn_scope open = tn_scope_begin();
    ck_assert(stale > 0 && open > 0 && open != stale);
    tracked(&freed);
    tn_scope_end(stale);
    EXPECT_ERROR(TN_ERROR_STATE, "scope_end:");
    on_new_thread(end_foreign_scope, &open);
    ck_assert_int_eq(freed, 0);
    tn_scope_end(open);
}

static void *leave_scopes_open(void *freed) {
    tn_tensor *unscoped = tracked(freed);
    for (int i = 0; i < 40; i++) {
        tn_scope_begin();
        tn_tensor *x = tracked(freed);
        tn_tape_begin(&x, 1);
    }
    tn_release(unscoped);
    return NULL;
}

TEST(a_thread_closes_its_scopes_on_exit) {
    int freed = 0;
    on_new_thread(leave_scopes_open, &freed);
    ck_assert_int_eq(freed, 41);
}

static bool open_deep_scopes(void *unused) {
    (void)unused;
    for (int i = 0; i < 200; i++)
        if (tn_scope_begin() == 0 || !tn_num(i)) return false;
    return true;
}

TEST(deep_scopes_survive_failed_allocations) {
    ck_assert_int_gt(fail_each_allocation(open_deep_scopes, NULL), 0);
}

TEST(a_second_release_cannot_take_the_reference_of_a_view) {
    int freed = 0;
    tn_tensor *x = tracked(&freed), *view = tn_expand_dims(x, 0);
    tn_release(x);
    tn_release(x);
    EXPECT_ERROR(TN_ERROR_STATE, "released already");
    ck_assert_int_eq(freed, 0);
    tn_release(view);
    ck_assert_int_eq(freed, 1);
}
