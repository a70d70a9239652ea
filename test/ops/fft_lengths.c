/* Every way of planning a length, against some frequencies by the definition. */
#include "runtime/base/table_cache.h"
#include "test/ops/fourier.h"

static tn_tensor *noise(tn_dtype dtype, tn_shape shape) {
    tn_rng rng = tn_rng_from_seed((uint64_t)count_of_shape(shape));
    tn_tensor *re = tn_random_normal(&rng, part_dtype(dtype), shape, 0, 1);
    return among(dtype, FLOATS) ? re : tn_complex(re, tn_flip(re, TN_ALL_AXES));
}

static double root_mean_square(tn_tensor *x) {
    return sqrt(tn_item(tn_mean(tn_square(tn_abs(x)), TN_ALL_AXES, 0)));
}

static tn_tensor *forward(tn_tensor *x, int axis) {
    return (among(tn_dtype_of(x), FLOATS) ? tn_rfft : tn_fft)(x, TN_AXES(axis));
}

/* Checks frequencies of the last line, and the way back for all. */
static void check_transform(tn_dtype dtype, tn_shape shape, int axis) {
    const tn_scope scope = tn_scope_begin();
    const int64_t n = shape.dims[axis];
    tn_tensor *x = noise(dtype, shape), *y = forward(x, axis);
    ck_assert_msg(y, "%s", tn_error_message());
    const Array line = array_of(tn_slice(x, !axis, -1, INT64_MAX, 1));
    tn_tensor *spectrum = tn_slice(y, !axis, -1, INT64_MAX, 1);
    const Value *roots = roots_of_unity(n, -1);
    const Real epsilon = ulp_in(dtype, 1);
    for (int64_t i = 0, bins = tn_dim(y, axis); i < 5; i++) {
        const int64_t k = (bins - 1) * i * i / 16;
        EXPECT_NEAR(tn_slice(spectrum, axis, k, k + 1, 1), 12 * epsilon * sqrtl(2 * n),
                    frequency_of(line.at, 1, n, k, roots));
    }
    tn_tensor *back =
        among(dtype, FLOATS) ? tn_irfft(y, TN_AXES(axis), n) : tn_ifft(y, TN_AXES(axis));
    const double error = root_mean_square(tn_subtract(back, x)) / root_mean_square(x);
    ck_assert_msg(error < 6 * epsilon, "length %d comes back off by %Lg eps", (int)n,
                  error / epsilon);
    tn_scope_end(scope);
}

static const tn_dtype signals[] = {TN_C64, TN_C128, TN_F32, TN_F64};

LOOP_TEST(every_short_length_in_every_layout, 4) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int64_t n = 1; n <= 300; n += n < 140 ? 1 : 7) {
            check_transform(signals[_i], TN_SHAPE(1, n), 1);
            check_transform(signals[_i], TN_SHAPE(17, n), 1);
            check_transform(signals[_i], TN_SHAPE(n, 2 + n % 18), 0);
        }
    }
}

/* Powers of two, mixed and large radices, primes, and a prime times two. */
LOOP_TEST(long_lines, 4) {
    static const int64_t lengths[] = {1024, 2310, 4099, 6561, 7 * 11 * 127, 10006, 1 << 15};
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int i = 0; i < COUNT_OF(lengths); i++)
            check_transform(signals[_i], TN_SHAPE(1, lengths[i]), 1);
        check_transform(signals[_i], TN_SHAPE(2560, 9), 0);
        check_transform(signals[_i], TN_SHAPE(9000, 9), 0);
    }
}

LOOP_TEST(threads_within_a_line_change_no_bit, 4) {
    static const int64_t lengths[] = {1 << 17, 50021, 99225};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        tn_tensor *x = noise(signals[_i], TN_SHAPE(lengths[i]));
        tn_set_threads(1);
        tn_tensor *alone = forward(x, 0);
        tn_trim_cache(); /* so that threads make the tables too */
        tn_set_threads(3);
        tn_tensor *shared = forward(x, 0);
        ck_assert(alone && shared);
        ck_assert_mem_eq(tn_data(alone), tn_data(shared),
                         (size_t)tn_elements_of(alone) * tn_dtype_size(tn_dtype_of(alone)));
    }
}

LOOP_TEST(a_nan_stays_in_its_line, 4) {
    for (int64_t n = 130; n <= 131; n++) {
        tn_tensor *x = noise(signals[_i], TN_SHAPE(20, n)), *clean = forward(x, 1);
        EXPECT_OK(tn_assign(tn_slice(x, 0, 0, 1, 1), tn_num(NAN)));
        EXPECT_SAME(tn_slice(forward(x, 1), 0, 1, 20, 1), tn_slice(clean, 0, 1, 20, 1));
    }
}

TEST(a_thread_keeps_a_bounded_number_of_tables) {
    for (int n = 1; n <= 3 * TABLE_CACHE_ENTRIES; n++) forward(ONES(TN_C64, n), 0);
    int kept = 0;
    for (const cached_table *table = this_thread.tables; table; table = table->older) kept++;
    ck_assert_int_eq(kept, TABLE_CACHE_ENTRIES);
    tn_trim_cache();
    ck_assert_ptr_null(this_thread.tables);
}
