/* The gradient of a half that is used many times is summed in f32. */
#include "test/harness/harness.h"

enum { USES = 1024 }; /* a running bf16 sum of ones stalls at 256 */

LOOP_TEST(many_uses_of_a_half_add_up, 2) {
    tn_tensor *x = ONES(TN_BF16, 2);
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *shared = tn_negate(x);
    tn_tensor *terms[USES];
    for (int i = 0; i < USES; i++) terms[i] = _i ? tn_slice(shared, 0, 0, 2, 1) : x;
    tn_tensor *gradient = NULL;
    EXPECT_OK(tn_gradients(tape, tn_add_n(terms, USES), &gradient, 1));
    ck_assert_int_eq(tn_dtype_of(gradient), TN_BF16);
    EXPECT_VALUES(gradient, _i ? -USES : USES, _i ? -USES : USES);
}
