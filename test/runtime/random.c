/* Random numbers: their distributions, and that they depend on the stream alone. */
#include "test/harness/harness.h"

COVERS(random_uniform)
COVERS(random_normal)
COVERS(random_permutation)

enum { SAMPLES = 100003 };

/* The mean of x^power is within five standard errors of `expected`. */
static void expect_moment(const Array *x, int power, Real expected, Real variance) {
    Real sum = 0;
    for (int64_t i = 0; i < x->count; i++) sum += __builtin_powil(creall(x->at[i]), power);
    ck_assert_ldouble_eq_tol(sum / x->count, expected, 5 * sqrtl(variance / x->count));
}

LOOP_TEST(samples_have_the_right_moments, 4) {
    tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    tn_rng rng = tn_rng_from_seed(11);
    Array x = array_of(tn_random_uniform(&rng, dtype, TN_SHAPE(SAMPLES), -1, 1));
    ck_assert(x.dtype == dtype && x.count == SAMPLES);
    expect_moment(&x, 1, 0, 1.0 / 3);
    expect_moment(&x, 2, 1.0 / 3, 4.0 / 45);

    x = array_of(tn_random_normal(&rng, dtype, TN_SHAPE(SAMPLES), 1, 2));
    for (int i = 0; i < SAMPLES; i++) x.at[i] = (x.at[i] - 1) / 2;
    expect_moment(&x, 1, 0, 1);
    expect_moment(&x, 2, 1, 2);
    expect_moment(&x, 4, 3, 96);
    for (int i = 0; i + 1 < SAMPLES; i++) x.at[i] *= x.at[i + 1];
    expect_moment(&x, 1, 0, 1);
}

LOOP_TEST(uniform_never_reaches_its_upper_bound, 4) {
    tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    tn_rng rng = tn_rng_from_seed(5);
    tn_tensor *x = tn_random_uniform(&rng, dtype, TN_SHAPE(999), 1, (double)(1 + ulp_in(dtype, 1)));
    EXPECT_SAME(x, ONES(dtype, 999));
}

/* The intervals lie across a power of two, and among the subnormals. */
LOOP_TEST(each_half_gets_the_share_up_to_the_next, 4) {
    const tn_dtype dtype = _i % 2 ? TN_BF16 : TN_F16;
    const Real start = _i < 2 ? -1 : 0, unit = _i < 2 ? ulp_in(dtype, 0.5) : ulp_in(dtype, 0);
    tn_rng rng = tn_rng_from_seed(5);
    Array x = array_of(tn_random_uniform(&rng, dtype, TN_SHAPE(SAMPLES), (double)(start - 2 * unit),
                                         (double)(start + 2 * unit)));
    int lowest = 0, highest = 0;
    for (int i = 0; i < SAMPLES; i++) {
        lowest += creall(x.at[i]) == start - 2 * unit;
        highest += creall(x.at[i]) == start + unit;
    }
    ck_assert_double_eq_tol((double)lowest / SAMPLES, _i < 2 ? 0.5 : 0.25, 0.02);
    ck_assert_double_eq_tol((double)highest / SAMPLES, 0.25, 0.02);
}

/* The block of Philox4x32-10 for a counter, one word at a time. */
static void philox(uint32_t word[4], uint64_t seed, uint64_t counter) {
    word[0] = (uint32_t)counter, word[1] = (uint32_t)(counter >> 32), word[2] = word[3] = 0;
    for (uint32_t round = 0; round < 10; round++) {
        const uint64_t first = word[0] * UINT64_C(0xD2511F53),
                       second = word[2] * UINT64_C(0xCD9E8D57);
        word[0] = (uint32_t)(second >> 32) ^ word[1] ^ ((uint32_t)seed + round * 0x9E3779B9);
        word[2] = (uint32_t)(first >> 32) ^ word[3] ^ ((uint32_t)(seed >> 32) + round * 0xBB67AE85);
        word[1] = (uint32_t)second, word[3] = (uint32_t)first;
    }
}

/* The counter carries into its upper word, or wraps around, within the draw. */
LOOP_TEST(uniform_floats_are_the_leading_bits_of_philox, 2) {
    tn_rng rng = {UINT64_C(0x0123456789abcdef), (_i ? UINT64_MAX : UINT32_MAX) - 41};
    const tn_rng start = rng;
    const Array x = array_of(tn_random_uniform(&rng, TN_F32, TN_SHAPE(2999), 0, 1));
    for (int i = 0; i < x.count; i++) {
        uint32_t word[4];
        philox(word, start.seed, start.counter + (uint64_t)i / 4);
        ck_assert(creall(x.at[i]) == (word[i % 4] >> 9) * 0x1p-23L);
    }
}

/* In each group of 32 uniform values, the first half gives radii and the second angles. */
LOOP_TEST(normal_floats_are_box_and_mullers, 2) {
    const tn_dtype dtype = _i ? TN_F64 : TN_F32;
    tn_rng rng = tn_rng_from_seed(3), twin = rng;
    const Array u = array_of(tn_random_uniform(&twin, dtype, TN_SHAPE(4000), 0, 1));
    const Array x = array_of(tn_random_normal(&rng, dtype, TN_SHAPE(3999), 0, 1));
    for (int i = 0; i < x.count; i++) {
        const Real radius = sqrtl(-2 * log1pl(-creall(u.at[i & ~16])));
        const Real angle = 2 * acosl(-1) * creall(u.at[i | 16]);
        ck_assert_ldouble_le(fabsl(creall(x.at[i]) - radius * (i & 16 ? sinl(angle) : cosl(angle))),
                             4 * radius * ulp_in(dtype, 1));
    }
}

static tn_tensor *draw_kind(tn_rng *rng, int kind) {
    if (kind == 0) return tn_random_uniform(rng, TN_F32, TN_SHAPE(3, SAMPLES), 0, 1);
    if (kind == 1) return tn_random_normal(rng, TN_F64, TN_SHAPE(SAMPLES), 0, 1);
    return tn_random_permutation(rng, SAMPLES);
}

static double share_equal(tn_tensor *x, tn_tensor *y) {
    return tn_item(tn_mean(tn_cast(tn_equal(x, y), TN_F64), TN_ALL_AXES, 0));
}

LOOP_TEST(a_stream_replays_on_any_thread_count, 3) {
    tn_rng rng = tn_rng_from_seed(1), start = rng,
           other = tn_rng_from_seed(1 + (UINT64_C(1) << 32));
    tn_tensor *first = draw_kind(&rng, _i);
    for (int threads = 2; threads <= 3; threads++) {
        tn_rng replay = start;
        tn_set_threads(threads);
        EXPECT_SAME(draw_kind(&replay, _i), first);
        ck_assert_uint_eq(replay.counter, rng.counter);
    }
    ck_assert_double_lt(share_equal(draw_kind(&rng, _i), first), 1e-3);
    ck_assert_double_lt(share_equal(draw_kind(&other, _i), first), 1e-3);
}

TEST(permutations_are_equally_likely) {
    tn_rng rng = tn_rng_from_seed(2);
    int seen[3][3] = {{0}};
    for (int i = 0; i < 6000; i++) {
        int64_t order[3];
        EXPECT_OK(tn_read(tn_random_permutation(&rng, 3), order, sizeof order));
        ck_assert_int_eq(1 << order[0] | 1 << order[1] | 1 << order[2], 7);
        seen[order[0]][order[1]]++;
    }
    /* Each of the six counts has a standard deviation of 29. */
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) ck_assert(i == j || abs(seen[i][j] - 1000) < 145);
    EXPECT_TYPE(tn_random_permutation(&rng, 0), TN_I64, TN_SHAPE(0));
}

TEST(a_refused_draw_leaves_the_stream_alone) {
    tn_rng rng = tn_rng_from_seed(1), start = rng;
    REFUSES(tn_random_uniform(NULL, TN_F32, TN_SCALAR, 0, 1), TN_ERROR_ARGUMENT, "");
    REFUSES(tn_random_uniform(&rng, TN_I32, TN_SCALAR, 0, 1), TN_ERROR_DTYPE, "i32");
    REFUSES(tn_random_uniform(&rng, TN_F16, TN_SCALAR, 1, 1.0001), TN_ERROR_RANGE, "");
    REFUSES(tn_random_normal(&rng, TN_F32, TN_SCALAR, 0, -1), TN_ERROR_RANGE, "-1");
    REFUSES(tn_random_normal(&rng, TN_F32, TN_SHAPE(-3), 0, 1), TN_ERROR_SHAPE, "");
    REFUSES(tn_random_permutation(&rng, -1), TN_ERROR_ARGUMENT, "-1");
    ck_assert_uint_eq(rng.counter, start.counter);
}

COVERS(glorot_uniform)
COVERS(glorot_normal)
COVERS(he_uniform)
COVERS(he_normal)

/* Fans of 8 and 24 either way: variances of 1/16 and 1/4. */
LOOP_TEST(initial_weights_are_scaled_by_their_fans, 2) {
    const tn_shape shape = _i ? TN_SHAPE(1, 4, 2, 6) : TN_SHAPE(8, 24);
    tn_rng rng = tn_rng_from_seed(5), twin = rng;
    EXPECT_SAME(tn_glorot_normal(&rng, TN_F32, shape),
                tn_random_normal(&twin, TN_F32, shape, 0, 0.25));
    EXPECT_SAME(tn_he_normal(&rng, TN_F64, shape), tn_random_normal(&twin, TN_F64, shape, 0, 0.5));
    EXPECT_SAME(tn_glorot_uniform(&rng, TN_F16, shape),
                tn_random_uniform(&twin, TN_F16, shape, -sqrt(3) / 4, sqrt(3) / 4));
    EXPECT_SAME(tn_he_uniform(&rng, TN_F32, shape),
                tn_random_uniform(&twin, TN_F32, shape, -sqrt(3) / 2, sqrt(3) / 2));
}

TEST(initial_weights_need_two_axes) {
    tn_rng rng = tn_rng_from_seed(5);
    EXPECT_TYPE(tn_he_uniform(&rng, TN_F32, TN_SHAPE(0, 3)), TN_F32, TN_SHAPE(0, 3));
    REFUSES(tn_he_normal(&rng, TN_F32, TN_SHAPE(3)), TN_ERROR_SHAPE, "[3]");
    REFUSES(tn_he_uniform(&rng, TN_F32, TN_SHAPE(TN_UNKNOWN, 3)), TN_ERROR_SHAPE, "");
    REFUSES(tn_glorot_normal(&rng, TN_I32, TN_SHAPE(3, 3)), TN_ERROR_DTYPE, "i32");
    REFUSES(tn_glorot_uniform(NULL, TN_F32, TN_SHAPE(3, 3)), TN_ERROR_ARGUMENT, "NULL");
}
