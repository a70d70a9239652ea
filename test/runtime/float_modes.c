/* The host's floating-point modes, in what the records do not reach. */
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "test/harness/harness.h"

enum { TEXT_BYTES = 4096, SIDE = 300 };

static tn_tensor *cubed(tn_tensor *const *x, size_t count, void *user) {
    (void)count, (void)user;
    return tn_pow(x[0], tn_int(3));
}

static void append(char *text, tn_tensor *x) {
    const size_t used = strlen(text);
    tn_format(x, text + used, TEXT_BYTES - used);
}

/* Touches every kind of public function, and does no arithmetic itself. */
static void describe_a_program(char *text) {
    static const float tiny = 0x1p-140F;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *w = tn_glorot_normal(&rng, TN_F32, TN_SHAPE(3, 3)), *gradient;
    tn_tensor *large = tn_random_uniform(&rng, TN_F32, TN_SHAPE(SIDE, SIDE), 0.1, 0.7);
    append(text, tn_sum(tn_log(tn_matmul(large, tn_sqrt(large))), TN_ALL_AXES, 0));
    append(text, tn_num(tn_item(tn_from_data(TN_F32, TN_SCALAR, &tiny))));
    append(text, tn_divide(tn_full(TN_F16, TN_SHAPE(1), 0.1), tn_zeros(TN_F16, TN_SHAPE(1))));
    append(text, tn_add(tn_zeros(TN_I64, TN_SCALAR), tn_int(INT64_MAX)));
    append(text, tn_num(tn_cosine_rate(3, 1, 10, 0.3, 0.01)));
    append(text, tn_num(tn_warmup_rate(1, 7, 0.3)));
    tn_assign_add(w, tn_num(0.1));
    tn_assign(tn_slice(w, 0, 0, 1, 1), tn_num(0.7));

    const tn_scope fused = tn_scope_begin_fused();
    tn_tensor *ratio = tn_keep(tn_divide(tn_log(large), tn_floor(tn_add(large, tn_num(0.5)))));
    tn_assign_add(large, tn_sin(large));
    tn_scope_end(fused);
    append(text, tn_slice(tn_slice(tn_add(ratio, large), 0, 0, 1, 1), 1, 0, 8, 1));

    tn_profile_start(16);
    tn_optimizer *adam = tn_adam(&w, 1, 0.1);
    tn_tape *tape = tn_tape_begin(&w, 1);
    tn_gradients(tape, tn_tanh(tn_dropout(w, 0.3, &rng)), &gradient, 1);
    tn_clip_by_global_norm(&gradient, 1, tn_num(0.3), &gradient);
    tn_optimizer_step(adam, &gradient, 1);
    tn_optimizer_free(adam);
    tn_profile *profile = tn_profile_stop();
    FILE *nowhere = fopen("/dev/null", "w");
    tn_profile_fprint(nowhere, profile);
    tn_profile_write_trace(nowhere, profile);
    tn_fprint(nowhere, w);
    (void)fclose(nowhere);
    tn_profile_free(profile);

    append(text, tn_from_dlpack(tn_to_dlpack(tn_transpose(w), 0)));
    append(text, tn_jvp(&w, &w, 1, cubed, NULL));
    tn_tensor *wide = tn_cast(w, TN_F64);
    tn_check_gradients(&wide, 1, cubed, NULL, 1e-5);
}

TEST(a_whole_program_has_the_same_bits_and_never_traps) {
    char usual[TEXT_BYTES] = "", odd[TEXT_BYTES] = "";
    tn_set_threads(3);
    set_odd_float_modes(FE_ALL_EXCEPT); /* first, so that the workers start under them */
    const uint64_t before = float_mode_bits();
    describe_a_program(odd);
    const uint64_t after = float_mode_bits();
    reset_float_modes();
    tn_set_threads(1);
    describe_a_program(usual);
    ck_assert_uint_eq(after, before);
    ck_assert_str_eq(odd, usual);
}

TEST(a_nan_argument_never_traps) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = ONES(TN_F32, 2, 2), *row = ONES(TN_F32, 2);
    tn_optimizer *sgd = tn_sgd(&x, 1, 0.1);
    set_odd_float_modes(FE_ALL_EXCEPT);
    const bool refused =
        !tn_dropout(x, NAN, &rng) && !tn_huber_loss(x, x, NAN) && !tn_adam(&x, 1, NAN) &&
        !tn_layer_norm(x, row, row, NAN) && !tn_quantize(x, TN_QI8, NAN, 1) &&
        !tn_random_uniform(&rng, TN_F32, TN_SCALAR, NAN, 1) && !tn_full(TN_I8, TN_SCALAR, NAN) &&
        !tn_batch_norm(x, row, row, tn_copy(row), tn_copy(row), NAN, NAN) &&
        !tn_bucketize(x, (double[]){1, NAN}, 2) && tn_optimizer_set(sgd, TN_LEARNING_RATE, NAN);
    tn_leaky_relu(x, NAN);
    tn_variance(x, TN_ALL_AXES, NAN, 0);
    tn_approximately_equal(x, x, NAN);
    reset_float_modes();
    ck_assert(refused);
    tn_error_clear();
    tn_optimizer_free(sgd);
}

static struct {
    uint64_t expected;
    int right, wrong;
} seen;

static void note_modes(void *unused) {
    (void)unused;
    ++*(float_mode_bits() == seen.expected ? &seen.right : &seen.wrong);
}

static void on_error(tn_status code, const char *message, void *user) {
    (void)code, (void)message;
    note_modes(user);
}

static void *allocate(size_t bytes, void *user) {
    note_modes(user);
    return aligned_alloc(64, bytes);
}

static void release(void *block, size_t bytes, void *user) {
    (void)bytes;
    note_modes(user);
    free(block);
}

static tn_tensor *forward(tn_tensor *const *x, size_t count, void *user) {
    (void)count;
    static float three = 3;
    tn_tensor *y = tn_divide(x[0], tn_wrap(TN_F32, TN_SCALAR, NULL, &three, note_modes, user));
    note_modes(user);
    return y;
}

static tn_tensor *backward(const tn_backward_call *call, void *user) {
    note_modes(user);
    return call->gradient;
}

TEST(callbacks_run_in_the_modes_of_the_host) {
    tn_scope scope = tn_scope_begin();
    tn_tensor *x = VECTOR(TN_F32, -1);
    tn_set_cache_capacity(0);
    tn_set_allocator(&(tn_allocator){.allocate = allocate, .release = release});
    tn_set_error_callback(on_error, NULL);
    set_odd_float_modes(FE_ALL_EXCEPT);
    seen.expected = float_mode_bits();
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *y = tn_custom(
        &x, 1, &(tn_custom_op){.name = "third", .forward = forward, .backward = backward});
    gradient_of(tape, y);
    tn_matmul(x, x);
    reset_float_modes();
    ck_assert_int_eq(seen.wrong, 0);
    ck_assert_int_gt(seen.right, 5);
    tn_set_error_callback(NULL, NULL);
    tn_error_clear();
    EXPECT_VALUES(y, -1.0F / 3);
    tn_scope_end(scope);
    tn_set_allocator(NULL);
}

static tn_tensor *leave_odd_modes(tn_tensor *const *x, size_t count, void *user) {
    (void)count, (void)user;
    set_odd_float_modes(FE_ALL_EXCEPT);
    return x[0];
}

TEST(a_callback_cannot_change_the_modes_of_the_rest_of_the_call) {
    tn_tensor *x = VECTOR(TN_F64, 0.1, 0.7);
    EXPECT_OK(tn_check_gradients(&x, 1, leave_odd_modes, NULL, 1e-6));
}
