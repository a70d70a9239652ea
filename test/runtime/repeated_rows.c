/* A row that is broadcast down a matrix is staged a few times over, for many kernel calls. Each
 * result is held to that of the same op on the row tiled in full, which stages nothing. */
#include <string.h>

#include "test/harness/harness.h"

static const int64_t widths[] = {3, 10, 63, 64, 100, 255, 300, 1023, 1024, 4095};
static const tn_dtype dtypes[] = {TN_I8, TN_F16, TN_F32, TN_F64, TN_C128};

static tn_tensor *drawn(tn_rng *rng, tn_dtype dtype, tn_shape shape) {
    return tn_cast(tn_random_uniform(rng, TN_F32, shape, -60, 60), dtype);
}

static tn_tensor *tiled(tn_tensor *row, tn_tensor *x) {
    const tn_shape shape = tn_shape_of(x);
    tn_tensor *whole = tn_zeros(tn_dtype_of(row), shape);
    const char *from = tn_data(row);
    char *to = tn_mutable_data(whole);
    const size_t bytes = (size_t)shape.dims[2] * tn_dtype_size(tn_dtype_of(row));
    const int64_t own_rows = tn_elements_of(row) / shape.dims[2];
    for (int64_t i = 0; i < shape.dims[0] * shape.dims[1]; i++)
        memcpy(to + (size_t)i * bytes, from + (size_t)(i / shape.dims[1] % own_rows) * bytes,
               bytes);
    return whole;
}

static void expect_as_if_tiled(tn_tensor *x, tn_tensor *row) {
    tn_tensor *whole = tiled(row, x);
    tn_tensor *difference = tn_subtract(x, whole);
    EXPECT_SAME(tn_subtract(x, row), difference);
    EXPECT_SAME(tn_subtract(row, x), tn_subtract(whole, x));
    EXPECT_SAME(tn_subtract(x, tn_flip(tn_copy(tn_flip(row, TN_AXES(2))), TN_AXES(2))), difference);

    tn_tensor *in_place = tn_copy(x);
    EXPECT_OK(tn_assign_subtract(in_place, row));
    EXPECT_SAME(in_place, difference);

    tn_tensor *is_zero = tn_equal(row, tn_num(0));
    EXPECT_SAME(tn_where(is_zero, row, x), tn_where(tiled(is_zero, x), whole, x));
}

/* Its tiles are narrower than these rows. */
TEST(a_costly_op_repeats_parts_of_a_row) {
    tn_rng rng = tn_rng_from_seed(2);
    tn_tensor *x = tn_abs(drawn(&rng, TN_F32, TN_SHAPE(2, 19, 1000)));
    tn_tensor *row = tn_abs(drawn(&rng, TN_F32, TN_SHAPE(2, 1, 1000)));
    for (int threads = 1; threads <= 3; threads++) {
        tn_set_threads(threads);
        EXPECT_SAME(tn_igamma(row, x), tn_igamma(tiled(row, x), x));
    }
}

/* Few rows, and enough for several tasks; one row for all matrices, and one for each. */
LOOP_TEST(a_repeated_row_acts_as_if_tiled, COUNT_OF(widths) * COUNT_OF(dtypes)) {
    const int64_t width = widths[_i / COUNT_OF(dtypes)];
    const tn_dtype dtype = dtypes[_i % COUNT_OF(dtypes)];
    const int64_t heights[] = {8, 11, 70001 / width};
    tn_rng rng = tn_rng_from_seed(1);
    for (int i = 0; i < COUNT_OF(heights); i++) {
        tn_set_threads(1 + i);
        tn_tensor *x = drawn(&rng, dtype, TN_SHAPE(3, heights[i], width));
        expect_as_if_tiled(x, drawn(&rng, dtype, TN_SHAPE(1, 1, width)));
        expect_as_if_tiled(x, drawn(&rng, dtype, TN_SHAPE(3, 1, width)));
    }
}
