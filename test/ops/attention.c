/* The records for tenon/attention.h. */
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

enum { SCALE, SOFT_CAP };  /* in t->reals */
enum { WINDOW, FROM_END }; /* in t->ints */

/* Odd rounds have the few queries of decoding, and large ones enough keys to be split. */
static void draw_attention_with(Trial *t) {
    const bool is_tiny = t->size == TINY, decodes = t->round % 2;
    const int64_t shared = draw_integer(t, 1, 2), each = draw_integer(t, 1, is_tiny ? 2 : 4);
    int64_t queries = draw_integer(t, 1, decodes || is_tiny ? 2 : t->size == LARGE ? 50 : 12);
    int64_t keys = is_tiny ? draw_integer(t, 1, 3) : draw_integer(t, 1, decodes ? 110 : 40);
    if (t->size == LARGE) keys = decodes ? draw_integer(t, 1500, 1800) : draw_integer(t, 100, 300);
    const int64_t least = decodes && !is_tiny ? 16 : 1, most = is_tiny ? 2 : least + 19;
    const int64_t depth = draw_integer(t, least, most), width = draw_integer(t, least, most);
    const tn_shape batch = dims_between(TN_SHAPE(2), 0, t->size == MODEST && t->round % 4 == 2);
    draw_operand(t, t->dtype, joined_dims(batch, TN_SHAPE(shared * each, queries, depth)));
    draw_operand(t, t->dtype, joined_dims(batch, TN_SHAPE(shared, keys, depth)));
    draw_operand(t, t->dtype, joined_dims(batch, TN_SHAPE(shared, keys, width)));
    t->reals[SCALE] = one_in(t, 2) ? 0 : one_in(t, 4) ? -0.125 : 0.1875;
    t->reals[SOFT_CAP] = one_in(t, 3) ? 1.5 : 0;
    t->ints[FROM_END] = one_in(t, 2);
    t->ints[WINDOW] = t->ints[FROM_END] && one_in(t, 2) ? draw_integer(t, 1, keys + 1) : 0;
    if (t->round % 3 == 2) return;
    const tn_shape scores = joined_dims(batch, TN_SHAPE(shared * each, queries, keys));
    Array *mask = draw_operand(t, t->round % 3 ? TN_BOOL : t->dtype, draw_broadcastable(t, scores));
    const int64_t run = draw_integer(t, 2, keys + 1);
    for (int64_t i = 0; !is_tiny && !mask->repeat_axes && i < mask->count; i++)
        if (i / run % 3 == 1) mask->at[i] = mask->dtype == TN_BOOL ? 0 : -INFINITY;
}

static tn_tensor *call_attention_with(Trial *t, tn_tensor **x) {
    return tn_attention_with(x[0], x[1], x[2],
                             (tn_attention_options){.mask = t->count > 3 ? &x[3] : NULL,
                                                    .scale = t->reals[SCALE],
                                                    .soft_cap = t->reals[SOFT_CAP],
                                                    .window = t->ints[WINDOW],
                                                    .causal_from_end = t->ints[FROM_END]});
}

/* What is added to a score. `row` counts the queries of all heads. */
static Real mask_term(const Trial *t, tn_shape scores, int64_t row, int64_t key) {
    const int64_t queries = scores.dims[scores.rank - 2], keys = scores.dims[scores.rank - 1];
    const int64_t behind = row % queries + (t->ints[FROM_END] ? keys - queries : 0) - key;
    if ((t->flags || t->ints[FROM_END]) && behind < 0) return -INFINITY;
    if (t->ints[WINDOW] && behind >= t->ints[WINDOW]) return -INFINITY;
    if (t->count < 4) return 0;
    const Array *mask = &t->in[3];
    const Real term = creall(mask->at[broadcast_position(mask->shape, scores, row * keys + key)]);
    return mask->dtype == TN_BOOL ? logl(term) : term;
}

/* A score's rounding errors are relative to its terms' magnitudes, and exp makes them relative
 * errors of the weight. So past `moderate`, a row's bound grows with the largest sum of those. */
static void reference_within(Trial *t, Real moderate) {
    const Array *q = &t->in[0], *k = &t->in[1], *v = &t->in[2];
    const int64_t last = q->shape.rank - 1, keys = k->shape.dims[last - 1];
    const int64_t depth = q->shape.dims[last], width = v->shape.dims[last];
    const tn_shape rows = dims_between(q->shape, 0, last);
    const int64_t group_rows =
        count_of_shape(rows) / count_of_shape(dims_between(k->shape, 0, last - 1));
    const Real scale = t->reals[SCALE] ? t->reals[SCALE] : 1 / sqrtl(depth),
               cap = t->reals[SOFT_CAP];
    Array *y = add_summed_result(t, t->dtype, joined_dims(rows, TN_SHAPE(width)));
    for (int64_t row = 0; row < y->count / width; row++) {
        const int64_t first = row / group_rows * keys;
        Real total = 0, condition = 1;
        for (int64_t key = first; key < first + keys; key++) {
            Real score = 0, size = 0;
            for (int64_t i = 0; i < depth; i++) {
                const Real term =
                    scale * creall(q->at[row * depth + i]) * creall(k->at[key * depth + i]);
                score += term;
                size += fabsl(term);
            }
            condition = fmaxl(condition, size / moderate);
            const Real weight =
                expl((cap ? cap * tanhl(score / cap) : score) +
                     mask_term(t, joined_dims(rows, TN_SHAPE(keys)), row, key - first));
            total += weight;
            for (int64_t i = 0; i < width; i++) {
                y->at[row * width + i] += weight * v->at[key * width + i];
                y->magnitude[row * width + i] += weight * fabsl(creall(v->at[key * width + i]));
            }
        }
        for (int64_t i = row * width; total > 0 && i < (row + 1) * width; i++) {
            y->at[i] /= total;
            y->magnitude[i] *= condition / total;
        }
    }
}

static void attention_reference(Trial *t) { reference_within(t, INFINITY); }
static void deep_attention_reference(Trial *t) { reference_within(t, 6); }

static void attention_with_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3, 4), *more = ONES(t->dtype, 3, 3, 4), *failed = NULL;
    tn_tensor *integers = ONES(TN_I32, 3, 3);
    REFUSES(tn_attention_with(more, x, x, (tn_attention_options){0}), TN_ERROR_SHAPE, "divide");
    REFUSES(tn_attention_with(x, x, x, (tn_attention_options){.mask = &failed}), TN_ERROR_ARGUMENT,
            "NULL");
    REFUSES(tn_attention_with(x, x, x, (tn_attention_options){.mask = &x}), TN_ERROR_SHAPE,
            "broadcast");
    REFUSES(tn_attention_with(x, x, x, (tn_attention_options){.mask = &integers}), TN_ERROR_DTYPE,
            "mask");
    REFUSES(tn_attention_with(x, x, x, (tn_attention_options){.scale = NAN}), TN_ERROR_RANGE,
            "scale");
    REFUSES(tn_attention_with(x, x, x, (tn_attention_options){.soft_cap = -1}), TN_ERROR_RANGE,
            "soft cap");
    REFUSES(tn_attention_with(x, x, x, (tn_attention_options){.window = -1}), TN_ERROR_RANGE,
            "window");
    REFUSES(tn_attention_with(x, x, x, (tn_attention_options){.window = 2}), TN_ERROR_ARGUMENT,
            "causal_from_end");
    REFUSES(tn_attention_with(x, x, x, (tn_attention_options){.reserved[3] = x}), TN_ERROR_ARGUMENT,
            "reserved");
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
    {.name = "attention_with",
     .dtypes = FLOATS,
     .draw = draw_attention_with,
     .call = call_attention_with,
     .reference = deep_attention_reference,
     .refusals = attention_with_refusals,
     .domain = {{.low = -2, .high = 2}, {.low = -2, .high = 2}},
     .rounds = 12,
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
