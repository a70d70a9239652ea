/* Counts, limits, the allocator hook and the cache. */
#include "runtime/base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/base/sort_items.h"
#include "runtime/base/system_allocator.h"
#include "test/harness/harness.h"

enum { MEBIBYTE = 1 << 20, PARAMETERS = 4 };

static struct {
    _Atomic int calls, blocks;
    size_t bytes, most_bytes;
} heap;

static void *allocate_counted(size_t bytes, void *user) {
    ck_assert(user == &heap && bytes % 64 == 0);
    heap.calls++;
    heap.blocks++;
    heap.bytes += bytes;
    if (heap.bytes > heap.most_bytes) heap.most_bytes = heap.bytes;
    return aligned_alloc(64, bytes);
}

static void release_counted(void *block, size_t bytes, void *user) {
    ck_assert(user == &heap && bytes % 64 == 0);
    heap.blocks--;
    heap.bytes -= bytes;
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

/* Tensors are marked at both ends and otherwise untouched, so that they cost no real memory. */
static tn_tensor *marked(size_t bytes, uint8_t mark) {
    tn_tensor *x = tn_empty(TN_U8, TN_SHAPE((int64_t)bytes));
    uint8_t *data = tn_mutable_data(x);
    data[0] = data[bytes - 1] = mark;
    return x;
}

static void release_marked(tn_tensor *x, uint8_t mark) {
    if (!x) return;
    const uint8_t *data = tn_data(x);
    if (data[0] != mark || data[tn_elements_of(x) - 1] != mark) ck_abort_msg("tensors overlap");
    tn_release(x);
}

/* Batches of sizes from 60 MB down to 100 kB, each replacing tensors in a random order. */
static void run_changing_shapes(unsigned seed) {
    enum { SLOTS = 64, BATCHES = 24 };
    for (int batch = 0; batch < BATCHES; batch++) {
        tn_tensor *held[SLOTS] = {0};
        const double largest = 60e6 * pow(0.76, rand_r(&seed) % BATCHES);
        const int slots = (int)fmin(SLOTS, 60e6 / largest);
        for (int i = 0; i < 2 * slots; i++) {
            const int slot = rand_r(&seed) % slots;
            release_marked(held[slot], (uint8_t)slot);
            held[slot] = marked((size_t)largest / (size_t)(1 + rand_r(&seed) % 3), (uint8_t)slot);
        }
        for (int slot = 0; slot < slots; slot++) release_marked(held[slot], (uint8_t)slot);
    }
}

LOOP_TEST(the_cache_follows_the_peak_and_a_loop_still_settles, 12) {
    count_allocations(1024 * MEBIBYTE);
    tn_reset_peak_bytes();
    for (int round = 0; round < 4; round++) run_changing_shapes((unsigned)_i);
    const int calls = heap.calls;
    for (int round = 0; round < 4; round++) run_changing_shapes((unsigned)_i);
    ck_assert_int_eq(heap.calls, calls);
    /* A block is up to a quarter larger than its tensor. */
    ck_assert_uint_le(heap.most_bytes, tn_peak_bytes() * 5 / 2 + 8 * MEBIBYTE);
    tn_set_allocator(NULL);
    ck_assert_int_eq(heap.blocks, 0);
}

TEST(the_cache_stays_within_the_limit) {
    count_allocations(1024 * MEBIBYTE);
    EXPECT_OK(tn_set_memory_limit(64 * MEBIBYTE));
    run_changing_shapes(1);
    ck_assert_uint_le(heap.most_bytes, 80 * MEBIBYTE);
    tn_set_allocator(NULL);
}

TEST(scratch_counts_against_the_limit) {
    tn_tensor *x = tn_zeros(TN_F64, TN_SHAPE(MEBIBYTE / 8));
    const size_t limit = 2 * MEBIBYTE + MEBIBYTE / 8;
    EXPECT_OK(tn_set_memory_limit(limit));
    ck_assert_ptr_null(memory_allocate(current_thread(), 2 * MEBIBYTE, "test"));
    EXPECT_ERROR(TN_ERROR_MEMORY, "memory limit");

    void *scratch = memory_allocate(current_thread(), MEBIBYTE, "test");
    ck_assert_uint_eq(tn_live_bytes(), MEBIBYTE);
    REFUSES(tn_copy(x), TN_ERROR_MEMORY, "memory limit");
    memory_free(current_thread(), scratch);
    ck_assert_ptr_nonnull(tn_copy(x));
}

TEST(a_growing_tape_meets_the_limit) {
    tn_tensor *x = ONES(TN_F32, 1), *y = tn_copy(x);
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_set_memory_limit(MEBIBYTE));
    for (int i = 0; y && i < 100000; i++) {
        tn_tensor *next = tn_add(y, x);
        tn_release(y);
        y = next;
    }
    EXPECT_ERROR(TN_ERROR_MEMORY, "memory limit");
    tn_tape_end(tape);
    ck_assert_ptr_nonnull(tn_zeros(TN_U8, TN_SHAPE(MEBIBYTE - 4)));
}

static int by_value(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

TEST(sorting_without_malloc_agrees_with_qsort) {
    unsigned seed = 1;
    for (size_t count = 0; count <= 40; count++) {
        int ours[40], theirs[40];
        for (int i = 0; i < 40; i++) ours[i] = theirs[i] = rand_r(&seed) % 30;
        sort_items(ours, count, sizeof *ours, by_value);
        qsort(theirs, count, sizeof *theirs, by_value);
        ck_assert_mem_eq(ours, theirs, sizeof ours);
    }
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

TEST(blocks_of_middling_size_lie_apart_in_their_regions) {
    enum { BLOCKS = 40 };
    char *blocks[BLOCKS];
    size_t sizes[BLOCKS];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < BLOCKS; i += 1 + round) {
            if (round) system_allocator.release(blocks[i], sizes[i], NULL);
            sizes[i] = (size_t)(1 + (i * 7 + round * 5) % 33) << 16;
            blocks[i] = system_allocator.allocate(sizes[i], NULL);
            ck_assert(blocks[i] && (uintptr_t)blocks[i] % MEMORY_ALIGNMENT == 0);
            blocks[i][0] = blocks[i][sizes[i] - 1] = (char)i;
        }
    }
    for (int i = 0; i < BLOCKS; i++) {
        for (int j = 0; j < i; j++)
            ck_assert((uintptr_t)blocks[i] - (uintptr_t)blocks[j] >= sizes[j] &&
                      (uintptr_t)blocks[j] - (uintptr_t)blocks[i] >= sizes[i]);
        ck_assert(blocks[i][0] == i && blocks[i][sizes[i] - 1] == i);
    }
    for (int i = 0; i < BLOCKS; i++) system_allocator.release(blocks[i], sizes[i], NULL);
}

static bool is_resident(char *address) {
    unsigned char state = 0;
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    return mincore(address - (uintptr_t)address % page, 1, &state) == 0 && state & 1;
}

/* AddressSanitizer's own allocator serves every block, and keeps freed ones for a while. */
TEST(one_block_does_not_keep_its_released_neighbours_resident) {
    enum { BLOCKS = 96, BYTES = 256 << 10, KEPT_EVERY = 24 };
    char *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = memset(system_allocator.allocate(BYTES, NULL), 1, BYTES);
    for (int i = 0; i < BLOCKS; i++)
        if (i % KEPT_EVERY) system_allocator.release(blocks[i], BYTES, NULL);
    for (int i = 0; i < BLOCKS && !sanitizer_check; i++)
        ck_assert_int_eq(is_resident(blocks[i] + BYTES / 2), i % KEPT_EVERY == 0);
    for (int i = 0; i < BLOCKS; i += KEPT_EVERY) {
        ck_assert_ptr_null(memchr(blocks[i], 0, BYTES));
        system_allocator.release(blocks[i], BYTES, NULL);
    }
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
