/* Sizes past 32 bits, and long runs. `make test-large` runs these, in up to 5 GB. */
#include <sys/mman.h>

#include "model.h"
#include "process.h"
#include "test/harness/harness.h"

#define TWO_TO(power) (INT64_C(1) << (power))
#define LONG (TWO_TO(31) + 10)
#define LONGER (TWO_TO(32) + 10)

enum { MILLION = 1000000 };

/* Zeros that take memory only where they are written. */
static void *lazy_zeros(size_t bytes, int advice) {
    void *zeros = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert_ptr_ne(zeros, MAP_FAILED);
    (void)madvise(zeros, bytes, advice);
    return zeros;
}

#define MOST_BYTES ((size_t)5000 * MILLION)

/* A temporary as large as the operands fails a test, and does not exhaust the machine. */
static void *allocate_within_budget(size_t bytes, void *held) {
    if (*(size_t *)held + bytes > MOST_BYTES) return NULL;
    *(size_t *)held += bytes;
    return lazy_zeros(bytes, MADV_HUGEPAGE);
}

static void release_to_budget(void *block, size_t bytes, void *held) {
    *(size_t *)held -= bytes;
    munmap(block, bytes);
}

/* A vector of zeros that starts with 2 and ends with 3, 5. It also sets the budget. */
static tn_tensor *marked(tn_dtype dtype, int64_t count) {
    static size_t held;
    tn_set_allocator(&(tn_allocator){
        .allocate = allocate_within_budget, .release = release_to_budget, .user = &held});
    void *data = lazy_zeros((size_t)count * tn_dtype_size(dtype), MADV_HUGEPAGE);
    tn_tensor *x = tn_wrap(dtype, TN_SHAPE(count), NULL, data, NULL, NULL);
    EXPECT_OK(tn_assign(tn_slice(x, 0, 0, 1, 1), tn_int(2)));
    EXPECT_OK(tn_assign(tn_slice(x, 0, count - 2, count, 1), VECTOR(dtype, 3, 5)));
    tn_set_threads(0);
    return x;
}

/* The first element of a contiguous tensor and its last three. Releases the tensor. */
static tn_tensor *ends_of(tn_tensor *x) {
    const int64_t count = tn_elements_of(x);
    tn_tensor *flat = tn_reshape(x, TN_SHAPE(count));
    tn_tensor *ends = tn_gather(flat, VECTOR(TN_I64, 0, count - 3, count - 2, count - 1), 0);
    tn_release(flat);
    tn_release(x);
    return ends;
}

TEST(maps_and_copies_pass_2_to_the_31) {
    tn_tensor *x = marked(TN_U8, LONG);
    EXPECT_VALUES(ends_of(tn_full(TN_U8, TN_SHAPE(LONG), 7)), 7, 7, 7, 7);
    EXPECT_VALUES(ends_of(tn_add(x, tn_int(1))), 3, 1, 4, 6);
    EXPECT_VALUES(ends_of(tn_cast(x, TN_BOOL)), 1, 0, 1, 1);
    EXPECT_VALUES(ends_of(tn_copy(tn_flip(x, TN_AXES(0)))), 5, 0, 0, 2);
    EXPECT_VALUES(ends_of(tn_copy(tn_transpose(tn_reshape(x, TN_SHAPE(2, LONG / 2))))), 2, 3, 0, 5);
    EXPECT_VALUES(ends_of(tn_concat((tn_tensor *[]){x, VECTOR(TN_U8, 9)}, 2, 0)), 2, 3, 5, 9);
    EXPECT_VALUES(ends_of(tn_pad(x, TN_SHAPE(1), TN_SHAPE(1), TN_PAD_REFLECT, 0)), 0, 3, 5, 3);
    EXPECT_VALUES(ends_of(tn_cumsum(x, 0, 0)), 2, 2, 5, 10);
    EXPECT_VALUES(ends_of(tn_one_hot(VECTOR(TN_I64, LONG - 1), LONG, TN_U8)), 0, 0, 0, 1);
}

/* In two rows, as it takes 8 bytes of scratch memory for each. */
TEST(a_scatter_passes_2_to_the_31) {
    tn_tensor *rows = tn_reshape(marked(TN_U8, LONG), TN_SHAPE(2, LONG / 2));
    tn_tensor *second = tn_slice(rows, 0, 1, 2, 1);
    EXPECT_VALUES(ends_of(tn_scatter_add(rows, VECTOR(TN_I64, 1), second, 0)), 2, 0, 6, 10);
}

TEST(staged_halves_pass_2_to_the_31) {
    EXPECT_VALUES(ends_of(tn_square(marked(TN_BF16, LONG))), 4, 0, 9, 25);
}

TEST(reductions_pass_2_to_the_32) {
    tn_tensor *x = marked(TN_F32, LONGER), *bytes = marked(TN_U8, LONGER);
    EXPECT_VALUES(tn_sum(x, TN_ALL_AXES, 0), 10);
    EXPECT_VALUES(tn_sum(tn_reshape(x, TN_SHAPE(2, LONGER / 2)), TN_AXES(1), 0), 2, 8);
    EXPECT_VALUES(tn_max(tn_reshape(bytes, TN_SHAPE(LONGER / 2, 2)), TN_AXES(0), 0), 3, 5);
    EXPECT_VALUES(tn_global_norm(&x, 1), sqrtl(38));
    EXPECT_VALUES(tn_argmax(x, 0, TN_I64), LONGER - 1);
    ck_assert(!tn_argmax(bytes, 0, TN_I32) && tn_error_code());
    tn_error_clear();
    tn_tensor *ones = tn_broadcast_to(SCALAR(TN_U8, 1), TN_SHAPE(LONGER));
    EXPECT_VALUES(tn_count_non_zero(ones, TN_ALL_AXES, 0), LONGER);
}

TEST(each_side_of_a_product_passes_32_bits) {
    tn_tensor *x = marked(TN_F32, LONGER), *bytes = marked(TN_U8, LONG),
              *two = TENSOR(TN_U8, TN_SHAPE(1, 1), 2);
    EXPECT_VALUES(tn_matmul(x, x), 38);
    EXPECT_VALUES(ends_of(tn_matmul(tn_reshape(bytes, TN_SHAPE(LONG, 1)), two)), 4, 0, 6, 10);
    EXPECT_VALUES(ends_of(tn_matmul(two, tn_reshape(bytes, TN_SHAPE(1, LONG)))), 4, 0, 6, 10);
}

/* A product that OpenBLAS would take. Its offsets pass 32 bits, and then its row stride too. */
LOOP_TEST(rows_lie_further_apart_than_blas_counts, 2) {
    const int64_t stride = _i ? LONG : TWO_TO(22);
    const tn_shape shape = TN_SHAPE(BLAS_SIDE, BLAS_SIDE);
    void *data = lazy_zeros((size_t)stride * BLAS_SIDE * sizeof(float), MADV_NOHUGEPAGE);
    tn_tensor *spread = tn_wrap(TN_F32, shape, (int64_t[]){stride, 1}, data, NULL, NULL);
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *dense = tn_round(tn_random_uniform(&rng, TN_F32, shape, -9, 9));
    EXPECT_OK(tn_assign(spread, dense));
    tn_tensor *same = tn_equal(tn_matmul(spread, spread), tn_matmul(dense, dense));
    EXPECT_VALUES(tn_all(same, TN_ALL_AXES, 0), 1);
}

/* If each write went through the records, this would take hours. */
TEST(a_tape_holds_a_million_ops_with_writes_between) {
    tn_tensor *x = SCALAR(TN_F64, 1), *counter = SCALAR(TN_F64, 0), *one = SCALAR(TN_F64, 1),
              *y = x;
    tn_tape_end(tn_tape_begin(&counter, 1));
    tn_tape *tape = tn_tape_begin(&x, 1);
    for (int i = 0; i < MILLION; i++) {
        y = tn_add(y, x);
        tn_assign_add(counter, one);
    }
    tn_tensor *gradient;
    EXPECT_OK(tn_gradients(tape, y, &gradient, 1));
    EXPECT_VALUES(gradient, MILLION + 1);
    EXPECT_VALUES(counter, MILLION);
}

TEST(a_million_steps_take_no_more_memory_than_a_thousand) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *wanted = tn_random_normal(&rng, TN_F32, TN_SHAPE(4, 3), 0, 1);
    tn_tensor *p[] = {tn_zeros(TN_F32, TN_SHAPE(4, 3)), tn_zeros(TN_F32, TN_SHAPE(3))}, *g[2];
    tn_optimizer *adam = tn_adam(p, 2, 1e-3);
    long resident = 0;
    size_t live = 0;
    for (int step = 0; step < MILLION; step++) {
        const tn_scope scope = tn_scope_begin();
        tn_tensor *x = tn_random_normal(&rng, TN_F32, TN_SHAPE(1 + step % 37, 4), 0, 1);
        tn_tape *tape = tn_tape_begin(p, 2);
        tn_tensor *loss = tn_mean_squared_error(tn_linear(x, p[0], p[1]), tn_matmul(x, wanted));
        tn_gradients(tape, loss, g, 2);
        tn_clip_by_global_norm(g, 2, tn_num(1), g);
        tn_optimizer_step(adam, g, 2);
        tn_scope_end(scope);
        if (step != 1000) continue;
        resident = process_status("RssAnon");
        live = tn_live_bytes();
    }
    ck_assert_uint_eq(tn_live_bytes(), live);
    ck_assert_int_le(process_status("RssAnon"), resident + 64);
    ck_assert_double_lt(tn_item(tn_mean_squared_error(p[0], wanted)), 1e-4);
    tn_optimizer_free(adam);
}
