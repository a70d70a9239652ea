/* The processor picks one value of each row of the tuning table, so other suites see only that.
 * Here each group's program also runs with the other value, one row at a time. */
#include "kernels/tuning.h"

#include "test/harness/harness.h"

enum { MOST_RESULTS = 72 };

/* Instrumented kernels are a hundred times slower, so there each test takes a part of the work. */
extern void address_sanitizer(void) __asm__("__asan_init") __attribute__((weak));
static int test_number;

/* A program appends results whose bits no setting of its group may change. Where a setting changes
 * the order of additions, small whole numbers keep them exact, or the program says that it rounds
 * and computes in f64. */
typedef struct {
    tn_tensor *at[MOST_RESULTS];
    bool rounds;
    int count;
} Results;

static void append(Results *results, tn_tensor *x) {
    ck_assert_int_lt(results->count, MOST_RESULTS);
    results->at[results->count++] = x;
}

static void run_passes(Results *results) {
    enum { WIDTH = 65 };
    const int64_t rows = address_sanitizer ? 2048 : 65536;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = tn_random_uniform(&rng, TN_F32, TN_SHAPE(rows, WIDTH), -1, 1);
    tn_tensor *ids = tn_floor_divide(
        tn_range(SCALAR(TN_I64, 0), SCALAR(TN_I64, rows), SCALAR(TN_I64, 1)), tn_int(10));
    tn_tensor *long_rows = tn_reshape(x, TN_SHAPE(16, -1)), *powers = tn_exp(x);
    append(results, tn_sum(x, TN_AXES(1), 0));
    append(results, tn_sum(long_rows, TN_AXES(1), 0));
    append(results, tn_max(long_rows, TN_AXES(1), 0));
    append(results, tn_argmax(long_rows, 1, TN_I64));
    append(results, tn_segment_sum(x, ids));
    append(results, powers);
    append(results, tn_multiply(x, powers));
    append(results, tn_cast(tn_concat((tn_tensor *[]){tn_slice(x, 0, 0, 1, 1), x}, 2, 0), TN_F64));
    append(results, tn_pow(powers, tn_slice(x, 0, 0, 1, 1)));
    append(results, tn_argmin(tn_reshape(x, TN_SHAPE(-1)), 0, TN_I64));
    append(results, tn_argmax(tn_reshape(x, TN_SHAPE(-1, 8 * WIDTH)), 1, TN_I64));
    append(results, tn_concat((tn_tensor *[]){long_rows, long_rows}, 2, 1));
    for (int i = 0; i < 2; i++) {
        tn_tensor *weights = tn_copy(x);
        tn_optimizer *optimizer = i ? tn_adam(&weights, 1, 0.25) : tn_sgd(&weights, 1, 0.25);
        EXPECT_OK(tn_optimizer_step(optimizer, &powers, 1));
        tn_optimizer_free(optimizer);
        append(results, weights);
    }
}

static void run_engines(Results *results) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = tn_floor(tn_random_uniform(&rng, TN_F32, TN_SHAPE(3, 170, 170), -4, 4));
    tn_tensor *narrow = tn_slice(x, 2, 0, 40, 1), *small = tn_slice(narrow, 1, 0, 40, 1);
    tn_set_threads(9);
    append(results, tn_add(x, tn_transpose(x)));
    append(results, tn_negate(tn_permute(tn_reshape(x, TN_SHAPE(-1, 5, 2)), TN_AXES(1, 0, 2))));
    append(results, tn_copy(narrow));
    append(results, tn_sum(x, TN_ALL_AXES, 0));
    append(results, tn_sum(x, TN_AXES(0), 0));
    append(results, tn_argmax(narrow, 2, TN_I64));
    append(results, tn_matmul(narrow, small));
    tn_set_threads(1);
}

static void run_pack(Results *results) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *weights = tn_random_normal(&rng, TN_BF16, TN_SHAPE(300, 70), 0, 1);
    for (tn_packing packing = TN_PACK_EXACT; packing <= TN_PACK_4_BITS; packing++) {
        for (int64_t rows = 1; rows < 40; rows *= 3)
            append(results, tn_matmul(tn_random_normal(&rng, TN_F32, TN_SHAPE(rows, 300), 0, 1),
                                      tn_pack(weights, packing)));
    }
    tn_tensor *codes = tn_quantize(tn_cast(weights, TN_F32), TN_QI8, -2, 3);
    for (int64_t rows = 1; rows < 40; rows *= 3)
        append(results, tn_dequantize(tn_quantized_matmul(
                            tn_transpose(tn_slice(codes, 1, 0, rows, 1)), codes)));
}

/* Small whole numbers, as a batch of matrices in either layout. */
static tn_tensor *whole_factor(tn_rng *rng, tn_dtype dtype, tn_shape shape, bool is_transposed) {
    if (is_transposed) shape = TN_SHAPE(shape.dims[0], shape.dims[2], shape.dims[1]);
    tn_tensor *x = tn_cast(tn_floor(tn_random_uniform(rng, TN_F32, shape, -4, 4)), dtype);
    return is_transposed ? tn_transpose(x) : x;
}

static void run_gemm(Results *results) {
    /* The batch, M, K and N. */
    static const int64_t sizes[][4] = {{1, 61, 300, 77}, {1, 13, 270, 531}, {1, 1, 99, 200},
                                       {1, 300, 70, 1},  {3, 21, 19, 64},   {2, 35, 41, 13},
                                       {5, 6, 7, 3},     {1, 9, 2000, 70},  {1, 21, 2100, 70}};
    static const tn_dtype kinds[] = {TN_F32, TN_F64, TN_F32, TN_I32, TN_I16, TN_BF16, TN_F16};
    tn_rng rng = tn_rng_from_seed(1);
    for (int i = 0; i < 2 * 4 * COUNT_OF(sizes); i++) {
        if (address_sanitizer && i % 9 != test_number % 9) continue;
        const int64_t *size = sizes[i / 8];
        const tn_dtype dtype = kinds[i % COUNT_OF(kinds)];
        tn_tensor *a = whole_factor(&rng, dtype, TN_SHAPE(size[0], size[1], size[2]), i & 1);
        tn_tensor *b = whole_factor(&rng, dtype, TN_SHAPE(size[0], size[2], size[3]), i & 2);
        append(results, tn_matmul(a, b));
    }
}

LOOP_TEST(every_gemm_strategy_gives_the_same_products, GEMM_STRATEGY_END) {
    test_number = _i;
    for (int n = 0; use_nth_isa(n); n++) {
        Results usual = {0}, forced = {0};
        run_gemm(&usual);
        tuned_gemm_strategy = (size_t)_i;
        run_gemm(&forced);
        tuning_reset();
        for (int i = 0; i < usual.count; i++) EXPECT_SAME(forced.at[i], usual.at[i]);
    }
}

static void run_segments(Results *results) {
    enum { ROWS = 3000, SEGMENTS = 300 };
    tn_rng rng = tn_rng_from_seed(2);
    tn_tensor *ids = tn_cast(tn_random_uniform(&rng, TN_F32, TN_SHAPE(ROWS), 0, 17), TN_I64);
    ids = tn_multiply(ids, ids);
    for (int64_t width = 1; width < 200; width *= 5) {
        tn_tensor *x = tn_floor(tn_random_uniform(&rng, TN_F32, TN_SHAPE(ROWS, width), -9, 9));
        append(results, tn_unsorted_segment_sum(x, ids, SEGMENTS));
        append(results, tn_unsorted_segment_max(x, ids, SEGMENTS));
        append(results, tn_sparse_segment_sum(x, ids, tn_sort(ids, 0, 0), SEGMENTS));
    }
}

static void run_pooling(Results *results) {
    tn_rng rng = tn_rng_from_seed(1);
    for (int32_t stride = 1; stride <= 2; stride++) {
        tn_tensor *x = whole_factor(&rng, TN_F32, TN_SHAPE(5, 9, 7, stride == 1 ? 3 : 19), false);
        tn_tape *tape = tn_tape_begin(&x, 1);
        const tn_pooling geometry = {.size = {3, 3}, .stride = {stride, stride}, .padding = {1, 1}};
        tn_tensor *y = tn_max_pool2d(x, geometry), *gradient;
        EXPECT_OK(tn_vjp(tape, y, y, &gradient, 1));
        tn_tape_end(tape);
        append(results, y);
        append(results, gradient);
    }
}

/* A layer for each method, and both its gradients. */
static void run_convolution(Results *results) {
    /* The input and output channels, the groups and the stride. */
    static const int32_t layers[][4] = {
        {17, 20, 1, 1}, {5, 9, 1, 2}, {19, 19, 19, 1}, {2, 1, 1, 1}};
    tn_rng rng = tn_rng_from_seed(1);
    for (int i = 0; i < COUNT_OF(layers); i++) {
        const int32_t inputs = layers[i][0], outputs = layers[i][1], groups = layers[i][2],
                      stride = layers[i][3];
        tn_tensor *in[] = {
            whole_factor(&rng, TN_F32, TN_SHAPE(2, 9, 61, inputs), false),
            whole_factor(&rng, TN_F32, TN_SHAPE(3, 3, inputs / groups, outputs), false)};
        const tn_convolution geometry = {
            .stride = {stride, stride}, .padding = {1, 1}, .groups = groups};
        tn_tape *tape = tn_tape_begin(in, 2);
        tn_tensor *y = tn_conv2d(in[0], in[1], ONES(TN_F32, outputs), geometry), *gradients[2];
        EXPECT_OK(tn_vjp(tape, y, whole_factor(&rng, TN_F32, tn_shape_of(y), false), gradients, 2));
        tn_tape_end(tape);
        append(results, y);
        for (int j = 0; j < 2; j++) append(results, gradients[j]);
    }
}

static void run_fusion(Results *results) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = tn_floor(tn_random_uniform(&rng, TN_F32, TN_SHAPE(150, 130), -8, 8));
    tn_scope scope = tn_scope_begin_fused();
    tn_tensor *shifted = tn_subtract(x, tn_max(x, TN_AXES(1), TN_KEEP_DIMS));
    tn_tensor *corner = tn_slice(tn_slice(shifted, 0, 0, 9, 1), 1, 0, 9, 1);
    append(results, tn_keep(tn_sum(tn_square(shifted), TN_AXES(0), 0)));
    append(results, tn_keep(tn_exp(tn_add(corner, tn_transpose(corner)))));
    append(results, tn_keep(tn_argmin(tn_abs(tn_add(x, shifted)), 1, TN_I32)));
    tn_scope_end(scope);
}

static tn_tensor *whole_numbers(tn_shape shape, int64_t low, int64_t end) {
    tn_rng rng = tn_rng_from_seed((uint64_t)shape.dims[0]);
    return tn_floor(tn_random_uniform(&rng, TN_F32, shape, (double)low, (double)end));
}

static tn_tensor *some_ids(tn_shape shape, int64_t end) {
    return tn_cast(whole_numbers(shape, 0, end), TN_I64);
}

static tn_tensor *normal(tn_rng *rng, tn_shape shape) {
    return tn_random_normal(rng, TN_F64, shape, 0, 1);
}

/* Appends y, and its gradients under a seed of y itself. Ends the tape. */
static void append_with_gradients(Results *results, tn_tape *tape, tn_tensor *y, size_t count) {
    tn_tensor *gradients[4];
    EXPECT_OK(tn_vjp(tape, y, y, gradients, count));
    tn_tape_end(tape);
    append(results, y);
    for (size_t i = 0; i < count; i++) append(results, gradients[i]);
}

static void run_scans(Results *results) {
    tn_tensor *x = whole_numbers(TN_SHAPE(8, 2100), -4, 4);
    append(results, tn_cumsum(x, 0, 0));
    append(results, tn_cumsum(x, 1, 0));
    append(results, tn_cumsum(tn_reshape(x, TN_SHAPE(-1)), 0, 0));
    append(results, tn_cumsum(tn_reshape(x, TN_SHAPE(-1, 3)), 0, 0));
}

static void run_moves(Results *results) {
    tn_tensor *x = whole_numbers(TN_SHAPE(90, 50), -4, 4);
    tn_tensor *few = tn_slice(x, 0, 0, 5, 1), *thin = tn_copy(tn_slice(x, 1, 0, 6, 1));
    append(results, tn_concat((tn_tensor *[]){x, thin}, 2, 1));
    append(results, tn_concat((tn_tensor *[]){few, few}, 2, 1));
    append(results, tn_gather(x, some_ids(TN_SHAPE(70), 90), 0));
    append(results, tn_gather(thin, some_ids(TN_SHAPE(70), 90), 0));
    append(results, tn_take_along_axis(x, some_ids(TN_SHAPE(90, 7), 50), 1));
    append(results, tn_take_along_axis(few, some_ids(TN_SHAPE(5, 7), 50), 1));
    append(results, tn_add_n((tn_tensor *[]){x, x, x, x, x, x}, 6));
    append(results, tn_resize2d(tn_reshape(x, TN_SHAPE(1, 30, 50, 3)), 41, 33, TN_RESIZE_CUBIC));
}

static void run_counting(Results *results) {
    tn_tensor *ids = some_ids(TN_SHAPE(20000), 700), *x = whole_numbers(TN_SHAPE(20000), -99, 99);
    double boundaries[100];
    for (int i = 0; i < COUNT_OF(boundaries); i++) boundaries[i] = 1.5 * i - 70;
    tn_set_threads(3);
    append(results, tn_bin_count(ids, TN_I32, 0, TN_UNKNOWN));
    append(results, tn_bin_count_weighted(ids, x, 0, TN_UNKNOWN));
    append(results, tn_bucketize(x, boundaries, COUNT_OF(boundaries)));
    append(results, tn_sort(x, 0, 0));
    tn_tensor *columns = tn_reshape(x, TN_SHAPE(5, 4000));
    append(results, tn_sort(columns, 0, 0));
    append(results, tn_argsort(columns, 0, 0));
    append(results, tn_top_k(columns, 0, 1, NULL));
    tn_set_threads(1);
}

static void run_attention(Results *results) {
    static const int64_t sizes[][2] = {{2, 800}, {70, 100}}; /* of queries and of keys */
    tn_rng rng = tn_rng_from_seed(1);
    results->rounds = true;
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        tn_tensor *in[] = {normal(&rng, TN_SHAPE(sizes[i][0], 16)),
                           tn_slice(normal(&rng, TN_SHAPE(sizes[i][1], 20)), 1, 0, 16, 1),
                           normal(&rng, TN_SHAPE(sizes[i][1], 16))};
        tn_tape *tape = tn_tape_begin(in, 3);
        append_with_gradients(results, tape, tn_attention(in[0], in[1], in[2], 0), 3);
    }
}

static void run_normalize(Results *results) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[] = {normal(&rng, TN_SHAPE(2, 9, 11, 12)), normal(&rng, TN_SHAPE(12)),
                       normal(&rng, TN_SHAPE(12))};
    results->rounds = true;
    tn_tape *tape = tn_tape_begin(in, 3);
    tn_tensor *y = tn_layer_norm(tn_group_norm(in[0], 3, in[1], in[2], 1e-5), in[1], in[2], 1e-5);
    append_with_gradients(results, tape, tn_softmax(tn_softmax(y, -1), 1), 3);
}

static void run_recurrent(Results *results) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[] = {normal(&rng, TN_SHAPE(5, 7, 3)), normal(&rng, TN_SHAPE(3, 96)),
                       tn_divide(normal(&rng, TN_SHAPE(24, 96)), tn_num(5)),
                       normal(&rng, TN_SHAPE(96))};
    const tn_recurrent_weights weights = {in[1], in[2], in[3], in[3]};
    results->rounds = true;
    tn_tape *tape = tn_tape_begin(in, 4);
    append_with_gradients(results, tape, tn_lstm(in[0], weights, NULL, NULL), 4);
}

static void run_fft(Results *results) {
    tn_rng rng = tn_rng_from_seed(1);
    results->rounds = true;
    tn_set_threads(3);
    append(results, tn_rfft(normal(&rng, TN_SHAPE(9, 480)), TN_AXES(1)));
    append(results, tn_rfft(normal(&rng, TN_SHAPE(1031)), TN_AXES(0)));
    if (!address_sanitizer) append(results, tn_rfft(normal(&rng, TN_SHAPE(1 << 16)), TN_AXES(0)));
    tn_set_threads(1);
}

static void run_linalg(Results *results) {
    const int64_t n = address_sanitizer ? 35 : 70;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = normal(&rng, TN_SHAPE(n, 2 * n)), *a = tn_matmul(x, tn_transpose(x)), *vectors;
    results->rounds = true;
    tn_set_threads(3);
    append(results, tn_solve(a, x));
    append(results, tn_cholesky(a, TN_UPPER));
    append(results, tn_qr(x, NULL));
    tn_tensor *values = tn_eigh(a, &vectors);
    append(results, tn_matmul(tn_multiply(vectors, tn_log(values)), tn_transpose(vectors)));
    tn_set_threads(1);
}

static void run_caches(Results *results) {
    tn_trim_cache(); /* of the FFT's plans */
    run_engines(results);
    run_segments(results);
    run_recurrent(results);
    run_fft(results);
}

/* A broadcast factor's gradient sums over the batch, and that of clipping has no sums. */
static void run_slabs(Results *results) {
    const int64_t batch = address_sanitizer ? 3 : 260;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[] = {normal(&rng, TN_SHAPE(64, 64)), normal(&rng, TN_SHAPE(batch, 64, 2))};
    results->rounds = true;
    tn_tape *tape = tn_tape_begin(in, 2);
    append_with_gradients(results, tape, tn_matmul(in[0], in[1]), 2);
    tn_tensor *x = tn_broadcast_to(in[0], TN_SHAPE(batch, 64, 64));
    tape = tn_tape_begin(&x, 1);
    append_with_gradients(results, tape, tn_clip_by_norm(x, tn_num(1), TN_AXES(0)), 1);
}

static void run_optimizer(Results *results) {
    tn_tensor *table = whole_numbers(TN_SHAPE(300, 70), -4, 4);
    tn_tensor *slices = tn_indexed_slices(
        some_ids(TN_SHAPE(40), 300), whole_numbers(TN_SHAPE(40, 70), -4, 4), tn_shape_of(table));
    tn_optimizer *optimizer = tn_sgd(&table, 1, 0.25);
    EXPECT_OK(tn_optimizer_step(optimizer, (tn_tensor *[]){tn_square(table)}, 1));
    EXPECT_OK(tn_optimizer_step(optimizer, &slices, 1));
    tn_optimizer_free(optimizer);
    append(results, table);
}

typedef struct {
    void (*program)(Results *results);
    bool *flag;
    size_t *size;
    int64_t *count, other;
} Setting;

static const Setting settings[] = {
#define FLAG(group, name, value) {run_##group, &(name), NULL, NULL, 0},
#define SIZE(group, name, value, other) {run_##group, NULL, &(name), NULL, other},
#define COUNT(group, name, value, other) {run_##group, NULL, NULL, &(name), other},
#include "kernels/tuning.def"
};

static void expect_alike(tn_tensor *x, tn_tensor *y, bool rounds) {
    if (!rounds || (tn_dtype_of(x) != TN_F64 && tn_dtype_of(x) != TN_C128)) {
        EXPECT_SAME(x, y);
        return;
    }
    const double gap = tn_item(tn_norm(tn_subtract(x, y), TN_ALL_AXES, 2, 0));
    ck_assert_double_le(gap, 1e-13 * tn_item(tn_norm(y, TN_ALL_AXES, 2, 0)));
}

LOOP_TEST(no_setting_changes_a_result, COUNT_OF(settings)) {
    const Setting *setting = &settings[_i];
    test_number = _i;
    for (int n = 0; use_nth_isa(n); n++) {
        tn_scope scope = tn_scope_begin();
        Results usual = {0}, other = {0};
        setting->program(&usual);
        if (setting->flag)
            *setting->flag = !*setting->flag;
        else if (setting->size)
            *setting->size = (size_t)setting->other;
        else
            *setting->count = setting->other;
        setting->program(&other);
        tuning_reset();
        for (int i = 0; i < usual.count; i++) expect_alike(other.at[i], usual.at[i], usual.rounds);
        tn_scope_end(scope);
    }
}
