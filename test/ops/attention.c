/* The record for tenon/attention.h. */
#include "test/harness/harness.h"

static void draw_attention(Trial *t) {
    const int64_t most = t->size == TINY ? 3 : t->size == MODEST ? 37 : 150;
    const int64_t least = t->size == LARGE ? 66 : 1, deepest = t->size == TINY ? 3 : 20;
    int64_t queries = draw_integer(t, least, most), keys = draw_integer(t, least, most);
    const int64_t depth = draw_integer(t, 1, deepest), width = draw_integer(t, 1, deepest);
    if (t->size != LARGE && t->round == 1) keys = 0;
    if (t->size != LARGE && t->round == 2) queries = 0;
    const tn_shape heads = dims_between(TN_SHAPE(2, 2), 0, t->size == LARGE ? 1 : t->round % 3);
    draw_operand(t, t->dtype, joined_dims(heads, TN_SHAPE(queries, depth)));
    draw_operand(t, t->dtype, joined_dims(heads, TN_SHAPE(keys, depth)));
    draw_operand(t, t->dtype, joined_dims(heads, TN_SHAPE(keys, width)));
    t->flags = t->round % 2 ? TN_CAUSAL : 0;
}

static tn_tensor *call_attention(Trial *t, tn_tensor **x) {
    return tn_attention(x[0], x[1], x[2], t->flags);
}

static void attention_reference(Trial *t) {
    const Array *q = &t->in[0], *k = &t->in[1], *v = &t->in[2];
    const int64_t last = q->shape.rank - 1, queries = q->shape.dims[last - 1];
    const int64_t keys = k->shape.dims[last - 1], depth = q->shape.dims[last],
                  width = v->shape.dims[last];
    Array *y = add_summed_result(t, t->dtype,
                                 joined_dims(dims_between(q->shape, 0, last), TN_SHAPE(width)));
    for (int64_t row = 0; keys && row < y->count / width; row++) {
        const int64_t first = row / queries * keys;
        Real total = 0;
        for (int64_t key = first; key < first + keys && !(t->flags && key - first > row % queries);
             key++) {
            Real score = 0;
            for (int64_t i = 0; i < depth; i++)
                score += creall(q->at[row * depth + i]) * creall(k->at[key * depth + i]);
            const Real weight = expl(score / sqrtl(depth));
            total += weight;
            for (int64_t i = 0; i < width; i++) {
                y->at[row * width + i] += weight * v->at[key * width + i];
                y->magnitude[row * width + i] += weight * cabsl(v->at[key * width + i]);
            }
        }
        for (int64_t i = row * width; i < (row + 1) * width; i++) {
            y->at[i] /= total;
            y->magnitude[i] /= total;
        }
    }
}

static void attention_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3, 4), *flat = ONES(t->dtype, 3, 0), *row = ONES(t->dtype, 3);
    REFUSES(tn_attention(row, row, row, 0), TN_ERROR_SHAPE, "rank");
    REFUSES(tn_attention(x, x, ONES(t->dtype, 1, 3, 4), 0), TN_ERROR_SHAPE, "leading");
    REFUSES(tn_attention(x, ONES(t->dtype, 2, 3, 5), x, 0), TN_ERROR_SHAPE, "depths");
    REFUSES(tn_attention(x, x, ONES(t->dtype, 2, 5, 4), 0), TN_ERROR_SHAPE, "[2, 5, 4]");
    REFUSES(tn_attention(flat, flat, flat, 0), TN_ERROR_SHAPE, "depth is 0");
    REFUSES(tn_attention(x, x, x, TN_REVERSE), TN_ERROR_ARGUMENT, "");
}

static const Record records[] = {
    {.name = "attention",
     .dtypes = FLOATS,
     .draw = draw_attention,
     .call = call_attention,
     .reference = attention_reference,
     .refusals = attention_refusals,
     .domain = {{.low = -2, .high = 2}, {.low = -2, .high = 2}},
     .ulps = 16,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

/* Several blocks of queries, small and large, on permuted heads. */
LOOP_TEST(long_gradients_match_those_of_plain_ops, 6) {
    static const int64_t lengths[][2] = {{49, 49}, {150, 70}, {131, 300}};
    const int64_t queries = lengths[_i / 2][0], keys = lengths[_i / 2][1];
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *in[3], *got[3], *expected[3];
    for (int i = 0; i < 3; i++)
        in[i] =
            tn_permute(tn_random_normal(&rng, TN_F64, TN_SHAPE(2, i ? keys : queries, 3, 9), 0, 1),
                       TN_AXES(0, 2, 1, 3));
    tn_tensor *seed = tn_random_normal(&rng, TN_F64, tn_shape_of(in[0]), 0, 1);
    tn_tape *tape = tn_tape_begin(in, 3);
    tn_tensor *seen = tn_matrix_band_part(ONES(TN_BOOL, queries, keys), -1, _i % 2 ? 0 : -1);
    tn_tensor *scores = tn_divide(tn_matmul_with(in[0], in[1], TN_TRANSPOSE_B), tn_num(3));
    tn_tensor *terms = tn_where(seen, tn_exp(scores), tn_num(0));
    tn_tensor *plain = tn_matmul(tn_divide(terms, tn_sum(terms, TN_AXES(-1), TN_KEEP_DIMS)), in[2]);
    EXPECT_OK(
        tn_vjp(tape, tn_attention(in[0], in[1], in[2], _i % 2 ? TN_CAUSAL : 0), seed, got, 3));
    EXPECT_OK(tn_vjp(tape, plain, seed, expected, 3));
    for (int i = 0; i < 3; i++)
        EXPECT_NEAR(tn_max(tn_abs(tn_subtract(got[i], expected[i])), TN_ALL_AXES, 0), 1e-12, 0);
}
