/* Any byte but 0 is true. The records see to each op; this is the way in and out. */
#include "test/harness/harness.h"

TEST(bytes_that_the_host_writes_later_are_true) {
    uint8_t bytes[] = {0, 0, 0, 0};
    tn_tensor *owned = tn_zeros(TN_BOOL, TN_SHAPE(4));
    tn_tensor *both[] = {owned, tn_wrap(TN_BOOL, TN_SHAPE(4), NULL, bytes, NULL, NULL)};
    memcpy(bytes, (uint8_t[]){255, 0, 2, 128}, sizeof bytes);
    memcpy(tn_mutable_data(owned), bytes, sizeof bytes);
    const uint8_t plain[] = {1, 0, 1, 1};
    for (int i = 0; i < COUNT_OF(both); i++) {
        tn_tensor *x = both[i];
        for (tn_dtype dtype = TN_BOOL; dtype <= TN_C128; dtype++)
            EXPECT_VALUES(tn_cast(tn_copy(x), dtype), 1, 0, 1, 1);
        ck_assert_mem_eq(tn_data(tn_cast(x, TN_BOOL)), plain, sizeof plain);
        uint8_t read[4];
        EXPECT_OK(tn_read(x, read, sizeof read));
        ck_assert_mem_eq(read, plain, sizeof plain);
        ck_assert_double_eq(tn_item(tn_slice(x, 0, 0, 1, 1)), 1);
        EXPECT_VALUES(tn_count_non_zero(x, TN_ALL_AXES, 0), 3);
        EXPECT_VALUES(tn_cast(tn_to_dense(tn_to_sparse(x)), TN_I32), 1, 0, 1, 1);
    }
}
