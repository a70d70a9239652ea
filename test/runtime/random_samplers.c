/* The distributions against their distribution functions, by Kolmogorov and Smirnov. */
#include "test/harness/harness.h"

COVERS(random_integers)
COVERS(random_bernoulli)
COVERS(random_exponential)
COVERS(random_gamma)
COVERS(random_truncated_normal)
COVERS(random_categorical)

enum { SAMPLES = 40009 };
#define MANY TN_SHAPE(SAMPLES)

static double mean_of(tn_tensor *x) { return tn_item(tn_mean(tn_cast(x, TN_F64), TN_ALL_AXES, 0)); }

/* Uniform values pass the first bound but once in 100,000 times, and the second is five standard
 * errors of the correlation between neighbours. */
static void expect_uniform(tn_tensor *shares) {
    tn_tensor *ideal = tn_linspace(tn_num(0), tn_num(1), SAMPLES);
    const double gap =
        tn_item(tn_max(tn_abs(tn_subtract(tn_sort(shares, 0, 0), ideal)), TN_ALL_AXES, 0));
    ck_assert_double_lt(gap, 2.5 / sqrt(SAMPLES));
    tn_tensor *centred = tn_subtract(shares, tn_num(0.5));
    ck_assert_double_eq_tol(12 * mean_of(tn_multiply(centred, tn_roll(centred, 0, 1))), 0,
                            5 / sqrt(SAMPLES));
}

static void expect_share(tn_tensor *hits, double expected) {
    ck_assert_double_eq_tol(mean_of(hits), expected,
                            5 * sqrt(expected * (1 - expected) / SAMPLES) + 1e-12);
}

/* The larger ranges are those where a remainder or a product would favour some values twofold. */
TEST(integers_are_uniform) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *dice = tn_random_integers(&rng, TN_I8, MANY, -2, 4);
    for (int face = -2; face < 4; face++) expect_share(tn_equal(dice, tn_int(face)), 1.0 / 6);
    for (int shift = 30; shift <= 61; shift += 31) {
        tn_tensor *x = tn_random_integers(&rng, TN_I64, MANY, 0, (int64_t)3 << shift);
        expect_uniform(tn_divide(tn_cast(x, TN_F64), tn_num(ldexp(3, shift))));
        expect_share(tn_equal(tn_mod(x, tn_int(3)), tn_int(0)), 1.0 / 3);
    }
    expect_share(tn_less(tn_random_integers(&rng, TN_I64, MANY, INT64_MIN, INT64_MAX), tn_int(0)),
                 0.5);
    expect_share(
        tn_greater(tn_random_integers(&rng, TN_U32, MANY, 0, 1LL << 32), tn_int(INT32_MAX)), 0.5);
    EXPECT_VALUES(tn_random_integers(&rng, TN_U8, TN_SHAPE(2), 255, 256), 255, 255);
}

TEST(bools_have_their_probability) {
    tn_rng rng = tn_rng_from_seed(2);
    static const double probabilities[] = {0, 0.001, 0.3, 1};
    for (int i = 0; i < COUNT_OF(probabilities); i++)
        expect_share(tn_random_bernoulli(&rng, MANY, probabilities[i]), probabilities[i]);
}

TEST(gammas_follow_their_law) {
    tn_rng rng = tn_rng_from_seed(3);
    static const double concentrations[] = {0.05, 0.9, 1, 2.5, 1e9};
    for (int i = 0; i < COUNT_OF(concentrations); i++) {
        tn_tensor *x = tn_random_gamma(&rng, TN_F64, MANY, concentrations[i], 3);
        expect_uniform(tn_igamma(tn_num(concentrations[i]), tn_divide(x, tn_num(3))));
    }
    tn_tensor *waits = tn_cast(tn_random_exponential(&rng, TN_F32, MANY, 4), TN_F64);
    expect_uniform(tn_exp(tn_divide(waits, tn_num(-4))));
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        expect_share(tn_is_finite(tn_log(tn_random_gamma(&rng, dtype, MANY, 1e-3, 1))), 1);
        expect_share(tn_is_finite(tn_random_exponential(&rng, dtype, MANY, 1e308)), 1);
    }
}

/* Twice the normal distribution's upper tail. */
static tn_tensor *tail_of(tn_tensor *z) { return tn_erfc(tn_multiply(z, tn_num(M_SQRT1_2))); }

TEST(truncated_normals_follow_their_law) {
    tn_rng rng = tn_rng_from_seed(4);
    static const double bounds[][2] = {{-2, 2},       {-0.1, 2.3}, {-INFINITY, INFINITY},
                                       {0, INFINITY}, {1, 1.2},    {30, INFINITY},
                                       {-9, -8}};
    for (int i = 0; i < COUNT_OF(bounds); i++) {
        const double a = bounds[i][0], b = bounds[i][1], side = b < 0 ? -2 : 2;
        tn_tensor *x = tn_random_truncated_normal(&rng, TN_F64, MANY, 5, 2, 5 + 2 * a, 5 + 2 * b);
        tn_tensor *tail = tail_of(tn_divide(tn_subtract(x, tn_num(5)), tn_num(side)));
        const double from = erfc(a * side / 2 * M_SQRT1_2), to = erfc(b * side / 2 * M_SQRT1_2);
        expect_uniform(tn_divide(tn_subtract(tail, tn_num(from)), tn_num(to - from)));
    }
    EXPECT_VALUES(tn_random_truncated_normal(&rng, TN_F16, TN_SHAPE(2), 0, 1e-320, 1, 2), 1, 1);
    EXPECT_VALUES(tn_random_truncated_normal(&rng, TN_F32, TN_SHAPE(2), 1e308, 1, -1, 2), 2, 2);
}

TEST(classes_have_their_probabilities) {
    tn_rng rng = tn_rng_from_seed(5);
    tn_tensor *logits = TENSOR(TN_F32, TN_SHAPE(2, 4), 100, 100 + logl(3), -INFINITY, -INFINITY,
                               -INFINITY, 0, -INFINITY, 0);
    tn_tensor *classes = tn_random_categorical(&rng, logits, SAMPLES);
    EXPECT_TYPE(classes, TN_I64, TN_SHAPE(2, SAMPLES));
    static const double expected[2][4] = {{0.25, 0.75, 0, 0}, {0, 0.5, 0, 0.5}};
    for (int i = 0; i < 8; i++)
        expect_share(tn_equal(tn_slice(classes, 0, i / 4, i / 4 + 1, 1), tn_int(i % 4)),
                     expected[i / 4][i % 4]);
    EXPECT_VALUES(tn_random_categorical(&rng, ONES(TN_F16, 1), 2), 0, 0);
}

TEST(substreams_are_independent) {
    tn_rng parent = tn_rng_from_seed(6), later = parent;
    tn_random_bernoulli(&later, TN_SCALAR, 0.5);
    tn_rng streams[] = {parent,
                        tn_rng_substream(parent, 0),
                        tn_rng_substream(parent, 1),
                        tn_rng_substream(tn_rng_substream(parent, 0), 0),
                        tn_rng_substream(later, 0),
                        tn_rng_substream(tn_rng_from_seed(7), 0)};
    tn_tensor *draws[COUNT_OF(streams)];
    for (int i = 0; i < COUNT_OF(streams); i++) {
        draws[i] = tn_random_uniform(&streams[i], TN_F64, MANY, 0, 1);
        for (int j = 0; j < i; j++)
            expect_uniform(tn_floor_mod(tn_subtract(draws[i], draws[j]), tn_num(1)));
    }
    tn_rng again = tn_rng_substream(parent, 1);
    EXPECT_SAME(tn_random_uniform(&again, TN_F64, MANY, 0, 1), draws[2]);
}

static tn_tensor *draw_kind(tn_rng *rng, int kind, int64_t count) {
    if (kind == 0) return tn_random_integers(rng, TN_I64, TN_SHAPE(count), 0, 3LL << 30);
    if (kind == 1) return tn_random_gamma(rng, TN_F32, TN_SHAPE(count), 0.5, 1);
    return tn_random_truncated_normal(rng, TN_F64, TN_SHAPE(count), 0, 1, -2, 2);
}

LOOP_TEST(rejections_depend_on_the_stream_alone, 3) {
    const tn_rng start = tn_rng_from_seed(8);
    tn_rng rng = start, shorter = start;
    tn_set_threads(1);
    tn_tensor *alone = draw_kind(&rng, _i, SAMPLES);
    ck_assert_double_lt(mean_of(tn_equal(draw_kind(&rng, _i, SAMPLES), alone)), 1e-3);
    EXPECT_SAME(draw_kind(&shorter, _i, 5000), tn_slice(alone, 0, 0, 5000, 1));
    tn_set_threads(3);
    rng = start;
    EXPECT_SAME(draw_kind(&rng, _i, SAMPLES), alone);
    for (int isa = 0; _i == 0 && use_nth_isa(isa); isa++) { /* integers owe nothing to rounding */
        rng = start;
        EXPECT_SAME(draw_kind(&rng, _i, SAMPLES), alone);
    }
}

TEST(refused_draws_leave_the_stream_alone) {
    tn_rng rng = tn_rng_from_seed(1);
    REFUSES(tn_random_integers(&rng, TN_I32, MANY, 3, 3), TN_ERROR_RANGE, "empty");
    REFUSES(tn_random_integers(&rng, TN_U8, MANY, 0, 257), TN_ERROR_RANGE, "256");
    REFUSES(tn_random_integers(&rng, TN_F32, MANY, 0, 2), TN_ERROR_DTYPE, "f32");
    REFUSES(tn_random_bernoulli(&rng, MANY, NAN), TN_ERROR_RANGE, "probability");
    REFUSES(tn_random_bernoulli(NULL, MANY, 1), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_random_exponential(&rng, TN_F32, MANY, 0), TN_ERROR_RANGE, "mean");
    REFUSES(tn_random_gamma(&rng, TN_F32, MANY, INFINITY, 1), TN_ERROR_RANGE, "concentration");
    REFUSES(tn_random_gamma(&rng, TN_F32, TN_SHAPE(-2), 1, 1), TN_ERROR_SHAPE, "");
    REFUSES(tn_random_truncated_normal(&rng, TN_F32, MANY, NAN, 1, 0, 1), TN_ERROR_RANGE, "mean");
    REFUSES(tn_random_truncated_normal(&rng, TN_F32, MANY, 0, 1, NAN, 1), TN_ERROR_RANGE, "nan");
    REFUSES(tn_random_truncated_normal(&rng, TN_F16, MANY, 0, 1, 1, 1.0001), TN_ERROR_RANGE, "f16");
    REFUSES(tn_random_categorical(&rng, VECTOR(TN_F32, 0, NAN), 1), TN_ERROR_RANGE, "NaN");
    REFUSES(tn_random_categorical(&rng, VECTOR(TN_F32, 0, INFINITY), 1), TN_ERROR_RANGE, "inf");
    REFUSES(tn_random_categorical(&rng, VECTOR(TN_F32, -INFINITY), 1), TN_ERROR_RANGE, "-inf");
    REFUSES(tn_random_categorical(&rng, ONES(TN_F32, 2, 0), 1), TN_ERROR_SHAPE, "classes");
    REFUSES(tn_random_categorical(&rng, ONES(TN_F32, 2), -1), TN_ERROR_ARGUMENT, "-1");
    ck_assert_uint_eq(rng.counter, 0);
}
