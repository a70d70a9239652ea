/* Many threads of the host's in the library at once. `make test-threads` runs these under
 * ThreadSanitizer too. */
#include "model.h"
#include "process.h"
#include "test/harness/files.h"

typedef struct {
    Model model;
    uint64_t of_gradients, after_training;
} Shared;

static bool tape_and_train(void *context) {
    const Shared *shared = context;
    return hash_of_gradients(&shared->model) == shared->of_gradients &&
           hash_after_training(&shared->model, 2) == shared->after_training;
}

static bool change_settings(void *unused) {
    (void)unused;
    for (int i = 0; i < 4; i++) {
        tn_set_threads(4 - i);
        tn_set_cache_capacity((size_t)i << 20);
        tn_set_memory_limit(tn_live_bytes() + tn_peak_bytes() + (1 << 30));
        tn_set_allocator(NULL);
        tn_reset_peak_bytes();
        tn_trim_cache();
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return !tn_error_code();
}

LOOP_TEST(threads_tape_shared_weights_while_settings_stay_or_change, 2) {
    Shared shared = {.model = new_model(16)};
    shared.of_gradients = hash_of_gradients(&shared.model);
    shared.after_training = hash_after_training(&shared.model, 2);
    tn_set_threads(3);
    Crowd workers, meddlers;
    start_crowd(&meddlers, _i, change_settings, NULL);
    start_crowd(&workers, 6, tape_and_train, &shared);
    ck_assert(tape_and_train(&shared));
    ck_assert(stop_crowd(&workers) && stop_crowd(&meddlers));
}

TEST(a_training_run_has_equal_bits_on_any_number_of_threads) {
    const Model model = new_model(64);
    const uint64_t alone = hash_after_training(&model, 10);
    ck_assert_uint_ne(alone, hash_after_training(&model, 0));
    static const int counts[] = {2, 3, 8};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        tn_set_threads(counts[i]);
        ck_assert_uint_eq(hash_after_training(&model, 10), alone);
    }
    ck_assert_int_ge(process_status("Threads"), 8);
}

/* Leaves a view for another thread, and takes one that may be the last of its storage. */
static bool swap_views(void *context) {
    _Atomic(tn_tensor *) *slot = context;
    bool right = true;
    for (int i = 0; i < 500; i++) {
        tn_tensor *own = tn_full(TN_F32, TN_SHAPE(1 + i % 8 * 4000), 3);
        tn_tensor *taken = atomic_exchange(slot, tn_slice(own, 0, 0, 1, 1));
        right &= tn_item(taken) == 3;
        tn_release(taken);
        tn_release(own);
    }
    return right;
}

TEST(storage_is_freed_by_whichever_thread_is_last) {
    _Atomic(tn_tensor *) slot = tn_persist(SCALAR(TN_F32, 3));
    Crowd crowd;
    start_crowd(&crowd, 4, swap_views, &slot);
    ck_assert(stop_crowd(&crowd));
    tn_release(slot);
}

typedef struct {
    tn_bundle *bundle;
    uint64_t hash;
} OpenFile;

static bool read_entry(void *context) {
    const OpenFile *file = context;
    bool right = true;
    for (int i = 0; i < 10; i++) {
        tn_tensor *x = tn_bundle_get(file->bundle, "x");
        right &= hash_of(x) == file->hash;
        tn_release(x);
    }
    return right;
}

LOOP_TEST(threads_read_one_bundle, 3) {
    const char *path = (const char *[]){"x.npy", "x.npz", "x.safetensors"}[_i];
    enter_scratch_folder();
    tn_tensor *x = counting(TN_F32, TN_SHAPE(20000));
    EXPECT_OK(save_x(path, x));
    OpenFile file = {tn_bundle_load(path), hash_of(x)};
    Crowd crowd;
    start_crowd(&crowd, 4, read_entry, &file);
    ck_assert(stop_crowd(&crowd));
    tn_bundle_free(file.bundle);
}

static atomic_int blocks;
static pthread_key_t late_key;

static void *allocate_counted(size_t bytes, void *user) {
    (void)user;
    atomic_fetch_add_explicit(&blocks, 1, memory_order_relaxed);
    return aligned_alloc(64, bytes);
}

static void release_counted(void *block, size_t bytes, void *user) {
    (void)bytes, (void)user;
    atomic_fetch_sub_explicit(&blocks, 1, memory_order_relaxed);
    free(block);
}

/* A profile, a tape outside any scope, scopes deep enough to take memory, and a full cache. */
static void leave_everything_open(void *weights) {
    tn_tensor *source = weights;
    tn_profile_start(100);
    tn_tape_begin(&source, 1);
    for (int i = 0; i < 40; i++) {
        tn_scope_begin();
        tn_tape_begin(&source, 1);
        tn_release(tn_tile(tn_exp(source), TN_SHAPE(1 + i)));
    }
}

/* The key is younger than the library's, so its destructor runs after the library has cleaned up.
 */
static bool exit_untidily(void *weights) {
    if (pthread_getspecific(late_key)) return true;
    leave_everything_open(weights);
    return pthread_setspecific(late_key, weights) == 0 && !tn_error_code();
}

TEST(threads_that_exit_leave_nothing_behind) {
    tn_tensor *weights = ONES(TN_F32, 100);
    const size_t before = tn_live_bytes();
    ck_assert_int_eq(pthread_key_create(&late_key, leave_everything_open), 0);
    tn_set_cache_capacity(1 << 30);
    tn_set_allocator(&(tn_allocator){.allocate = allocate_counted, .release = release_counted});
    for (int round = 0; round < 3; round++) {
        Crowd crowd;
        start_crowd(&crowd, 4, exit_untidily, weights);
        ck_assert(stop_crowd(&crowd));
    }
    ck_assert_uint_eq(tn_live_bytes(), before);
    ck_assert_int_gt(blocks, 0);
    tn_set_allocator(NULL);
    ck_assert_int_eq(blocks, 0);
}
