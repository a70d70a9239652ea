/* Restoring into views, slices and shared memory, and the options of a restore. */
#include "test/harness/files.h"

#define PATH "run.safetensors"

static const char *const names[] = {"a", "b", "c"};

static tn_checkpoint run_of(tn_tensor *const *tensors, size_t count, tn_optimizer **optimizer) {
    return (tn_checkpoint){names, tensors, count, optimizer, .optimizer_count = optimizer != NULL};
}

TEST(slices_of_one_buffer_are_told_apart) {
    enter_scratch_folder();
    tn_tensor *flat = tn_zeros(TN_F32, TN_SHAPE(8));
    tn_tensor *a = tn_reshape(tn_slice(flat, 0, 0, 4, 1), TN_SHAPE(2, 2));
    tn_tensor *b = tn_reshape(tn_slice(flat, 0, 4, 8, 1), TN_SHAPE(2, 2));
    tn_tensor *lists[][2] = {{a, b}, {b, a}, {a, tn_transpose(b)}, {tn_flip(a, TN_AXES(1)), b}};
    for (int i = 0; i < COUNT_OF(lists); i++) {
        tn_optimizer *adam = tn_adam(lists[i], 2, 0.1);
        tn_checkpoint run = run_of(&flat, 1, &adam);
        if (i == 0) {
            EXPECT_OK(tn_checkpoint_save(PATH, &run));
            EXPECT_OK(tn_checkpoint_restore(PATH, &run));
        } else {
            REFUSES(tn_checkpoint_restore(PATH, &run), TN_ERROR_ARGUMENT,
                    "another part or view of 'a'");
        }
        tn_optimizer_free(adam);
    }
}

TEST(a_parameter_is_the_same_however_its_holder_lies_in_memory) {
    enter_scratch_folder();
    tn_tensor *holders[] = {ONES(TN_F32, 4, 3),
                            tn_flip(tn_transpose(ONES(TN_F32, 3, 4)), TN_AXES(0))};
    for (int i = 0; i < 2; i++) {
        tn_tensor *parameters[] = {tn_slice(holders[i], 0, 1, 3, 1), ONES(TN_F32, 0)};
        tn_optimizer *adam = tn_adam(parameters, 2, 0.1);
        tn_checkpoint run = run_of(&holders[i], 1, &adam);
        EXPECT_OK(i ? tn_checkpoint_restore(PATH, &run) : tn_checkpoint_save(PATH, &run));
        tn_optimizer_free(adam);
    }
}

static int64_t below(uint64_t *state, int64_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*state >> 33) % limit;
}

static tn_tensor *some_view(uint64_t *state, tn_tensor *x) {
    for (int axis = 0; axis < 2; axis++) {
        const int64_t length = tn_dim(x, axis), start = below(state, 2) * below(state, length);
        x = tn_slice(x, axis, start, length - below(state, 2) * below(state, length - start),
                     1 + below(state, 4) / 3);
        if (below(state, 3) == 0) x = tn_flip(x, TN_AXES(axis));
    }
    return below(state, 2) ? tn_transpose(x) : x;
}

TEST(a_save_needs_every_element_of_a_parameter) {
    enter_scratch_folder();
    tn_tensor *whole = tn_zeros(TN_F32, TN_SHAPE(5, 6));
    uint64_t state = 1;
    int saved = 0, refused = 0;
    for (int trial = 0; trial < 300; trial++) {
        tn_tensor *holder = some_view(&state, whole), *parameter = some_view(&state, whole);
        tn_assign(whole, tn_num(0));
        tn_assign(holder, tn_num(1));
        const bool is_covered = tn_item(tn_min(parameter, TN_ALL_AXES, 0)) == 1;
        tn_optimizer *sgd = tn_sgd(&parameter, 1, 1);
        const tn_checkpoint run = run_of(&holder, 1, &sgd);
        /* Without its folder, a save that passes the checks fails later, and syncs nothing. */
        REFUSES(tn_checkpoint_save("absent/" PATH, &run),
                is_covered ? TN_ERROR_IO : TN_ERROR_ARGUMENT,
                is_covered ? "cannot create" : "none holds all its elements");
        ++*(is_covered ? &saved : &refused);
        tn_optimizer_free(sgd);
    }
    ck_assert(saved > 20 && refused > 20);
}

TEST(the_holder_is_found_among_tensors_that_only_meet_the_parameter) {
    enter_scratch_folder();
    tn_tensor *flat = counting(TN_F32, TN_SHAPE(12)), *parameter = tn_slice(flat, 0, 4, 8, 1);
    tn_tensor *tensors[] = {tn_slice(flat, 0, 4, 12, 2), tn_slice(flat, 0, 1, 6, 1), flat};
    tn_optimizer *sgd = tn_sgd(&parameter, 1, 1);
    tn_checkpoint run = run_of(tensors, 3, &sgd);
    EXPECT_OK(tn_checkpoint_save(PATH, &run));
    EXPECT_OK(tn_checkpoint_restore(PATH, &run));
    run.count = 2;
    REFUSES(tn_checkpoint_save(PATH, &run), TN_ERROR_ARGUMENT, "not among the tensors");
    tn_optimizer_free(sgd);
}

TEST(tied_tensors_take_only_values_that_agree) {
    enter_scratch_folder();
    tn_tensor *table = ONES(TN_F32, 2, 3), *tied[] = {table, tn_transpose(table)};
    tn_tensor *values = counting(TN_F32, TN_SHAPE(2, 3));
    tn_checkpoint run = run_of(tied, 2, NULL);
    EXPECT_OK(tn_save(PATH, names, (tn_tensor *[]){values, ONES(TN_F32, 3, 2)}, 2));
    REFUSES(tn_checkpoint_restore(PATH, &run), TN_ERROR_ARGUMENT, "shares memory");
    EXPECT_SAME(table, ONES(TN_F32, 2, 3));
    EXPECT_OK(tn_save(PATH, names, (tn_tensor *[]){values, tn_transpose(values)}, 2));
    EXPECT_OK(tn_checkpoint_restore(PATH, &run));
    EXPECT_SAME(table, values);

    tn_tensor *columns[] = {tn_slice(table, 1, 0, 1, 1), tn_slice(table, 1, 1, 3, 1)};
    EXPECT_OK(
        tn_save(PATH, names, (tn_tensor *[]){ONES(TN_F32, 2, 1), tn_zeros_like(columns[1])}, 2));
    run.tensors = columns;
    EXPECT_OK(tn_checkpoint_restore(PATH, &run));
    EXPECT_VALUES(table, 1, 0, 0, 1, 0, 0);
}

TEST(a_reshape_that_copied_is_refused_and_no_tape_goes_stale) {
    enter_scratch_folder();
    tn_tensor *x[] = {VECTOR(TN_F32, 3), tn_reshape(tn_transpose(ONES(TN_F32, 2, 2)), TN_SHAPE(4))};
    EXPECT_OK(
        tn_save(PATH, names, (tn_tensor *[]){ONES(TN_F32, 1), VECTOR(TN_F32, 1, 2, 3, 4)}, 2));
    tn_tape *tape = tn_tape_begin(x, 1);
    tn_tensor *y = tn_square(x[0]);
    tn_checkpoint run = run_of(x, 2, NULL);
    REFUSES(tn_checkpoint_restore(PATH, &run), TN_ERROR_ARGUMENT, "tn_copy");
    REFUSES(tn_check_writable(x[1]), TN_ERROR_ARGUMENT, "tn_copy");
    EXPECT_OK(tn_check_writable(x[0]));
    EXPECT_VALUES(gradient_of(tape, y), 6);

    tn_optimizer *sgd = tn_sgd(x + 1, 1, 1);
    EXPECT_OK(tn_checkpoint_restore(PATH, &run));
    EXPECT_VALUES(x[1], 1, 2, 3, 4);
    tn_optimizer_free(sgd);
}

TEST(extra_entries_are_skipped_and_floats_converted_if_told_to) {
    enter_scratch_folder();
    tn_tensor *saved[] = {VECTOR(TN_F64, 0.1, -INFINITY), VECTOR(TN_F32, 1e5), VECTOR(TN_I32, 1)};
    EXPECT_OK(tn_save(PATH, names, saved, 3));
    tn_tensor *x[] = {ONES(TN_F16, 2), ONES(TN_F16, 1), ONES(TN_F32, 1)};
    tn_checkpoint run = run_of(x, 2, NULL);
    tn_restore_options options = {.convert_floats = true};
    REFUSES(tn_checkpoint_restore_with(PATH, &run, options), TN_ERROR_ARGUMENT, "skip_extra");
    options.skip_extra = true;
    REFUSES(tn_checkpoint_restore_with(PATH, &run, options), TN_ERROR_RANGE,
            "'b': a value in the file overflows f16");
    x[1] = ONES(TN_BF16, 1);
    run.count = 3;
    REFUSES(tn_checkpoint_restore_with(PATH, &run, options), TN_ERROR_DTYPE, "in the file i32");
    REFUSES(tn_checkpoint_restore_with(PATH, &run, (tn_restore_options){.reserved[0] = x}),
            TN_ERROR_ARGUMENT, "reserved");
    EXPECT_VALUES(x[0], 1, 1);
    run.count = 2;
    EXPECT_OK(tn_checkpoint_restore_with(PATH, &run, options));
    EXPECT_VALUES(x[0], 0.1, -INFINITY);
    EXPECT_VALUES(x[1], 1e5);
}

static bool convert_into_tied_tensors(void *unused) {
    (void)unused;
    tn_tensor *x = ONES(TN_BF16, 2), *tied[] = {x, x};
    tn_checkpoint run = run_of(tied, 2, NULL);
    const bool done =
        x && !tn_checkpoint_restore_with(PATH, &run, (tn_restore_options){.convert_floats = true});
    stop_failing_allocations();
    if (x) EXPECT_VALUES(x, 1 + done, 1 + done);
    return done;
}

TEST(converting_without_memory_changes_nothing) {
    enter_scratch_folder();
    tn_tensor *twos = VECTOR(TN_F32, 2, 2);
    EXPECT_OK(tn_save(PATH, names, (tn_tensor *[]){twos, twos}, 2));
    ck_assert_int_gt(fail_each_allocation(convert_into_tied_tensors, NULL), 10);
}
