/* Attention on long inputs, beside NaNs that it must not see, and beyond the dtype's range. */
#include "test/harness/harness.h"

enum { Q, K, V, MASK, SOURCES };

typedef struct {
    tn_tensor *y, *gradients[SOURCES];
} outcome;

static outcome attend(tn_tensor **in, size_t sources, tn_tensor *seed, tn_attention_options how) {
    outcome o = {0};
    tn_tape *tape = tn_tape_begin(in, sources);
    o.y = tn_attention_with(in[Q], in[K], in[V], how);
    EXPECT_OK(tn_vjp(tape, o.y, seed, o.gradients, sources));
    tn_tape_end(tape);
    return o;
}

static tn_tensor *normal(tn_dtype dtype, tn_shape shape, uint64_t seed) {
    tn_rng rng = tn_rng_from_seed(seed);
    return tn_random_normal(&rng, dtype, shape, 0, 1);
}

static void expect_close(tn_tensor *got, tn_tensor *expected, double tolerance) {
    expected = tn_cast(expected, TN_F64);
    const double size = tn_item(tn_max(tn_abs(expected), TN_ALL_AXES, 0));
    EXPECT_NEAR(tn_max(tn_abs(tn_subtract(tn_cast(got, TN_F64), expected)), TN_ALL_AXES, 0),
                size * tolerance, 0);
}

/* Enough rows for shares of a group, and enough scores for slabs of the mask's gradient. */
LOOP_TEST(long_gradients_with_every_option_match_those_of_plain_ops, 2) {
    enum { HEADS = 3, M = 500, N = 730, WINDOW = 400 };
    tn_tensor *in[] = {normal(TN_F64, TN_SHAPE(HEADS, M, 9), 1),
                       normal(TN_F64, TN_SHAPE(1, N, 9), 2), normal(TN_F64, TN_SHAPE(1, N, 5), 3),
                       normal(TN_F64, TN_SHAPE(_i ? M : 1, N), 4)};
    tn_tensor *seed = normal(TN_F64, TN_SHAPE(HEADS, M, 5), 5), *expected[SOURCES];
    const tn_attention_options how = {
        .mask = &in[MASK], .soft_cap = 3, .window = WINDOW, .causal_from_end = true};
    EXPECT_OK(tn_set_threads(1));
    const outcome alone = attend(in, SOURCES, seed, how);
    EXPECT_OK(tn_set_threads(3));
    const outcome shared = attend(in, SOURCES, seed, how);

    tn_tensor *seen = tn_matrix_band_part(ONES(TN_BOOL, M, N), WINDOW - 1 - (N - M), N - M);
    tn_tape *tape = tn_tape_begin(in, SOURCES);
    tn_tensor *ratios = tn_divide(tn_matmul_with(in[Q], in[K], TN_TRANSPOSE_B), tn_num(9));
    tn_tensor *scores = tn_add(tn_multiply(tn_tanh(ratios), tn_num(3)), in[MASK]);
    tn_tensor *plain = tn_matmul(tn_softmax(tn_where(seen, scores, tn_num(-INFINITY)), -1), in[V]);
    EXPECT_OK(tn_vjp(tape, plain, seed, expected, SOURCES));
    expect_close(alone.y, plain, 1e-13);
    for (int i = 0; i < SOURCES; i++) {
        expect_close(alone.gradients[i], expected[i], 1e-13);
        EXPECT_SAME(shared.gradients[i], alone.gradients[i]);
    }
}

static tn_tensor *with_row(tn_tensor *x, int64_t row, double value) {
    tn_tensor *copy = tn_copy(x);
    EXPECT_OK(tn_assign(tn_slice(copy, -2, row, row + 1, 1), tn_num(value)));
    return copy;
}

static tn_tensor *first_rows(tn_tensor *x, int64_t count) { return tn_slice(x, -2, 0, count, 1); }

/* The last key is seen by the last query alone, whose result goes unused. A mask hides key 3. */
LOOP_TEST(what_is_hidden_changes_no_bit, 12) {
    const tn_dtype dtype = _i % 3 == 0 ? TN_F32 : _i % 3 == 1 ? TN_F64 : TN_BF16;
    const int64_t m = _i / 3 % 2 ? 3 : 37, n = 117;
    const double poison = _i / 6 ? INFINITY : NAN;
    tn_tensor *mask = tn_not_equal(tn_range(tn_int(0), tn_int(n), tn_int(1)), tn_int(3));
    const tn_attention_options how = {.mask = &mask, .soft_cap = _i % 2, .causal_from_end = true};
    tn_tensor *seed = with_row(normal(dtype, TN_SHAPE(2, m, 19), 4), m - 1, 0);
    tn_tensor *in[] = {normal(dtype, TN_SHAPE(2, m, 17), 1), normal(dtype, TN_SHAPE(1, n, 17), 2),
                       normal(dtype, TN_SHAPE(1, n, 19), 3)};
    for (int isa = 0; use_nth_isa(isa); isa++) {
        const outcome clean = attend(in, 3, seed, how);
        for (int operand = K; operand <= V; operand++) {
            tn_tensor *spoiled[] = {in[Q], in[K], in[V]};
            spoiled[operand] = with_row(with_row(in[operand], 3, poison), n - 1, poison);
            const outcome o = attend(spoiled, 3, seed, how);
            EXPECT_SAME(first_rows(o.y, m - 1), first_rows(clean.y, m - 1));
            EXPECT_VALUES(tn_any(tn_is_finite(tn_slice(o.y, -2, m - 1, m, 1)), TN_ALL_AXES, 0), 0);
            for (int i = 0; i < 3; i++)
                EXPECT_VALUES(tn_all(tn_equal(o.gradients[i], clean.gradients[i]), TN_ALL_AXES, 0),
                              1);
        }
    }
}

/* Heads whose keys lie side by side are decoded together, and many short ones prefetch for each
 * other. Neither changes a bit. */
LOOP_TEST(many_heads_attend_as_each_does_alone, 4) {
    enum { HEADS = 37 };
    const int64_t queries = _i % 2 ? 70 : 1, keys = _i % 2 ? 70 : 203;
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[3], *all[4], *alone[4];
    for (int i = 0; i < 3; i++)
        in[i] = tn_permute(
            tn_random_normal(&rng, TN_F64, TN_SHAPE(i ? keys : queries, HEADS, 19), 0, 1),
            TN_AXES(1, 0, 2));
    EXPECT_OK(tn_set_threads(_i / 2 ? 3 : 1));
    for (int64_t head = -1; head < HEADS; head += 18) {
        tn_tensor *x[3], **out = head < 0 ? all : alone;
        for (int i = 0; i < 3; i++) x[i] = head < 0 ? in[i] : tn_slice(in[i], 0, head, head + 1, 1);
        tn_tape *tape = tn_tape_begin(x, 3);
        out[3] = tn_attention(x[0], x[1], x[2], _i % 2 ? TN_CAUSAL : 0);
        EXPECT_OK(tn_vjp(tape, out[3], out[3], out, 3));
        tn_tape_end(tape);
        for (int i = 0; head >= 0 && i < 4; i++)
            EXPECT_SAME(tn_slice(all[i], 0, head, head + 1, 1), alone[i]);
    }
}

TEST(a_query_passes_no_nan_to_keys_that_it_does_not_see) {
    tn_tensor *x = normal(TN_F32, TN_SHAPE(20, 4), 1);
    tn_tensor *in[] = {with_row(x, 1, NAN), x, tn_copy(x)};
    const outcome o =
        attend(in, 3, with_row(x, 2, NAN), (tn_attention_options){.causal_from_end = true});
    for (int i = 0; i < 3; i++) {
        EXPECT_VALUES(tn_all(tn_is_nan(tn_slice(o.gradients[i], 0, 1, 3, 1)), TN_ALL_AXES, 0), 1);
        EXPECT_VALUES(tn_all(tn_is_finite(tn_slice(o.gradients[i], 0, 3, 20, 1)), TN_ALL_AXES, 0),
                      1);
    }
}

static tn_tensor *second_derivative(tn_tensor *q, tn_tensor *k, tn_tensor *v) {
    tn_tape *outer = tn_tape_begin(&q, 1), *inner = tn_tape_begin(&q, 1);
    tn_tensor *slope = gradient_of(inner, tn_square(tn_attention(q, k, v, TN_CAUSAL)));
    return gradient_of(outer, tn_square(slope));
}

TEST(second_derivatives_ignore_what_is_hidden) {
    tn_tensor *q = normal(TN_F64, TN_SHAPE(4, 3), 1), *k = normal(TN_F64, TN_SHAPE(4, 3), 2);
    expect_close(first_rows(second_derivative(q, with_row(k, 3, NAN), with_row(k, 3, NAN)), 3),
                 first_rows(second_derivative(q, k, k), 3), 1e-14);
}

/* Two keys tie far beyond the range. The third overflows downwards on its way to a lower score. */
LOOP_TEST(scores_may_overflow, 4) {
    const tn_dtype dtype = _i % 2 ? TN_F64 : TN_F32;
    const double big = _i % 2 ? 0x1p600 : 0x1p80;
    const int64_t padding = _i / 2 ? 14 : 0; /* reaches the kernel for few queries */
    tn_tensor *in[] = {TENSOR(dtype, TN_SHAPE(1, 2), big, big),
                       TENSOR(dtype, TN_SHAPE(3, 2), big, big, -big, 3 * big, -big, 2 * big),
                       TENSOR(dtype, TN_SHAPE(3, 2), 1, 0, 3, 0, 100, 0)};
    for (int i = 0; i < 3; i++)
        in[i] = tn_pad(in[i], TN_SHAPE(0, 0), TN_SHAPE(0, padding), TN_PAD_CONSTANT, 0);
    const outcome o = attend(in, 3, tn_num(1), (tn_attention_options){.scale = 1});
    EXPECT_VALUES(tn_slice(o.y, 1, 0, 2, 1), 2, 0);
    EXPECT_VALUES(tn_slice(o.gradients[Q], 1, 0, 2, 1), -big, big);
    EXPECT_VALUES(tn_slice(o.gradients[K], 1, 0, 1, 1), -big / 2, big / 2, 0);
    EXPECT_VALUES(tn_slice(o.gradients[V], 1, 0, 1, 1), 0.5, 0.5, 0);
}

LOOP_TEST(the_largest_values_have_a_mean, 2) {
    tn_tensor *in[] = {ONES(TN_F32, _i ? 1 : 20, 16), ONES(TN_F32, 4096, 16),
                       tn_full(TN_F32, TN_SHAPE(4096, 16), 0x1p127)};
    const outcome o = attend(in, 3, tn_num(1), (tn_attention_options){0});
    EXPECT_SAME(o.y, first_rows(in[V], _i ? 1 : 20));
    EXPECT_SAME(o.gradients[Q], tn_zeros_like(in[Q]));
}

TEST(a_dominant_key_keeps_its_small_gradient) {
    tn_tensor *in[] = {ONES(TN_F32, 1, 1), TENSOR(TN_F32, TN_SHAPE(2, 1), 30, 0),
                       TENSOR(TN_F32, TN_SHAPE(2, 1), 3, 2)};
    const outcome o = attend(in, 3, tn_num(1), (tn_attention_options){0});
    EXPECT_NEAR(o.gradients[K], 1e-6 * exp(-30), exp(-30), -exp(-30));
}
