/* Records for tenon/histogram.h. */
#include "test/harness/harness.h"

enum { MIN_LENGTH, MAX_LENGTH };

static void draw_lengths(Trial *t, int64_t bins) {
    t->ints[MIN_LENGTH] = one_in(t, 3) ? draw_integer(t, 0, 2 * bins) : 0;
    t->ints[MAX_LENGTH] = one_in(t, 3) ? draw_integer(t, 0, 2 * bins) : -1;
}

static int64_t draw_bins(Trial *t) {
    return t->size == TINY ? 4 : (int64_t)1 << draw_integer(t, 0, t->size == LARGE ? 15 : 8);
}

static void draw_bin_count(Trial *t) {
    static const tn_dtype results[] = {TN_I8,  TN_I16, TN_I32, TN_I64,  TN_U8,  TN_U16,
                                       TN_U32, TN_U64, TN_F16, TN_BF16, TN_F32, TN_F64};
    int64_t bins = draw_bins(t);
    Array *ids = draw_indices(t, draw_shape(t, 0, 3), bins);
    for (int64_t i = 0; i < ids->count; i++) ids->at[i] = round_in(t->dtype, ids->at[i]);
    ids->dtype = t->dtype;
    t->to = results[t->round % COUNT_OF(results)];
    draw_lengths(t, bins);
}

static void draw_weighted(Trial *t) {
    int64_t bins = draw_bins(t);
    draw_operand(t, t->dtype, draw_indices(t, draw_shape(t, 0, 3), bins)->shape);
    draw_lengths(t, bins);
}

static tn_tensor *call_bin_count(Trial *t, tn_tensor **x) {
    return tn_bin_count(x[0], t->to, t->ints[MIN_LENGTH], t->ints[MAX_LENGTH]);
}

static tn_tensor *call_weighted(Trial *t, tn_tensor **x) {
    return tn_bin_count_weighted(x[0], x[1], t->ints[MIN_LENGTH], t->ints[MAX_LENGTH]);
}

static void bins_reference(Trial *t) {
    const Array *ids = &t->in[0];
    int64_t length = t->ints[MIN_LENGTH];
    for (int64_t i = 0; i < ids->count; i++)
        if (creall(ids->at[i]) >= length) length = (int64_t)creall(ids->at[i]) + 1;
    if (t->ints[MAX_LENGTH] >= 0 && length > t->ints[MAX_LENGTH]) length = t->ints[MAX_LENGTH];
    Array *y = add_summed_result(t, t->count == 2 ? t->dtype : t->to, TN_SHAPE(length));
    for (int64_t i = 0; i < ids->count; i++) {
        int64_t bin = (int64_t)creall(ids->at[i]);
        Value weight = t->count == 2 ? t->in[1].at[i] : 1;
        if (bin >= length) continue;
        y->at[bin] = add_in(y->dtype, y->at[bin], weight);
        y->magnitude[bin] += cabsl(weight);
    }
}

static void bin_count_refusals(Trial *t) {
    tn_tensor *x = VECTOR(t->dtype, 1, 2);
    REFUSES(tn_bin_count(VECTOR(TN_I32, 1, -3), TN_I32, 0, 0), TN_ERROR_RANGE, "-3, at position 1");
    REFUSES(tn_bin_count(VECTOR(TN_I64, -0x1p63), TN_I32, 0, -1), TN_ERROR_RANGE, "negative");
    REFUSES(tn_bin_count(tn_int(INT64_MAX), TN_I32, 0, -1), TN_ERROR_SHAPE, "");
    REFUSES(tn_bin_count(x, TN_I32, -1, -1), TN_ERROR_ARGUMENT, "min_length");
    REFUSES(tn_bin_count(x, TN_I32, 0, -2), TN_ERROR_ARGUMENT, "max_length");
    REFUSES(tn_bin_count(tn_zeros(t->dtype, TN_SHAPE(1 << 17)), TN_I32, 0, -2), TN_ERROR_ARGUMENT,
            "max_length");
    REFUSES(tn_bin_count(x, TN_BOOL, 0, -1), TN_ERROR_DTYPE, "bool");
}

static void weighted_refusals(Trial *t) {
    tn_tensor *weights = ONES(t->dtype, 2);
    REFUSES(tn_bin_count_weighted(VECTOR(TN_I32, 0), weights, 0, -1), TN_ERROR_SHAPE, "[2]");
    REFUSES(tn_bin_count_weighted(VECTOR(TN_I32, 0, -1), weights, 0, -1), TN_ERROR_RANGE, "-1");
    REFUSES(tn_bin_count_weighted(weights, weights, 0, -1), TN_ERROR_DTYPE, "f32");
}

enum { MOST_BOUNDARIES = 300 };
static double boundaries[MOST_BOUNDARIES];

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* On or just beside an element or an end of the dtype, or else anywhere. */
static double draw_boundary(Trial *t, const Array *x) {
    if (one_in(t, 30)) return one_in(t, 2) ? INFINITY : -INFINITY;
    if (x->count == 0 || !among(t->dtype, REALS) || one_in(t, 4))
        return (double)draw_real(t, -5, 5);
    double near = (double)creall(x->at[draw_integer(t, 0, x->count - 1)]);
    if (one_in(t, 10)) near = (double)(one_in(t, 2) ? highest_in(t->dtype) : lowest_in(t->dtype));
    return one_in(t, 2) ? near : nextafter(near, one_in(t, 2) ? INFINITY : -INFINITY);
}

static void draw_bucketize(Trial *t) {
    static const int counts[] = {63, 5, 64, MOST_BOUNDARIES, 0, 1, 2, 7, 8, 16, 31, 127};
    const Array *x = draw_operand(t, t->dtype, draw_shape(t, 0, 3));
    t->ints[0] = counts[t->round % COUNT_OF(counts)];
    for (int i = 0; i < t->ints[0]; i++) boundaries[i] = draw_boundary(t, x);
    qsort(boundaries, (size_t)t->ints[0], sizeof *boundaries, compare_doubles);
}

static tn_tensor *call_bucketize(Trial *t, tn_tensor **x) {
    return tn_bucketize(x[0], boundaries, (size_t)t->ints[0]);
}

static Value bucket(const Trial *t, const Value *x) {
    int count = 0;
    while (count < t->ints[0] && !(creall(x[0]) < boundaries[count])) count++;
    return count;
}

static tn_dtype gives_i32(const Trial *t) {
    (void)t;
    return TN_I32;
}

static void bucketize_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2);
    REFUSES(tn_bucketize(x, (double[]){2, 1}, 2), TN_ERROR_RANGE, "not sorted");
    REFUSES(tn_bucketize(x, (double[]){NAN}, 1), TN_ERROR_RANGE, "NaN");
    REFUSES(tn_bucketize(x, NULL, 1), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_bucketize(x, boundaries, (size_t)1 << 31), TN_ERROR_ARGUMENT, "2147483647");
}

static const Record records[] = {
    {.name = "bin_count",
     .dtypes = ONLY(TN_I32) | ONLY(TN_I64),
     .draw = draw_bin_count,
     .call = call_bin_count,
     .reference = bins_reference,
     .rounds = 24,
     .gradient = NO_GRADIENT,
     .refusals = bin_count_refusals},
    {.name = "bin_count_weighted",
     .dtypes = REALS,
     .draw = draw_weighted,
     .call = call_weighted,
     .reference = bins_reference,
     .rounds = 16,
     .ulps = 8,
     .gradient = DIFFERENTIABLE,
     .refusals = weighted_refusals},
    {.name = "bucketize",
     .dtypes = REALS,
     .draw = draw_bucketize,
     .call = call_bucketize,
     .element = bucket,
     .result_dtype = gives_i32,
     .rounds = 12,
     .gradient = NO_GRADIENT,
     .refusals = bucketize_refusals},
};
RECORDS(records)

TEST(max_length_drops_even_the_largest_id) {
    EXPECT_VALUES(tn_bin_count(VECTOR(TN_I64, 1, INT64_MAX, 0x1p32), TN_I32, 0, 2), 0, 1);
}

/* Long inputs are first counted as if their ids were below 2048. */
LOOP_TEST(one_odd_id_among_many_is_seen, 6) {
    enum { COUNT = (1 << 17) + 1 };
    const int64_t positions[] = {0, COUNT / 2 + 13, COUNT - 1};
    Array ids = host_array(_i % 2 ? TN_I32 : TN_I64, TN_SHAPE(COUNT));
    tn_set_threads(2);
    for (int id = 2047; id <= 2048; id++) {
        ids.at[positions[_i / 2]] = id;
        tn_tensor *counts = tn_bin_count(tensor_of(&ids), TN_I32, 0, -1);
        EXPECT_TYPE(counts, TN_I32, TN_SHAPE(id + 1));
        EXPECT_VALUES(tn_slice(counts, 0, 0, id + 1, id), COUNT - 1, 1);
    }
    ids.at[positions[_i / 2]] = lowest_in(ids.dtype);
    REFUSES(tn_bin_count(tensor_of(&ids), TN_I32, 0, 1), TN_ERROR_RANGE, "negative");
}

LOOP_TEST(weights_do_not_drift, 4) {
    const tn_dtype dtype = TN_F16 + _i;
    const tn_shape shape = TN_SHAPE(1 << 19);
    const Real exact = creall(round_in(dtype, 0.1L)) * (1 << 19);
    tn_set_threads(2);
    tn_tensor *sum =
        tn_bin_count_weighted(tn_zeros(TN_I32, shape), tn_full(dtype, shape, 0.1), 0, -1);
    EXPECT_NEAR(sum, 4 * ulp_in(dtype, exact), exact);
}

TEST(compensation_keeps_infinities) {
    tn_tensor *weights = VECTOR(TN_F64, INFINITY, 1, INFINITY, -INFINITY, 2);
    EXPECT_VALUES(tn_bin_count_weighted(VECTOR(TN_I32, 0, 0, 1, 1, 2), weights, 0, -1), INFINITY,
                  NAN, 2);
}

/* Long inputs go through a grid. The boundaries are even, then have a crowded cell and infinite
 * ends, then cluster. */
LOOP_TEST(long_inputs_find_the_same_buckets, 2 * 3 * 6) {
    enum { COUNT = 17001, MOST_EDGES = 150 };
    const int count = _i < 3 * 6 ? 100 : MOST_EDGES; /* AVX-512 takes a grid only for the more */
    const tn_dtype dtypes[] = {TN_F32, TN_F64, TN_F16, TN_I32, TN_U32, TN_I64};
    const int kind = _i / 6 % 3;
    double edges[MOST_EDGES];
    for (int i = 0; i < count; i++) edges[i] = kind == 2 ? pow(1.1, i) : 7.5 * i - 100.25 * kind;
    if (kind == 1) {
        edges[0] = -INFINITY;
        edges[50] = edges[51];
        edges[count - 1] = INFINITY;
    }
    Array x = host_array(dtypes[_i % 6], TN_SHAPE(COUNT));
    Array expected = host_array(TN_I32, TN_SHAPE(COUNT));
    const bool is_float = _i % 6 < 3;
    const Real ends[] = {lowest_in(x.dtype), highest_in(x.dtype), is_float ? NAN : 0};
    for (int i = 0; i < COUNT; i++) {
        const Real fine = i / 8.0L - 150, step = is_float ? fine : floorl(fine);
        x.at[i] = round_in(x.dtype, i % 97 < 3 ? ends[i % 97] : fmaxl(step, ends[0]));
        int below = 0;
        while (below < count && !(creall(x.at[i]) < edges[below])) below++;
        expected.at[i] = below;
    }
    EXPECT_SAME(tn_bucketize(tensor_of(&x), edges, (size_t)count), tensor_of(&expected));
}

TEST(boundaries_compare_exactly) {
    EXPECT_VALUES(tn_bucketize(VECTOR(TN_F32, 0.7, NAN, 1), (double[]){0.7}, 1), 0, 1, 1);
    EXPECT_VALUES(tn_bucketize(VECTOR(TN_I64, 0x1p62L - 1, 0x1p62L, INT64_MAX),
                               (double[]){0x1p62, 0x1p63}, 2),
                  0, 1, 1);
    EXPECT_VALUES(tn_bucketize(VECTOR(TN_U64, 0, UINT64_MAX), (double[]){-1, 0.5, 0x1p64}, 3), 1,
                  2);
    EXPECT_VALUES(tn_bucketize(VECTOR(TN_F64, NAN, 1), NULL, 0), 0, 0);
}
