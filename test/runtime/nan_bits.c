/* Where two NaNs meet, the winner shows which code computed an element. These calls are cut for
 * threads in ways that the records' few large draws miss. */
#include <math.h>
#include <string.h>

#include "test/harness/harness.h"

/* A quarter of the elements are NaNs, of either sign. */
static tn_tensor *with_nans(tn_rng *rng, tn_dtype dtype, tn_shape shape) {
    tn_tensor *x = tn_random_uniform(rng, TN_F32, shape, -1, 1);
    float *values = tn_mutable_data(x);
    for (int64_t i = 0, count = tn_elements_of(x); i < count; i++)
        if (fabsf(values[i]) > 0.75F) values[i] = copysignf(NAN, values[i]);
    return tn_cast(x, dtype);
}

static void expect_equal_bits(tn_tensor *(*op)(tn_tensor *, tn_tensor *), tn_tensor *x,
                              tn_tensor *y) {
    static const int counts[] = {2, 3, 8};
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_scope scope = tn_scope_begin();
        tn_set_threads(1);
        tn_tensor *alone = op(x, y);
        ck_assert_msg(alone, "%s", tn_error_message());
        const size_t bytes = (size_t)tn_elements_of(alone) * tn_dtype_size(tn_dtype_of(alone));
        for (int i = 0; i < COUNT_OF(counts); i++) {
            tn_set_threads(counts[i]);
            ck_assert_msg(memcmp(tn_data(op(x, y)), tn_data(alone), bytes) == 0,
                          "%d threads differ from one on %s", counts[i], tn_isa());
        }
        tn_scope_end(scope);
    }
}

/* Rows, inner size and columns. */
static const int64_t products[][3] = {
    {4096, 128, 10}, {1328, 293, 28}, {53, 207, 674}, {784, 163, 13}, {18, 180, 755},
    {4, 980, 384},   {23, 1710, 23},  {726, 467, 1},  {1573, 18, 16}, {155, 64, 512},
    {5, 7, 30011},   {40, 5000, 3},   {3001, 60, 48}, {66, 3000, 32}};

LOOP_TEST(threads_change_no_nan_of_a_product, COUNT_OF(products)) {
    const int64_t m = products[_i][0], k = products[_i][1], n = products[_i][2];
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *b = with_nans(&rng, TN_F32, TN_SHAPE(k, n));
    tn_tensor *turned = tn_transpose(with_nans(&rng, TN_F32, TN_SHAPE(k, m)));
    expect_equal_bits(tn_matmul, turned, b);
    expect_equal_bits(tn_matmul, with_nans(&rng, TN_F64, TN_SHAPE(m, k)), tn_cast(b, TN_F64));
}

/* Only one row and one column inherit a NaN, and infinities make others elsewhere. */
TEST(unifying_nans_leaves_the_numbers) {
    enum { SIDE = 200, ROW = 131, COLUMN = 77 };
    tn_tensor *a = ONES(TN_F32, SIDE, SIDE), *b = ONES(TN_F32, SIDE, SIDE);
    float *left = tn_mutable_data(a), *right = tn_mutable_data(b);
    left[ROW * SIDE + 5] = NAN;
    right[5 * SIDE + COLUMN] = -NAN;
    left[3 * SIDE + 9] = INFINITY;
    right[9 * SIDE + 150] = 0;
    expect_equal_bits(tn_matmul, a, b);
    tn_tensor *product = tn_matmul(a, b);
    EXPECT_VALUES(tn_sum(tn_cast(tn_is_nan(product), TN_I32), TN_ALL_AXES, 0), 2 * SIDE);
    EXPECT_VALUES(tn_sum(tn_cast(tn_equal(product, tn_num(SIDE)), TN_I32), TN_ALL_AXES, 0),
                  (SIDE - 2) * (SIDE - 2));
}

static tn_tensor *convolve(tn_tensor *x, tn_tensor *weights) {
    return tn_conv2d(x, weights, tn_zeros(TN_F32, TN_SHAPE(tn_shape_of(weights).dims[3])),
                     TN_CONVOLUTION(1, 1));
}

TEST(threads_change_no_nan_of_a_convolution) {
    tn_rng rng = tn_rng_from_seed(2);
    for (int64_t outputs = 6; outputs <= 96; outputs *= 4)
        expect_equal_bits(convolve, with_nans(&rng, TN_F32, TN_SHAPE(1, 13, 17, 20)),
                          with_nans(&rng, TN_F32, TN_SHAPE(3, 3, 20, outputs)));
}

static tn_tensor *sum_in_segments(tn_tensor *x, tn_tensor *ids) {
    return tn_unsorted_segment_sum(x, ids, tn_elements_of(ids) / 14);
}

/* Rows and their width: streamed, streamed as two vectors, and gathered. */
static const int64_t segmented[][2] = {{21000, 77}, {100000, 16}, {15000, 80}};

/* A few of these segments are too long to stream. */
LOOP_TEST(threads_change_no_nan_of_unsorted_segments, COUNT_OF(segmented)) {
    const int64_t rows = segmented[_i][0], last = rows / 14 - 1;
    tn_rng rng = tn_rng_from_seed(6);
    tn_tensor *ids =
        tn_cast(tn_random_uniform(&rng, TN_F32, TN_SHAPE(rows), 0, (double)last), TN_I32);
    expect_equal_bits(sum_in_segments, with_nans(&rng, TN_F32, TN_SHAPE(rows, segmented[_i][1])),
                      ids);
}

/* The rows are short, and lie end to end only along the outer axis of the view. */
static tn_tensor *add_through_views(tn_tensor *x, tn_tensor *y) {
    tn_tensor *sum = tn_copy(x);
    EXPECT_OK(tn_assign_add(tn_permute(sum, TN_AXES(1, 0, 2)), tn_permute(y, TN_AXES(1, 0, 2))));
    return sum;
}

TEST(threads_change_no_nan_of_a_write_to_a_view) {
    tn_rng rng = tn_rng_from_seed(3);
    tn_tensor *x = with_nans(&rng, TN_F32, TN_SHAPE(2, 11977, 13));
    expect_equal_bits(add_through_views, x, with_nans(&rng, TN_F32, tn_shape_of(x)));
}

LOOP_TEST(threads_change_no_nan_of_a_repeated_row, 4) {
    const int64_t width = (int64_t[]){3, 100, 255, 1001}[_i];
    tn_rng rng = tn_rng_from_seed(7);
    expect_equal_bits(tn_add, with_nans(&rng, TN_F32, TN_SHAPE(500009 / width, width)),
                      with_nans(&rng, TN_F32, TN_SHAPE(width)));
}

static tn_tensor *slope_of(tn_tensor *(*op)(tn_tensor *), tn_tensor *x, tn_tensor *seed) {
    tn_tensor *slope = NULL;
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_vjp(tape, op(x), seed, &slope, 1));
    tn_tape_end(tape);
    return slope;
}

static const tn_pooling overlapping = {.size = {3, 3}, .stride = {1, 1}, .padding = {1, 1}};

static tn_tensor *local_mean(tn_tensor *x) { return tn_average_pool2d(x, overlapping); }
static tn_tensor *local_max(tn_tensor *x) { return tn_max_pool2d(x, overlapping); }
static tn_tensor *slope_of_mean(tn_tensor *x, tn_tensor *seed) {
    return slope_of(local_mean, x, seed);
}
static tn_tensor *slope_of_max(tn_tensor *x, tn_tensor *seed) {
    return slope_of(local_max, x, seed);
}
static tn_tensor *slope_of_asin(tn_tensor *x, tn_tensor *seed) {
    return slope_of(tn_asin, x, seed);
}

TEST(threads_change_no_nan_of_a_gradient_of_pooling) {
    tn_rng rng = tn_rng_from_seed(5);
    tn_tensor *x = tn_random_uniform(&rng, TN_F32, TN_SHAPE(1, 57, 56, 32), -1, 1);
    tn_tensor *seed = with_nans(&rng, TN_F32, tn_shape_of(x));
    expect_equal_bits(slope_of_mean, x, seed);
    expect_equal_bits(slope_of_max, x, seed);
}

TEST(threads_change_no_nan_of_a_gradient_in_slabs) {
    tn_rng rng = tn_rng_from_seed(4);
    tn_tensor *x = with_nans(&rng, TN_F32, TN_SHAPE(1031, 1021));
    expect_equal_bits(slope_of_asin, x, with_nans(&rng, TN_F32, tn_shape_of(x)));
}
