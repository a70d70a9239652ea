/* Real-time reserves. test/host/real_time.c shows that they lock and allocate nothing. */
#include "test/harness/harness.h"

enum { KIBIBYTE = 1 << 10, MEBIBYTE = 1 << 20 };

TEST(misuse_is_refused) {
    REFUSES(tn_reserve_create(0), TN_ERROR_ARGUMENT, "0");
    REFUSES(tn_reserve_create(SIZE_MAX), TN_ERROR_MEMORY, "out of memory");
    REFUSES(tn_real_time_begin(NULL), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_real_time_end(), TN_ERROR_STATE, "not in real time");
    ck_assert_uint_eq(tn_reserve_peak_bytes(NULL), 0);
    EXPECT_ERROR(TN_ERROR_ARGUMENT, "NULL");
    tn_reserve_free(NULL);

    tn_reserve *reserve = tn_reserve_create(1);
    tn_set_threads(3);
    EXPECT_OK(tn_real_time_begin(reserve));
    ck_assert_int_eq(tn_threads(), 1);
    REFUSES(tn_real_time_begin(reserve), TN_ERROR_STATE, "already");
    REFUSES(tn_reserve_create(1), TN_ERROR_STATE, "real time");
    REFUSES(tn_num(1), TN_ERROR_MEMORY, "reserve of 64");
    tn_reserve_free(reserve); /* it lasts while it is in use */
    EXPECT_OK(tn_real_time_end());
    ck_assert_int_eq(tn_threads(), 3);
}

static double loss_and_gradient(tn_tensor *w) {
    tn_scope scope = tn_scope_begin();
    tn_tape *tape = tn_tape_begin(&w, 1);
    tn_tensor *gradient = NULL;
    tn_gradients(tape, tn_softmax(tn_matmul(tn_tanh(w), tn_sin(w)), -1), &gradient, 1);
    const double value = tn_item(tn_sum(tn_abs(gradient), TN_ALL_AXES, 0));
    tn_scope_end(scope);
    return value;
}

static double in_a_reserve(size_t bytes, tn_tensor *w, size_t *peak) {
    tn_reserve *reserve = tn_reserve_create(bytes);
    EXPECT_OK(tn_real_time_begin(reserve));
    double value = 0;
    for (int block = 0; block < 3; block++) value = loss_and_gradient(w);
    EXPECT_OK(tn_real_time_end());
    *peak = tn_reserve_peak_bytes(reserve);
    tn_reserve_free(reserve);
    return value;
}

TEST(the_peak_is_just_enough_and_any_less_fails_cleanly) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *w = tn_random_normal(&rng, TN_F32, TN_SHAPE(40, 40), 0, 1);
    const double expected = loss_and_gradient(w);
    size_t needed, peak;
    ck_assert_double_eq(in_a_reserve(8 * MEBIBYTE, w, &needed), expected);
    ck_assert_double_eq(in_a_reserve(needed, w, &peak), expected);
    ck_assert_uint_eq(peak, needed);
    for (size_t bytes = needed - 64; bytes > 64; bytes = bytes * 7 / 8) {
        const size_t live = tn_live_bytes();
        ck_assert_double_nan(in_a_reserve(bytes, w, &peak));
        EXPECT_ERROR(TN_ERROR_MEMORY, "real-time reserve");
        ck_assert_uint_eq(tn_live_bytes(), live);
    }
}

TEST(freed_room_merges_whatever_the_order) {
    enum { SLOTS = 50 };
    tn_reserve *reserve = tn_reserve_create(MEBIBYTE);
    EXPECT_OK(tn_real_time_begin(reserve));
    tn_tensor *held[SLOTS] = {0};
    unsigned seed = 1;
    for (int i = 0; i < 2000; i++) {
        const int slot = rand_r(&seed) % SLOTS;
        const int32_t *old = held[slot] ? tn_data(held[slot]) : NULL;
        if (old && (old[0] != slot || old[tn_elements_of(held[slot]) - 1] != slot))
            ck_abort_msg("tensors overlap");
        tn_release(held[slot]);
        held[slot] = tn_full(TN_I32, TN_SHAPE(1 + rand_r(&seed) % 3000), slot);
    }
    for (int slot = 0; slot < SLOTS; slot++) tn_release(held[slot]);
    ck_assert_ptr_nonnull(tn_zeros(TN_U8, TN_SHAPE(MEBIBYTE - KIBIBYTE)));
    EXPECT_OK(tn_real_time_end());
    tn_reserve_free(reserve);
}

TEST(fourier_tables_stay_with_the_reserve_and_give_way) {
    tn_tensor *x = ONES(TN_F32, 1000);
    tn_reserve *reserve = tn_reserve_create(MEBIBYTE);
    for (int block = 0; block < 3; block++) {
        EXPECT_OK(tn_real_time_begin(reserve));
        if (block == 2) tn_release(tn_zeros(TN_U8, TN_SHAPE(MEBIBYTE - KIBIBYTE)));
        tn_release(tn_rfft(x, TN_AXES(0)));
        EXPECT_OK(tn_real_time_end());
    }
    tn_reserve_free(reserve);
    EXPECT_OK(tn_set_memory_limit(MEBIBYTE + MEBIBYTE / 2));
    ck_assert_ptr_nonnull(tn_zeros(TN_U8, TN_SHAPE(MEBIBYTE)));
}

static void *release_elsewhere(void *x) {
    tn_release(x);
    return NULL;
}

static void *find_it_taken(void *reserve) {
    REFUSES(tn_real_time_begin(reserve), TN_ERROR_STATE, "another thread");
    return NULL;
}

static void *exit_in_real_time(void *reserve) {
    EXPECT_OK(tn_real_time_begin(reserve));
    tn_scope_begin();
    ck_assert_ptr_nonnull(tn_zeros(TN_U8, TN_SHAPE(900 * KIBIBYTE)));
    return NULL;
}

TEST(tensors_pass_between_threads_and_outlive_the_handle) {
    tn_tensor *ordinary = tn_zeros(TN_U8, TN_SHAPE(MEBIBYTE));
    tn_reserve *reserve = tn_reserve_create(MEBIBYTE);
    on_new_thread(exit_in_real_time, reserve);
    EXPECT_OK(tn_real_time_begin(reserve));
    on_new_thread(find_it_taken, reserve);
    tn_release(ordinary);
    for (int i = 0; i < 3; i++)
        on_new_thread(release_elsewhere, tn_persist(tn_zeros(TN_U8, TN_SHAPE(900 * KIBIBYTE))));
    tn_tensor *kept = VECTOR(TN_F32, 1, 2);
    EXPECT_OK(tn_real_time_end());
    tn_reserve_free(reserve);
    ck_assert_uint_eq(tn_live_bytes(), 8);
    EXPECT_VALUES(tn_add(kept, kept), 2, 4);

    /* The reserve counts against the limit until its last tensor goes. */
    EXPECT_OK(tn_set_memory_limit(MEBIBYTE + MEBIBYTE / 2));
    REFUSES(tn_zeros(TN_U8, TN_SHAPE(MEBIBYTE)), TN_ERROR_MEMORY, "limit");
    tn_release(kept);
    ck_assert_ptr_nonnull(tn_zeros(TN_U8, TN_SHAPE(MEBIBYTE)));
}
