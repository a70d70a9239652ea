/* Counts, limits, the allocator hook and the cache. */
#include "runtime/base/memory.h"

#include "test/harness/harness.h"

enum { MEBIBYTE = 1 << 20, PARAMETERS = 4 };

static struct { _Atomic int calls, blocks; } heap;

static void *allocate_counted(size_t bytes, void *user) {
    ck_assert(user == &heap && bytes % 64 == 0);
    heap.calls++;
    heap.blocks++;
    return aligned_alloc(64, bytes);
}

static void release_counted(void *block, size_t bytes, void *user) {
    ck_assert(user == &heap && bytes % 64 == 0);
    heap.blocks--;
    free(block);
}

static void count_allocations(size_t cache_limit) {
    tn_set_cache_capacity(cache_limit);
    EXPECT_OK(tn_set_allocator(
        &(tn_allocator){.allocate = allocate_counted, .release = release_counted, .user = &heap}));
}

static tn_tensor *mebibytes(int count) { return tn_zeros(TN_U8, TN_SHAPE(count, MEBIBYTE)); }

TEST(live_and_peak_bytes_follow_storage) {
    tn_reset_peak_bytes();
    mebibytes(1);
    tn_release(mebibytes(2));
    ck_assert_uint_eq(tn_live_bytes(), MEBIBYTE);
    ck_assert_uint_eq(tn_peak_bytes(), 3 * MEBIBYTE);
    tn_reset_peak_bytes();
    ck_assert_uint_eq(tn_peak_bytes(), MEBIBYTE);
}

TEST(the_limit_refuses_what_would_pass_it) {
    EXPECT_OK(tn_set_memory_limit(3 * MEBIBYTE));
    tn_tensor *x = mebibytes(2);
    REFUSES(tn_add(x, x), TN_ERROR_MEMORY, "");
    ck_assert_ptr_nonnull(mebibytes(1));
    EXPECT_OK(tn_set_memory_limit(0));
    ck_assert_ptr_nonnull(tn_add(x, x));
}

TEST(the_cache_reuses_buffers_until_it_is_trimmed) {
    count_allocations(64 * MEBIBYTE);
    tn_release(mebibytes(8));
    int calls = heap.calls;
    tn_release(mebibytes(8));
    ck_assert(calls > 0 && heap.calls == calls);
    tn_trim_cache();
    ck_assert_int_eq(heap.blocks, 0);
    tn_set_allocator(NULL);
}

static void expect_class_holds(size_t bytes) {
    size_t size_class = size_class_of(bytes), held = class_bytes(size_class);
    if (size_class >= UNCACHED_CLASS || held < bytes || size_class_of(held) != size_class)
        ck_abort_msg("%zu bytes map to class %zu, of %zu bytes", bytes, size_class, held);
}

TEST(a_size_class_holds_every_size_that_maps_to_it) {
    for (size_t bytes = 0; bytes <= MEBIBYTE; bytes++) expect_class_holds(bytes);
    /* Above that, each side of every sixteenth of a doubling, which takes in each class's ends. */
    for (size_t step = MEBIBYTE / 16; step <= PTRDIFF_MAX / 16; step *= 2)
        for (size_t edge = 16 * step; edge <= 32 * step; edge += step)
            for (size_t bytes = edge - 1; bytes <= edge + 1; bytes++) expect_class_holds(bytes);
}

TEST(a_block_returns_to_its_own_allocator) {
    tn_tensor *before = mebibytes(1);
    count_allocations(0);
    tn_tensor *during = mebibytes(1);
    tn_release(before);
    EXPECT_OK(tn_set_allocator(NULL));
    ck_assert_int_gt(heap.blocks, 0);
    tn_release(during);
    ck_assert_int_eq(heap.blocks, 0);
    REFUSES(tn_set_allocator(&(tn_allocator){0}), TN_ERROR_ARGUMENT, "");
    const tn_allocator later = {allocate_counted, release_counted, &heap, {&heap}};
    REFUSES(tn_set_allocator(&later), TN_ERROR_ARGUMENT, "reserved");
}

typedef struct {
    tn_tensor *inputs, *labels, *parameters[PARAMETERS];
} Model;

static Model new_model(void) {
    const tn_shape shapes[] = {TN_SHAPE(6, 9), TN_SHAPE(9), TN_SHAPE(9, 3), TN_SHAPE(3)};
    tn_rng rng = tn_rng_from_seed(7);
    Model model = {.inputs = tn_random_normal(&rng, TN_F32, TN_SHAPE(4, 6), 0, 1),
                   .labels = VECTOR(TN_I32, 0, 2, 1, 2)};
    for (int i = 0; i < PARAMETERS; i++)
        model.parameters[i] = tn_random_normal(&rng, TN_F32, shapes[i], 0, 0.5);
    return model;
}

/* Returns the loss before the step. */
static double train(const Model *model, tn_optimizer *adam) {
    tn_scope scope = tn_scope_begin();
    tn_tensor *const *p = model->parameters, *gradients[PARAMETERS];
    tn_tape *tape = tn_tape_begin(p, PARAMETERS);
    tn_tensor *hidden = tn_relu(tn_linear(model->inputs, p[0], p[1]));
    tn_tensor *loss = tn_cross_entropy(tn_linear(hidden, p[2], p[3]), model->labels);
    tn_gradients(tape, loss, gradients, PARAMETERS);
    if (tn_clip_by_global_norm(gradients, PARAMETERS, tn_num(1), gradients))
        tn_optimizer_step(adam, gradients, PARAMETERS);
    double value = tn_item(loss);
    tn_scope_end(scope);
    return value;
}

TEST(a_steady_training_loop_allocates_nothing) {
    count_allocations(64 * MEBIBYTE);
    Model model = new_model();
    tn_optimizer *adam = tn_adam(model.parameters, PARAMETERS, 0.01);
    double first = train(&model, adam), last = train(&model, adam);
    int calls = heap.calls;
    for (int step = 0; step < 100; step++) last = train(&model, adam);
    ck_assert_int_eq(heap.calls, calls);
    ck_assert_double_lt(last, first / 4);
    tn_optimizer_free(adam);
    tn_set_allocator(NULL);
}

TEST(a_784_256_10_step_peaks_below_8_megabytes) {
    const tn_shape shapes[] = {TN_SHAPE(784, 256), TN_SHAPE(256), TN_SHAPE(256, 10), TN_SHAPE(10)};
    Model model = {.inputs = ONES(TN_F32, 128, 784), .labels = ONES(TN_I64, 128)};
    for (int i = 0; i < PARAMETERS; i++) model.parameters[i] = tn_full(TN_F32, shapes[i], 0.01);
    tn_optimizer *adam = tn_adam(model.parameters, PARAMETERS, 0.01);
    tn_reset_peak_bytes();
    train(&model, adam);
    ck_assert_uint_lt(tn_peak_bytes(), 8000000);
    tn_optimizer_free(adam);
}

typedef struct {
    Model start, stepped;
} StepCheck;

static bool attempt_step(void *context) {
    const StepCheck *check = context;
    Model model = check->start;
    for (int i = 0; i < PARAMETERS; i++)
        if (!(model.parameters[i] = tn_copy(model.parameters[i]))) return false;
    tn_optimizer *adam = tn_adam(model.parameters, PARAMETERS, 0.01);
    if (adam) train(&model, adam);
    tn_optimizer_free(adam);

    stop_failing_allocations();
    bool succeeded = tn_error_code() == TN_OK;
    const Model *expected = succeeded ? &check->stepped : &check->start;
    for (int i = 0; i < PARAMETERS; i++) EXPECT_SAME(model.parameters[i], expected->parameters[i]);
    return succeeded;
}

TEST(a_training_step_survives_failed_allocations) {
    StepCheck check = {new_model(), new_model()};
    tn_optimizer *adam = tn_adam(check.stepped.parameters, PARAMETERS, 0.01);
    train(&check.stepped, adam);
    tn_optimizer_free(adam);
    ck_assert_int_gt(fail_each_allocation(attempt_step, &check), 10);
}
