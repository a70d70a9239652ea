/* A forked child uses the library, whatever the parent's other threads were doing in it. */
#include "model.h"
#include "process.h"
#include "test/harness/files.h"

typedef struct {
    Model model;
    uint64_t expected;
} Work;

static bool differentiate(void *context) {
    const Work *work = context;
    return hash_of_gradients(&work->model) == work->expected;
}

static bool differentiate_on_a_new_pool(void *work) {
    return differentiate(work) && process_status("Threads") > 1;
}

static bool differentiate_and_fork_again(void *work) {
    Crowd crowd;
    start_crowd(&crowd, 1, differentiate, work);
    return stop_crowd(&crowd) && child_succeeded(start_child(differentiate_on_a_new_pool, work));
}

static bool take_every_lock(void *unused) {
    (void)unused;
    tn_release(tn_zeros(TN_U8, TN_SHAPE(100000)));
    for (int i = 0; i < 100; i++) tn_trim_cache();
    for (int i = 0; i < 100; i++) tn_reset_peak_bytes();
    return !tn_error_code();
}

TEST(a_child_computes_while_other_threads_were_inside) {
    Work work = {.model = new_model(16)};
    tn_set_threads(3);
    work.expected = hash_of_gradients(&work.model);
    Crowd workers, lockers;
    start_crowd(&workers, 1, differentiate, &work);
    start_crowd(&lockers, 1, take_every_lock, NULL);
    for (int i = 0; i < 10; i++)
        ck_assert(child_succeeded(start_child(differentiate_and_fork_again, &work)));
    ck_assert(stop_crowd(&workers) && stop_crowd(&lockers));
}

static bool multiply(void *unused) {
    (void)unused;
    return large_product_is_right();
}

TEST(a_child_multiplies_while_a_large_product_was_in_flight) {
    tn_set_threads(2);
    Crowd crowd;
    start_crowd(&crowd, 1, multiply, NULL);
    for (int i = 0; i < 2; i++) ck_assert(child_succeeded(start_child(multiply, NULL)));
    ck_assert(stop_crowd(&crowd));
}

static bool read_often(void *bundle) {
    for (int i = 0; i < 2000 && !tn_error_code(); i++) tn_release(tn_bundle_get(bundle, "x"));
    return !tn_error_code();
}

/* They share the file's offset, and a read from the wrong place fails the checksum. */
TEST(parent_and_child_read_one_archive) {
    enter_scratch_folder();
    EXPECT_OK(save_x("x.npz", counting(TN_F32, TN_SHAPE(5000))));
    tn_bundle *bundle = tn_bundle_load("x.npz");
    const pid_t child = start_child(read_often, bundle);
    ck_assert_msg(read_often(bundle), "%s", tn_error_message());
    ck_assert(child_succeeded(child));
    tn_bundle_free(bundle);
}
