/* Writes that would silently miss what the user meant: past a tape, or into a hidden copy. */
#include "test/harness/harness.h"

static tn_tensor *total(tn_tensor *x) { return tn_sum(x, TN_ALL_AXES, 0); }
static tn_tensor *part(tn_tensor *x, int start, int stop) { return tn_slice(x, 0, start, stop, 1); }

static void expect_refusal(tn_tape *tape, tn_tensor *target) {
    tn_tensor *gradient = NULL;
    REFUSES(tn_gradients(tape, target, &gradient, 1), TN_ERROR_STATE, "tn_stop_gradient");
}

LOOP_TEST(no_gradient_passes_through_a_write, 3) {
    tn_status (*const writes[])(tn_tensor *, tn_tensor *) = {tn_assign, tn_assign_add,
                                                             tn_assign_subtract};
    tn_tensor *x = VECTOR(TN_F32, 3), *buffer = ONES(TN_F32, 4), *second = ONES(TN_F32, 4);
    tn_tensor *early_view = part(buffer, 0, 2);
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(writes[_i](part(buffer, 1, 2), tn_square(x)));
    EXPECT_OK(tn_assign(second, tn_exp(buffer)));
    expect_refusal(tape, buffer);
    expect_refusal(tape, total(early_view));
    expect_refusal(tape, total(second));
    expect_refusal(tape, tn_multiply(x, tn_cast(tn_cast(buffer, TN_F64), TN_F32)));
    EXPECT_VALUES(gradient_of(tape, tn_multiply(x, part(buffer, 2, 4))), 2);
}

TEST(a_write_that_the_target_ignores_is_harmless) {
    tn_tensor *x = VECTOR(TN_F32, 3), *log = VECTOR(TN_F32, 0);
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *loss = tn_square(x);
    for (int i = 1; i <= 2; i++) {
        EXPECT_OK(tn_assign_add(log, loss));
        EXPECT_VALUES(tn_divide(log, tn_num(i)), 9);
    }
    EXPECT_VALUES(gradient_of(tape, loss), 6);
    EXPECT_VALUES(gradient_of(tape, tn_multiply(x, tn_floor(log))), 18);
}

TEST(a_stopped_or_overwritten_value_is_a_constant) {
    tn_tensor *x = VECTOR(TN_F32, 3), *a = ONES(TN_F32, 1), *b = ONES(TN_F32, 1),
              *c = ONES(TN_F32, 1);
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_assign(a, tn_stop_gradient(x)));
    EXPECT_OK(tn_assign(b, x));
    EXPECT_OK(tn_assign(c, x));
    EXPECT_OK(tn_assign(c, tn_num(5)));
    EXPECT_VALUES(gradient_of(tape, tn_multiply(x, a)), 3);
    EXPECT_VALUES(gradient_of(tape, tn_multiply(x, part(tn_stop_gradient(b), 0, 1))), 3);
    EXPECT_VALUES(gradient_of(tape, tn_multiply(x, c)), 5);
}

TEST(running_statistics_count_as_stopped) {
    tn_tensor *x = TENSOR(TN_F64, TN_SHAPE(2, 1), 1, 3), *one = ONES(TN_F64, 1);
    tn_tensor *mean = VECTOR(TN_F64, 0), *variance = ONES(TN_F64, 1);
    tn_tape *tape = tn_tape_begin(&x, 1);
    ck_assert_ptr_nonnull(tn_batch_norm(x, one, one, mean, variance, 1, 0));
    EXPECT_VALUES(gradient_of(tape, tn_multiply(x, mean)), 2, 2);
}

TEST(a_stale_tape_holds_nothing_more) {
    tn_tensor *x = ONES(TN_F32, 1000);
    tn_tape_begin(&x, 1);
    EXPECT_OK(tn_assign(x, tn_num(2)));
    const size_t before = tn_live_bytes();
    tn_release(tn_exp(x));
    ck_assert_uint_eq(tn_live_bytes(), before);
}

static tn_tensor *flat_copy(tn_tensor *x) { return tn_reshape(tn_transpose(x), TN_SHAPE(6)); }

TEST(a_reshape_that_copied_is_no_destination) {
    tn_tensor *copy = flat_copy(ONES(TN_F32, 2, 3));
    REFUSES(tn_assign(copy, tn_num(0)), TN_ERROR_ARGUMENT, "tn_copy");
    REFUSES(tn_assign_add(part(copy, 1, 3), tn_num(0)), TN_ERROR_ARGUMENT, "tn_copy");
    REFUSES(tn_mutable_data(copy), TN_ERROR_ARGUMENT, "tn_copy");
    EXPECT_OK(tn_assign(tn_copy(copy), tn_num(0)));
    tn_optimizer *sgd = tn_sgd(&copy, 1, 0.1);
    EXPECT_OK(tn_assign(copy, tn_num(2)));
    tn_optimizer_free(sgd);
    REFUSES(tn_assign(copy, tn_num(0)), TN_ERROR_ARGUMENT, "tn_copy");
}

static tn_tensor *flatten(tn_tensor *const *inputs, size_t count, void *user) {
    (void)count, (void)user;
    return flat_copy(inputs[0]);
}

TEST(copies_made_by_rules_and_custom_ops_are_writable) {
    tn_tensor *x = ONES(TN_F32, 6);
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *y = tn_square(tn_transpose(tn_reshape(x, TN_SHAPE(2, 3))));
    EXPECT_OK(tn_assign(gradient_of(tape, y), tn_num(0)));
    const tn_custom_op op = {.name = "flatten", .forward = flatten};
    EXPECT_OK(tn_assign(tn_custom((tn_tensor *[]){ONES(TN_F32, 2, 3)}, 1, &op), tn_num(0)));
}
