/* Caps on memory, which OpenBLAS answers by retrying for ever. */
#include <sys/resource.h>

#include "model.h"
#include "process.h"
#include "test/harness/harness.h"

static void cap(int resource, rlim_t bytes) {
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(resource, &limit), 0);
    limit.rlim_cur = bytes;
    ck_assert_int_eq(setrlimit(resource, &limit), 0);
}

static void leave_room(int resource, rlim_t kibibytes) {
    const rlim_t used = (rlim_t)process_status(resource == RLIMIT_AS ? "VmSize" : "VmData");
    cap(resource, (used + kibibytes) << 10);
}

/* The second time, OpenBLAS is loaded already, and has a buffer for only one of the threads. */
LOOP_TEST(a_large_product_needs_no_room_for_openblas, 2) {
    if (_i) ck_assert(large_product_is_right());
    tn_set_threads(3);
    leave_room(_i ? RLIMIT_DATA : RLIMIT_AS, 60 << 10);
    ck_assert_msg(large_product_is_right(), "%s", tn_error_message());
}

TEST(any_cap_gives_the_answer_or_a_clean_error) {
    const Model model = new_model(32);
    tn_set_cache_capacity(0);
    tn_set_threads(4);
    uint64_t capped = 0;
    int refusals = 0;
    for (rlim_t room = 256; !capped; room += 256) {
        leave_room(RLIMIT_AS, room);
        capped = hash_after_training(&model, 1);
        cap(RLIMIT_AS, RLIM_INFINITY);
        if (!capped) EXPECT_ERROR(TN_ERROR_MEMORY, "out of memory");
        refusals += !capped;
    }
    ck_assert_int_gt(refusals, 0);
    ck_assert_uint_eq(hash_after_training(&model, 1), capped);
}
