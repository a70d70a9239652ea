/* Segment ops at the lengths, widths and orders where their strategies change, and at extremes. */
#include "test/harness/harness.h"

static const int64_t path_widths[] = {1, 3, 5, 11, 64};

static tn_tensor *repeated(tn_tensor *x, tn_shape shape) {
    return tn_copy(tn_broadcast_to(x, shape));
}

static tn_tensor *rows_of(tn_tensor *column, int64_t width) {
    return repeated(tn_expand_dims(column, 1), TN_SHAPE(tn_shape_of(column).dims[0], width));
}

/* `y` is within 16 eps of a scalar. */
static void expect_no_drift(tn_tensor *y, Real expected) {
    Array got = array_of(y);
    for (int64_t i = 0; i < got.count; i++)
        ck_assert_ldouble_eq_tol(creall(got.at[i]), expected, 16 * ulp_in(got.dtype, 1) * expected);
}

LOOP_TEST(huge_segments_do_not_drift, 2 * COUNT_OF(path_widths)) {
    const tn_dtype dtype = _i % 2 ? TN_F64 : TN_F32;
    const int64_t width = path_widths[_i / 2], half = 300007 / width;
    const Real tenth = creall(round_in(dtype, 0.1L));
    tn_tensor *x = repeated(SCALAR(dtype, tenth), TN_SHAPE(2 * half, width));
    tn_tensor *sorted = tn_reshape(rows_of(VECTOR(TN_I32, 0, 1), half), TN_SHAPE(2 * half));
    tn_tensor *mixed =
        tn_reshape(repeated(VECTOR(TN_I64, 1, 0), TN_SHAPE(half, 2)), TN_SHAPE(2 * half));
    expect_no_drift(tn_segment_sum(x, sorted), tenth * half);
    expect_no_drift(tn_unsorted_segment_mean(x, mixed, 2), tenth);
    expect_no_drift(tn_sparse_segment_sum(x, mixed, sorted, 2), tenth * half);
    expect_no_drift(tn_scatter_add(ONES(dtype, 2, width), mixed, x, 0), tenth * half + 1);
}

/* Lengths on both sides of a block and of one, two and three pieces, with empty segments between.
 */
TEST(every_row_counts_once_at_any_length) {
    static const int64_t lengths[] = {2047, 0,    2048, 24,   25,   2049, 3071,
                                      1,    3072, 0,    1024, 5000, 48};
    enum { SEGMENTS = COUNT_OF(lengths), ROWS = 18409, WIDTH = 64 };
    Array ids = host_array(TN_I32, TN_SHAPE(ROWS)), x = host_array(TN_I32, TN_SHAPE(ROWS));
    Array sums = host_array(TN_I32, TN_SHAPE(SEGMENTS));
    for (int64_t s = 0, row = 0; s < SEGMENTS; s++) {
        for (int64_t i = 0; i < lengths[s]; i++, row++) {
            ids.at[row] = s;
            sums.at[s] += x.at[row] = row + 1;
        }
    }
    tn_tensor *data = rows_of(tensor_of(&x), WIDTH), *expected = rows_of(tensor_of(&sums), WIDTH);
    EXPECT_SAME(tn_segment_sum(data, tensor_of(&ids)), expected);
    EXPECT_SAME(tn_unsorted_segment_sum(tn_flip(data, TN_AXES(0)),
                                        tn_flip(tensor_of(&ids), TN_AXES(0)), SEGMENTS),
                expected);
}

/* The vectors of a tile overlap unless the row fills them. Every column has values of its own. */
LOOP_TEST(every_column_counts_once_at_any_width, 5) {
    const tn_dtype dtype = (tn_dtype[]){TN_I8, TN_I16, TN_I32, TN_F32, TN_F64}[_i];
    tn_tensor *ids = VECTOR(TN_I32, 0, 0, 0, 2), *picks = VECTOR(TN_I32, 3, 0, 3, 1);
    tn_tensor *rows = TENSOR(dtype, TN_SHAPE(4, 1), 1, 0, 1, 1);
    tn_tensor *sums = TENSOR(dtype, TN_SHAPE(3, 1), 2, 0, 1);
    tn_tensor *picked = TENSOR(dtype, TN_SHAPE(3, 1), 3, 0, 0);
    for (int64_t width = 2; width < 300; width += 1 + width / 40) {
        Array factors = host_array(dtype, TN_SHAPE(width));
        for (int64_t i = 0; i < width; i++) factors.at[i] = 1 + i % 31;
        tn_tensor *columns = tensor_of(&factors);
        tn_tensor *x = tn_multiply(rows, columns), *total = tn_multiply(sums, columns);
        for (int isa = 0; use_nth_isa(isa); isa++) {
            EXPECT_SAME(tn_segment_sum(x, ids), total);
            EXPECT_SAME(tn_scatter_add(total, ids, x, 0), tn_add(total, total));
            EXPECT_SAME(tn_sparse_segment_sum(x, picks, ids, 3), tn_multiply(picked, columns));
        }
    }
}

/* One row in each period gets the id `aside`: 0 is a long segment, and -1 drops it. With 23 rows to
 * a segment, the results fit L2. */
static const struct {
    tn_dtype dtype;
    int64_t width, rows_per_segment, period, aside;
} unordered_cases[] = {
    {TN_F32, 67, 8, 2, 0},   {TN_F32, 257, 8, 2, -1},        {TN_F32, 64, 8, 50, 0},
    {TN_F32, 20, 23, 50, 0}, {TN_F32, 257, 23, 2, 0},        {TN_F32, 67, 23, INT64_MAX, 0},
    {TN_F64, 67, 8, 50, 0},  {TN_F64, 257, 8, INT64_MAX, 0}, {TN_F64, 64, 23, 2, -1},
    {TN_F64, 21, 23, 50, 0}, {TN_I32, 67, 8, 2, -1},         {TN_I32, 64, 23, 50, 0},
    {TN_I32, 257, 23, 2, 0}, {TN_I16, 141, 23, 50, 0},       {TN_I16, 256, 8, 2, -1},
};

/* Megabytes of short segments, and an empty one. */
LOOP_TEST(many_short_segments_in_any_order, COUNT_OF(unordered_cases)) {
    static const int threads[] = {1, 2, 5};
    const tn_dtype dtype = unordered_cases[_i].dtype;
    const int64_t width = unordered_cases[_i].width, aside = unordered_cases[_i].aside;
    const int64_t rows = 6800000 / (width * (int64_t)tn_dtype_size(dtype));
    const int64_t count = rows / unordered_cases[_i].rows_per_segment;
    Array ids = host_array(TN_I32, TN_SHAPE(rows)), x = host_array(dtype, TN_SHAPE(rows));
    Array sums = host_array(dtype, TN_SHAPE(count)), values = host_array(dtype, TN_SHAPE(count));
    for (int64_t row = 0; row < rows; row++) {
        const int64_t id =
            (row + 1) % unordered_cases[_i].period ? 2 + row / 2 % (count - 2) : aside;
        ids.at[row] = id;
        x.at[row] = -2 - id % 61;
        if (id >= 0) sums.at[id] += values.at[id] = x.at[row];
    }
    Array factors = host_array(dtype, TN_SHAPE(width));
    for (int64_t i = 0; i < width; i++) factors.at[i] = 1 + i % 7;
    tn_tensor *by = tensor_of(&ids), *columns = tensor_of(&factors);
    tn_tensor *data = tn_multiply(rows_of(tensor_of(&x), width), columns);
    tn_tensor *total = tn_multiply(rows_of(tensor_of(&sums), width), columns);
    tn_tensor *each = tn_multiply(rows_of(tensor_of(&values), width), columns);
    tn_tensor *lowest = tn_unsorted_segment_max(ONES(dtype, 1), VECTOR(TN_I32, -1), 1);
    tn_tensor *largest = tn_where(tn_equal(each, SCALAR(dtype, 0)), lowest, each);
    for (int i = 0; i < COUNT_OF(threads); i++) {
        tn_set_threads(threads[i]);
        EXPECT_SAME(tn_unsorted_segment_sum(data, by, count), total);
        EXPECT_SAME(tn_unsorted_segment_mean(data, by, count), each);
        EXPECT_SAME(tn_unsorted_segment_max(data, by, count), largest);
        if (aside == 0) EXPECT_SAME(tn_scatter_add(total, by, data, 0), tn_add(total, total));
    }
}

/* Long segments' ends are found from a sample of the ids. Here they fall at every distance from a
 * sample and from the end of a task, with empty segments and single rows between. */
LOOP_TEST(sorted_ids_end_where_they_change, 6) {
    const int64_t longest = 9 << _i, rows = 40009;
    Array ids = host_array(TN_I64, TN_SHAPE(rows)), lengths = host_array(TN_I32, TN_SHAPE(rows));
    int64_t count = 0;
    for (int64_t row = 0; row < rows; count++) {
        const int64_t length = count % 7 < 2 ? count % 7 : count * count % 1009 % (4 * longest);
        for (int64_t i = 0; i < length && row < rows; i++, lengths.at[count]++)
            ids.at[row++] = count;
    }
    tn_tensor *by = tensor_of(&ids), *expected = tn_slice(tensor_of(&lengths), 0, 0, count, 1);
    for (int threads = 1; threads < 8; threads += 3) {
        tn_set_threads(threads);
        EXPECT_SAME(tn_segment_sum(ONES(TN_I32, rows), by), expected);
    }
}

/* On some processors, results that outgrow L2 take another way. Lengths are from 16 to 30. */
TEST(empty_segments_change_no_bit) {
    enum { ROWS = 22900, WIDTH = 72, COUNT = 1000 };
    Array ids = host_array(TN_I32, TN_SHAPE(ROWS));
    for (int64_t row = 0, round = 0; row < ROWS; round++)
        for (int64_t id = 0; id < COUNT && row < ROWS; id++)
            if (round < 16 + id % 15) ids.at[row++] = id;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *data = tn_random_uniform(&rng, TN_F32, TN_SHAPE(ROWS, WIDTH), -1, 1);
    tn_tensor *few = tn_unsorted_segment_mean(data, tensor_of(&ids), COUNT);
    tn_tensor *many = tn_unsorted_segment_mean(data, tensor_of(&ids), (int64_t)4 * COUNT);
    EXPECT_SAME(few, tn_slice(many, 0, 0, COUNT, 1));
}

/* Most segments are empty. One has as many rows as may go straight into it, or one more. */
LOOP_TEST(few_rows_among_many_segments, 2 * COUNT_OF(path_widths)) {
    enum { SEGMENTS = 999, OTHERS = 3 };
    const int64_t width = path_widths[_i / 2], length = 30 + _i % 2;
    tn_tensor *ids = tn_full(TN_I64, TN_SHAPE(OTHERS + length), 7);
    tn_assign(tn_slice(ids, 0, 0, OTHERS, 1), VECTOR(TN_I64, SEGMENTS - 1, -1, 0));
    tn_tensor *x = tn_full(TN_F32, TN_SHAPE(OTHERS + length, width), -2);
    Array sums = host_array(TN_F32, TN_SHAPE(SEGMENTS));
    sums.at[0] = sums.at[SEGMENTS - 1] = sums.at[7] = -2;
    tn_tensor *each = rows_of(tensor_of(&sums), width);
    sums.at[7] *= length;
    EXPECT_SAME(tn_unsorted_segment_sum(x, ids, SEGMENTS), rows_of(tensor_of(&sums), width));
    EXPECT_SAME(tn_unsorted_segment_mean(x, ids, SEGMENTS), each);
    EXPECT_SAME(tn_unsorted_segment_min(x, ids, SEGMENTS),
                tn_where(tn_equal(each, tn_num(0)), tn_num(FLT_MAX), each));
}

typedef struct {
    tn_tensor *x, *ids;
    int64_t segments;
} Skewed;

static bool attempt_skewed(void *context) {
    const Skewed *s = context;
    return tn_unsorted_segment_mean(s->x, s->ids, s->segments);
}

/* Of three rows in turn, two go to a long segment each, and one to a segment of its own. */
LOOP_TEST(long_segments_among_many_do_not_drift, 4) {
    enum { TURNS = 5000, SEGMENTS = 2 * TURNS, FIRST = 3, SECOND = SEGMENTS - 1 };
    const tn_dtype dtype = _i % 2 ? TN_F64 : TN_F32;
    const Real tenth = creall(round_in(dtype, 0.1L));
    Array ids = host_array(TN_I32, TN_SHAPE(3 * TURNS));
    for (int64_t i = 0; i < ids.count; i++)
        ids.at[i] = i % 3 == 0 ? FIRST : i % 3 == 1 ? SECOND : i / 3 * 2;
    const int64_t width = path_widths[_i / 2];
    Skewed s = {repeated(SCALAR(dtype, tenth), TN_SHAPE(ids.count, width)), tensor_of(&ids),
                SEGMENTS};
    tn_tensor *longs = VECTOR(TN_I32, FIRST, SECOND);
    tn_tensor *sums = tn_scatter_add(ONES(dtype, SEGMENTS, width), s.ids, s.x, 0);
    expect_no_drift(tn_gather(sums, longs, 0), tenth * TURNS + 1);
    expect_no_drift(tn_slice(sums, 0, 0, SEGMENTS, 2), tenth + 1);
    expect_no_drift(tn_slice(sums, 0, FIRST + 2, SECOND, 2), 1);
    expect_no_drift(tn_gather(tn_unsorted_segment_mean(s.x, s.ids, SEGMENTS), s.ids, 0), tenth);
    ck_assert_int_gt(fail_each_allocation(attempt_skewed, &s), 3);
}

LOOP_TEST(nan_wins_and_infinities_stay, COUNT_OF(path_widths)) {
    const int64_t width = path_widths[_i];
    tn_tensor *x = rows_of(VECTOR(TN_F64, 1, NAN, 2, -INFINITY, INFINITY, 3), width);
    tn_tensor *ids = VECTOR(TN_I32, 3, 3, 3, 0, 1, 1);
    EXPECT_SAME(tn_unsorted_segment_max(x, ids, 4),
                rows_of(VECTOR(TN_F64, -INFINITY, INFINITY, lowest_in(TN_F64), NAN), width));
    EXPECT_SAME(tn_unsorted_segment_min(x, ids, 4),
                rows_of(VECTOR(TN_F64, -INFINITY, 3, highest_in(TN_F64), NAN), width));
    EXPECT_SAME(tn_unsorted_segment_sum(x, ids, 4),
                rows_of(VECTOR(TN_F64, -INFINITY, INFINITY, 0, NAN), width));
}

LOOP_TEST(a_descent_is_found_anywhere, 5) {
    Array ids = host_array(TN_I64, TN_SHAPE(40000));
    for (int64_t i = 0; i < ids.count; i++) ids.at[i] = i;
    ids.at[16382 + _i] = 0;
    REFUSES(tn_segment_sum(ONES(TN_F32, 40000), tensor_of(&ids)), TN_ERROR_RANGE, "sorted");
}

/* Every strategy, for two segments of equal rows: a huge number, and the least subnormal. */
LOOP_TEST(means_that_fit_do_not_overflow, 3 * COUNT_OF(path_widths)) {
    const tn_dtype dtype = (tn_dtype[]){TN_F32, TN_F64, TN_BF16}[_i % 3];
    const int64_t width = path_widths[_i / 3];
    const Real large = (Real[]){0x1p127L, 0x1p1023L, 0x1p127L}[_i % 3];
    const Real tiny = (Real[]){0x1p-149L, 0x1p-1074L, 0x1p-133L}[_i % 3];
    tn_tensor *means = rows_of(VECTOR(dtype, large, tiny), width);
    for (int64_t length = 2; length < 20000; length *= 8) {
        tn_tensor *sorted = tn_reshape(rows_of(VECTOR(TN_I64, 0, 1), length), TN_SHAPE(-1));
        tn_tensor *mixed = tn_tile(VECTOR(TN_I64, 1, 0), TN_SHAPE(length));
        EXPECT_SAME(tn_segment_mean(tn_gather(means, sorted, 0), sorted), means);
        EXPECT_SAME(tn_sparse_segment_mean(means, sorted, sorted, 2), means);
        for (int64_t count = 2; count < 1000; count *= 400) {
            tn_tensor *all = tn_unsorted_segment_mean(tn_gather(means, mixed, 0), mixed, count);
            EXPECT_SAME(tn_slice(all, 0, 0, 2, 1), means);
        }
    }
}

LOOP_TEST(long_products_do_not_drift, 2 * COUNT_OF(path_widths)) {
    const tn_dtype dtype = _i % 2 ? TN_C64 : TN_F32;
    const int64_t width = path_widths[_i / 2], rows = 300007 / width;
    const Real factor = 1 + 0x1p-20L;
    tn_tensor *x = repeated(SCALAR(dtype, factor), TN_SHAPE(rows, width));
    tn_tensor *ids = tn_zeros(TN_I32, TN_SHAPE(rows));
    expect_no_drift(tn_cast(tn_segment_prod(x, ids), TN_F32), powl(factor, rows));
    tn_assign(tn_slice(ids, 0, 1, 2, 1), tn_int(-1));
    expect_no_drift(tn_cast(tn_unsorted_segment_prod(x, ids, 1), TN_F32), powl(factor, rows - 1));
}

TEST(partial_products_stay_in_range) {
    tn_tensor *ids = VECTOR(TN_I32, 0, 0, 0, 0, 1, 1, 1, 2, 2, 2);
    EXPECT_VALUES(tn_segment_prod(VECTOR(TN_F32, 0x1p100, 0x1p100, 0x1p-99, -0x1p-99, 0x1p-149,
                                         0x1p-100, 0x1p127, 0x1p127, 0x1p127, 0),
                                  ids),
                  -4, 0x1p-122, 0);
    EXPECT_VALUES(tn_segment_prod(VECTOR(TN_F64, 0x1p1023, 0x1p1023, 0x1p-1022, 0x3p-1074,
                                         0x1p-1000, 0x1p-1000, 0x1p926, 0x1p1023, 2, 1),
                                  ids),
                  0x3p-50, 0x1p-1074, INFINITY);
}

/* Many threads partition the ids, under every strategy. Some ids are negative, and one is common.
 */
LOOP_TEST(many_threads_change_no_bit, 8) {
    const int64_t width = (int64_t[]){1, 2, 1, 9, 9, 70, 2, 3}[_i];
    const int64_t rows = 200000 / width, count = rows / (int64_t[]){10, 40, 1, 8, 60, 2, 5, 5}[_i];
    tn_rng rng = tn_rng_from_seed(3);
    tn_tensor *x = tn_random_uniform(&rng, TN_F32, TN_SHAPE(rows, width), -1, 1);
    tn_tensor *ids =
        tn_maximum(tn_random_integers(&rng, TN_I64, TN_SHAPE(rows), -count / 8, count), tn_int(-1));
    ids = tn_where(tn_random_bernoulli(&rng, TN_SHAPE(rows), 0.1), tn_int(5), ids);
    tn_set_threads(1);
    tn_tensor *means = tn_unsorted_segment_mean(x, ids, count);
    tn_tensor *peaks = tn_unsorted_segment_max(x, ids, count);
    tn_tensor *flipped = tn_flip(x, TN_AXES(0)),
              *sums = tn_unsorted_segment_sum(flipped, ids, count);
    tn_set_threads(12);
    EXPECT_SAME(tn_unsorted_segment_sum(flipped, ids, count), sums);
    EXPECT_SAME(tn_unsorted_segment_mean(x, ids, count), means);
    EXPECT_SAME(tn_unsorted_segment_max(x, ids, count), peaks);
}

TEST(halves_round_once) {
    tn_tensor *x = VECTOR(TN_F16, 60000, 60000, 2048, 1, 1), *ids = VECTOR(TN_I32, 0, 0, 1, 1, 1);
    EXPECT_VALUES(tn_segment_mean(x, ids), 60000, 2050 / 3.0);
    EXPECT_VALUES(tn_scatter_add(VECTOR(TN_F16, -60000, 2), ids, x, 0), 60000, 2052);
}

TEST(no_rows_or_no_columns) {
    tn_tensor *none = tn_zeros(TN_I32, TN_SHAPE(0));
    EXPECT_VALUES(tn_unsorted_segment_prod(tn_zeros(TN_F16, TN_SHAPE(0)), none, 2), 1, 1);
    EXPECT_TYPE(tn_segment_sum(ONES(TN_F32, 1, 0), VECTOR(TN_I64, 0x1p50)), TN_F32,
                TN_SHAPE((1LL << 50) + 1, 0));
    EXPECT_TYPE(tn_unsorted_segment_max(ONES(TN_F32, 1), VECTOR(TN_I32, -1), 0), TN_F32,
                TN_SHAPE(0));
}

TEST(ties_share_the_gradient) {
    tn_tensor *x = VECTOR(TN_F32, 2, 0, 2, 1, 0, NAN, 5),
              *ids = VECTOR(TN_I32, 0, -1, 0, 0, 1, 3, 3);
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_VALUES(gradient_of(tape, tn_unsorted_segment_max(x, ids, 4)), 0.5, 0, 0.5, 0, 1, 1, 0);
}

TEST(product_gradients_are_exact_at_zeros) {
    tn_tensor *x = VECTOR(TN_F64, 0, 2, 3, 0, 0, 5, 7, 11, 13);
    tn_tensor *ids = VECTOR(TN_I32, 0, 0, 0, 1, 1, 1, 1, 1, 2);
    tn_tape *third = tn_tape_begin(&x, 1), *second = tn_tape_begin(&x, 1),
            *first = tn_tape_begin(&x, 1);
    tn_tensor *once = gradient_of(first, tn_segment_prod(x, ids));
    tn_tensor *twice = gradient_of(second, once);
    EXPECT_VALUES(once, 6, 0, 0, 0, 0, 0, 0, 0, 1);
    EXPECT_VALUES(twice, 5, 3, 2, 385, 385, 0, 0, 0, 0);
    EXPECT_VALUES(gradient_of(third, twice), 2, 2, 2, 334, 334, 154, 110, 70, 0);
}
