/* Tests of tenon/sample.h. */
#include "test/harness/harness.h"

COVERS(sample)

enum { DRAWS = 4000, SPACING = 131, CANDIDATES = 5 };

static const double odds[CANDIDATES] = {1, 4, 2, 8, 2};

/* The candidates lie far apart, among classes that are ruled out. */
static tn_tensor *spaced_logits(tn_dtype dtype) {
    Array row = host_array(dtype, TN_SHAPE(SPACING * CANDIDATES));
    for (int i = 0; i < row.count; i++)
        row.at[i] = i % SPACING == SPACING - 1 ? log2(odds[i / SPACING]) : -INFINITY;
    return tn_broadcast_to(tensor_of(&row), TN_SHAPE(DRAWS, row.count));
}

static const struct {
    double power; /* of the odds, which the temperature gives */
    int64_t top_k;
    double top_p, expected[CANDIDATES];
} settings[] = {
    {1, 0, 1, {1, 4, 2, 8, 2}},     {2, 9999, 1, {1, 16, 4, 64, 4}},
    {1, 3, 1, {0, 4, 2, 8, 0}},     {1, 0, 0.75, {0, 4, 2, 8, 0}},
    {1, 3, 0.8, {0, 4, 0, 8, 0}},   {1, 0, 1e-9, {0, 0, 0, 1, 0}},
    {1e-30, 0, 1, {1, 1, 1, 1, 1}}, {INFINITY, 2, 0.5, {0, 0, 0, 1, 0}},
    {1e300, 0, 1, {0, 0, 0, 1, 0}},
};

/* Within five standard deviations, and never outside the kept classes. */
LOOP_TEST(frequencies_follow_the_kept_probabilities, COUNT_OF(settings)) {
    static const tn_dtype dtypes[] = {TN_F32, TN_F64, TN_BF16, TN_F16};
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_rng rng = tn_rng_from_seed(1);
        const Array drawn =
            array_of(tn_sample(&rng, spaced_logits(dtypes[_i % 4]), 1 / M_LN2 / settings[_i].power,
                               settings[_i].top_k, settings[_i].top_p));
        double counts[CANDIDATES] = {0}, total = 0;
        for (int i = 0; i < DRAWS; i++) {
            ck_assert_int_eq((int)creall(drawn.at[i]) % SPACING, SPACING - 1);
            counts[(int)creall(drawn.at[i]) / SPACING]++;
        }
        for (int i = 0; i < CANDIDATES; i++) total += settings[_i].expected[i];
        for (int i = 0; i < CANDIDATES; i++) {
            const double p = settings[_i].expected[i] / total;
            ck_assert_double_le(fabs(counts[i] - DRAWS * p), 5 * sqrt(DRAWS * p * (1 - p)));
        }
    }
}

TEST(a_small_nucleus_of_equals_is_the_first_classes) {
    tn_rng rng = tn_rng_from_seed(2);
    tn_tensor *drawn = tn_sample(&rng, ONES(TN_F32, 300, 1000), 1, 0, 0.0095);
    EXPECT_VALUES(tn_min(drawn, TN_ALL_AXES, 0), 0);
    EXPECT_VALUES(tn_max(drawn, TN_ALL_AXES, 0), 9);
}

TEST(draws_depend_on_the_stream_alone) {
    tn_rng rng = tn_rng_from_seed(3);
    tn_tensor *logits = tn_random_normal(&rng, TN_F32, TN_SHAPE(5, 20, 777), 0, 2);
    tn_rng copy = rng;
    EXPECT_OK(tn_set_threads(1));
    tn_tensor *alone = tn_sample(&rng, logits, 0.8, 0, 0.9);
    EXPECT_TYPE(alone, TN_I64, TN_SHAPE(5, 20));
    EXPECT_OK(tn_set_threads(3));
    EXPECT_SAME(tn_sample(&copy, logits, 0.8, 0, 0.9), alone);
    EXPECT_VALUES(tn_all(tn_equal(tn_sample(&rng, logits, 0.8, 0, 0.9), alone), TN_ALL_AXES, 0), 0);
    EXPECT_SAME(tn_sample(&rng, logits, 0, 0, 1), tn_argmax(logits, -1, TN_I64));
}

static bool samples_the_only_class(void *logits) {
    tn_rng rng = tn_rng_from_seed(4);
    tn_tensor *drawn = tn_sample(&rng, logits, 1, 2, 0.9);
    stop_failing_allocations();
    ck_assert((rng.counter != 0) == (drawn != NULL));
    if (drawn) EXPECT_VALUES(drawn, 1);
    return drawn;
}

TEST(bad_requests_leave_the_stream_alone) {
    tn_rng rng = tn_rng_from_seed(5);
    tn_tensor *x = VECTOR(TN_F32, -INFINITY, 3e38, -3e38);
    ck_assert_int_gt(fail_each_allocation(samples_the_only_class, x), 0);
    REFUSES(tn_sample(NULL, x, 1, 0, 1), TN_ERROR_ARGUMENT, "stream");
    REFUSES(tn_sample(&rng, ONES(TN_I32, 2), 1, 0, 1), TN_ERROR_DTYPE, "logits");
    REFUSES(tn_sample(&rng, ONES(TN_F32, 2, 0), 1, 0, 1), TN_ERROR_SHAPE, "no classes");
    REFUSES(tn_sample(&rng, x, -1, 0, 1), TN_ERROR_RANGE, "temperature");
    REFUSES(tn_sample(&rng, x, 1, -1, 1), TN_ERROR_RANGE, "top_k");
    REFUSES(tn_sample(&rng, x, 1, 0, 0), TN_ERROR_RANGE, "top_p");
    for (int top_k = 0; top_k < 2; top_k++) {
        REFUSES(tn_sample(&rng, TENSOR(TN_F32, TN_SHAPE(2, 2), 0, 1, NAN, 1), 1, top_k, 1),
                TN_ERROR_RANGE, "row 1");
        REFUSES(tn_sample(&rng, VECTOR(TN_F64, 0, INFINITY), 0, top_k, 1), TN_ERROR_RANGE, "inf");
        REFUSES(tn_sample(&rng, VECTOR(TN_F16, -INFINITY, -INFINITY), 1, top_k, 1), TN_ERROR_RANGE,
                "inf");
    }
    ck_assert_uint_eq(rng.counter, 0);
}
