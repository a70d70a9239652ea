/* Records for tenon/sort.h. */
#include "test/harness/harness.h"

typedef struct {
    Real value;
    int64_t index;
    int direction;
} Entry;

static int compare_entries(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    const int order = isnan(a->value) || isnan(b->value)
                          ? !isnan(b->value) - !isnan(a->value)
                          : (a->value > b->value) - (a->value < b->value);
    return order ? order * a->direction : a->index < b->index ? -1 : 1;
}

/* Fills in the values and the indices, which have one shape, from the start of each sorted line. */
static void sort_by_comparison(const Array *x, int axis, unsigned flags, Array *values,
                               Array *indices) {
    const AxisSplit split = split_at(x->shape, axis);
    const int64_t kept = split_at(values->shape, axis).length;
    Entry *line = host_alloc((size_t)(split.length + 1) * sizeof *line);
    for (int64_t o = 0; o < split.outer; o++) {
        for (int64_t n = 0; n < split.inner; n++) {
            for (int64_t i = 0; i < split.length; i++)
                line[i] = (Entry){creall(x->at[(o * split.length + i) * split.inner + n]), i,
                                  flags ? -1 : 1};
            qsort(line, (size_t)split.length, sizeof *line, compare_entries);
            for (int64_t i = 0; i < kept; i++) {
                values->at[(o * kept + i) * split.inner + n] = line[i].value;
                indices->at[(o * kept + i) * split.inner + n] = line[i].index;
            }
        }
    }
}

static void draw_sort(Trial *t) {
    t->axis = draw_axis(t, draw_operand(t, t->dtype, draw_shape(t, 1, 3))->shape);
    t->flags = one_in(t, 2) ? TN_DESCENDING : 0;
}

static tn_tensor *call_sort(Trial *t, tn_tensor **x) { return tn_sort(x[0], t->axis, t->flags); }
static tn_tensor *call_argsort(Trial *t, tn_tensor **x) {
    return tn_argsort(x[0], t->axis, t->flags);
}

static void sort_reference(Trial *t) {
    Array unused = host_array(TN_I64, t->in[0].shape);
    sort_by_comparison(t->in, t->axis, t->flags, add_result(t, t->dtype, unused.shape), &unused);
}

static void argsort_reference(Trial *t) {
    Array unused = host_array(t->dtype, t->in[0].shape);
    sort_by_comparison(t->in, t->axis, t->flags, &unused, add_result(t, TN_I64, unused.shape));
}

static void sort_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 3);
    t->flags = TN_REVERSE;
    REFUSES(call_op(t, &x), TN_ERROR_ARGUMENT, "flag");
    t->flags = 0;
    t->axis = 1;
    REFUSES(call_op(t, &x), TN_ERROR_SHAPE, "axis 1");
}

static void draw_top_k(Trial *t) {
    draw_sort(t);
    const int64_t length = split_at(t->in[0].shape, t->axis).length;
    t->ints[0] = draw_integer(t, 0, length > 8 && one_in(t, 2) ? 8 : length);
}

static tn_tensor *call_top_k(Trial *t, tn_tensor **x) {
    return tn_top_k(x[0], t->axis, t->ints[0], &t->more[0]);
}

static void top_k_reference(Trial *t) {
    tn_shape shape = t->in[0].shape;
    shape.dims[plain_axis(shape, t->axis)] = t->ints[0];
    Array *values = add_result(t, t->dtype, shape);
    sort_by_comparison(t->in, t->axis, TN_DESCENDING, values, add_result(t, TN_I64, shape));
}

static void top_k_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 3), *indices = x;
    REFUSES(tn_top_k(x, 0, 4, &indices), TN_ERROR_SHAPE, "k is 4");
    ck_assert_ptr_null(indices);
    REFUSES(tn_top_k(x, 0, -1, NULL), TN_ERROR_ARGUMENT, "k is -1");
    REFUSES(tn_top_k(x, -2, 1, NULL), TN_ERROR_SHAPE, "axis -2");
}

static const Record records[] = {
    {.name = "sort",
     .dtypes = REALS,
     .draw = draw_sort,
     .call = call_sort,
     .reference = sort_reference,
     .refusals = sort_refusals,
     .gradient = DIFFERENTIABLE},
    {.name = "argsort",
     .dtypes = REALS,
     .draw = draw_sort,
     .call = call_argsort,
     .reference = argsort_reference,
     .refusals = sort_refusals,
     .gradient = NO_GRADIENT},
    {.name = "top_k",
     .dtypes = REALS,
     .draw = draw_top_k,
     .call = call_top_k,
     .reference = top_k_reference,
     .refusals = top_k_refusals,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

LOOP_TEST(nan_is_largest_and_zeros_tie, 4) {
    const tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    tn_tensor *x = VECTOR(dtype, 0, NAN, -0.0, INFINITY, -NAN, -INFINITY, 0);
    EXPECT_SAME(tn_sort(x, 0, 0), VECTOR(dtype, -INFINITY, 0, -0.0, 0, INFINITY, NAN, NAN));
    EXPECT_VALUES(tn_argsort(x, 0, 0), 5, 0, 2, 6, 3, 1, 4);
    EXPECT_VALUES(tn_argsort(x, 0, TN_DESCENDING), 1, 4, 3, 0, 2, 6, 5);
    EXPECT_VALUES(tn_top_k(x, 0, 3, NULL), NAN, NAN, INFINITY);
}

TEST(ties_pass_gradients_in_their_order) {
    tn_tensor *x = VECTOR(TN_F32, 5, 1, 5, 5), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_vjp(tape, tn_sort(x, 0, 0), VECTOR(TN_F32, 1, 2, 3, 4), &gradient, 1));
    EXPECT_VALUES(gradient, 2, 1, 3, 4);
    EXPECT_OK(tn_gradients(tape, tn_top_k(x, 0, 2, NULL), &gradient, 1));
    EXPECT_VALUES(gradient, 1, 0, 1, 0);
}

typedef enum { ANY_BITS, RISING, FALLING, EXTREMES, CLUSTERS, ONE_VALUE, PATTERNS } Pattern;

static Value patterned(tn_dtype dtype, Pattern pattern, int64_t i) {
    uint64_t bits = (uint64_t)(i + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 31) * 0x9E3779B97F4A7C15;
    bits ^= bits >> 29;
    const Real extremes[] = {lowest_in(dtype), highest_in(dtype), 0, -0.0L};
    switch (pattern) {
    case RISING: return round_in(dtype, i);
    case FALLING: return round_in(dtype, -i);
    case EXTREMES: return round_in(dtype, extremes[bits % 4]);
    case ONE_VALUE: return highest_in(dtype);
    case CLUSTERS: bits &= 0xC00000000000030F; break; /* keys that differ in their last bits */
    default: break;
    }
    return decode_value(dtype, &bits);
}

static void expect_sorts(const Array *x, int axis, unsigned flags, int64_t k) {
    Array values = host_array(x->dtype, x->shape), indices = host_array(TN_I64, x->shape);
    sort_by_comparison(x, axis, flags, &values, &indices);
    const tn_scope scope = tn_scope_begin();
    tn_tensor *input = tensor_of(x), *sorted = tensor_of(&values), *order = tensor_of(&indices);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        EXPECT_SAME(tn_sort(input, axis, flags), sorted);
        EXPECT_SAME(tn_argsort(input, axis, flags), order);
        if (!flags) continue;
        tn_tensor *found;
        EXPECT_SAME(tn_top_k(input, axis, k, &found), tn_slice(sorted, axis, 0, k, 1));
        EXPECT_SAME(found, tn_slice(order, axis, 0, k, 1));
    }
    tn_scope_end(scope);
}

/* The lengths cross the sizes of every network, and the remainders of a partition. */
LOOP_TEST(every_pattern_sorts_at_many_lengths, TN_F64 - TN_I8 + 1) {
    const tn_dtype dtype = (tn_dtype)(TN_I8 + _i);
    for (int64_t length = 1, round = 0; length < 6000; length += 1 + length / 4) {
        for (Pattern pattern = 0; pattern < PATTERNS; pattern++, round++) {
            Array x = host_array(dtype, TN_SHAPE(length));
            for (int64_t i = 0; i < length; i++) x.at[i] = patterned(dtype, pattern, i);
            expect_sorts(&x, 0, length % 3 ? TN_DESCENDING : 0, 1 + round % 41 % length);
        }
    }
}

/* Lines in lanes: side by side, and staged, and long enough to fill a signed byte's positions. */
LOOP_TEST(many_lines_sort_at_once, TN_F64 - TN_I8 + 1) {
    static const int64_t cases[][4] = {/* slabs, length, inner, k */
                                       {1, 1, 40, 1},   {300, 3, 1, 1},  {2, 7, 133, 5},
                                       {37, 20, 3, 6},  {1, 48, 33, 40}, {17, 127, 1, 16},
                                       {1, 129, 35, 2}, {1, 13, 530, 1}, {1, 300, 32, 3}};
    const tn_dtype dtype = (tn_dtype)(TN_I8 + _i);
    for (int c = 0; c < COUNT_OF(cases); c++) {
        for (Pattern pattern = 0; pattern < PATTERNS; pattern++) {
            Array x = host_array(dtype, TN_SHAPE(cases[c][0], cases[c][1], cases[c][2]));
            for (int64_t i = 0; i < x.count; i++) x.at[i] = patterned(dtype, pattern, i);
            tn_set_threads(1 + c % 3);
            expect_sorts(&x, 1, (c + _i + (int)pattern) % 4 ? TN_DESCENDING : 0, cases[c][3]);
        }
    }
}

/* Many ties, both zeros and NaNs. One thread sorts a line whole, and several cut it up. */
LOOP_TEST(threads_share_a_long_line, 5) {
    enum { LENGTH = 200003, K = 300 };
    const tn_dtype dtype = (tn_dtype[]){TN_F32, TN_F64, TN_BF16, TN_I8, TN_I64}[_i];
    tn_rng rng = tn_rng_from_seed(5);
    tn_tensor *x = tn_round(tn_random_uniform(&rng, TN_F32, TN_SHAPE(2, LENGTH), -40, 40));
    x = tn_cast(tn_where(tn_equal(x, tn_num(7)), tn_num(NAN), x), dtype);
    tn_tensor *results[2][5];
    for (int i = 0; i < 2; i++) {
        tn_set_threads(i ? 6 : 1);
        results[i][0] = tn_sort(x, 1, 0);
        results[i][1] = tn_sort(x, 1, TN_DESCENDING);
        results[i][2] = tn_argsort(x, 1, _i % 2 ? TN_DESCENDING : 0);
        results[i][3] = tn_top_k(x, 1, K, &results[i][4]);
    }
    for (int k = 0; k < 5; k++)
        ck_assert_mem_eq(tn_data(results[1][k]), tn_data(results[0][k]),
                         (size_t)tn_elements_of(results[0][k]) *
                             tn_dtype_size(tn_dtype_of(results[0][k])));
}
