/* The records for tenon/rotary.h. */
#include "test/harness/harness.h"

static void draw_rotary(Trial *t) {
    const int64_t pairs = draw_integer(t, t->round != 3, t->size == TINY ? 2 : 37);
    const int64_t depth = 2 * pairs + (t->round % 3 ? 0 : draw_integer(t, 0, 3));
    const int64_t most = t->size == TINY ? 2 : t->size == MODEST ? 5 : 40;
    const tn_shape rows = dims_between(
        TN_SHAPE(draw_integer(t, 1, most), draw_integer(t, t->round != 5, most), 1 + t->round % 2),
        0, t->size == LARGE ? 3 : t->round % 4);
    const tn_shape table = joined_dims(draw_broadcastable(t, rows), TN_SHAPE(pairs));
    draw_operand(t, t->dtype, joined_dims(rows, TN_SHAPE(depth)));
    draw_operand(t, t->dtype, table);
    draw_operand(t, t->dtype, table);
    t->flags = one_in(t, 2) ? TN_ROTARY_HALVES : TN_ROTARY_INTERLEAVED;
}

static tn_tensor *call_rotary(Trial *t, tn_tensor **x) {
    return tn_rotary_embedding(x[0], x[1], x[2], (tn_rotary_pairing)t->flags);
}

static void rotary_reference(Trial *t) {
    const Array *x = &t->in[0], *cosines = &t->in[1], *sines = &t->in[2];
    Array *y = add_summed_result(t, t->dtype, x->shape);
    const int64_t depth = x->shape.dims[x->shape.rank - 1];
    const int64_t pairs = cosines->shape.dims[cosines->shape.rank - 1];
    tn_shape all_pairs = x->shape;
    all_pairs.dims[all_pairs.rank - 1] = pairs;
    for (int64_t i = 0; i < x->count; i++) y->at[i] = x->at[i];
    for (int64_t i = 0; i < count_of_shape(all_pairs); i++) {
        const int64_t first = i / pairs * depth + i % pairs * (t->flags ? 2 : 1);
        const int64_t second = first + (t->flags ? 1 : pairs);
        const int64_t angle = broadcast_position(cosines->shape, all_pairs, i);
        const Value a = x->at[first], b = x->at[second];
        const Value c = cosines->at[angle], s = sines->at[angle];
        y->at[first] = a * c - b * s;
        y->at[second] = a * s + b * c;
        y->magnitude[first] = cabsl(a * c) + cabsl(b * s);
        y->magnitude[second] = cabsl(a * s) + cabsl(b * c);
    }
}

static void rotary_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 3, 4), *table = ONES(t->dtype, 3, 2);
    tn_tensor *long_rows = ONES(t->dtype, 3, 3), *many_rows = ONES(t->dtype, 4, 2);
    REFUSES(tn_rotary_embedding(x, table, table, 2), TN_ERROR_ARGUMENT, "pairing");
    REFUSES(tn_rotary_embedding(x, table, many_rows, 0), TN_ERROR_SHAPE, "differ");
    REFUSES(tn_rotary_embedding(x, long_rows, long_rows, 0), TN_ERROR_SHAPE, "two elements");
    REFUSES(tn_rotary_embedding(x, tn_num(1), tn_num(0), 0), TN_ERROR_SHAPE, "two elements");
    REFUSES(tn_rotary_embedding(x, many_rows, many_rows, 0), TN_ERROR_SHAPE, "broadcast");
}

static const Record records[] = {
    {.name = "rotary_embedding",
     .dtypes = FLOATS,
     .draw = draw_rotary,
     .call = call_rotary,
     .reference = rotary_reference,
     .refusals = rotary_refusals,
     .ulps = 2,
     .any_zero_sign = true,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

COVERS(rotary_angles)
TEST(angles_fall_geometrically) {
    tn_tensor *angles = tn_rotary_angles(3, 2, 100);
    EXPECT_TYPE(angles, TN_F64, TN_SHAPE(3, 2));
    EXPECT_NEAR(angles, 1e-15, 0, 0, 1, 0.1, 2, 0.2);
    EXPECT_TYPE(tn_rotary_angles(0, 0, 1), TN_F64, TN_SHAPE(0, 0));
    REFUSES(tn_rotary_angles(-2, 2, 100), TN_ERROR_SHAPE, "");
    REFUSES(tn_rotary_angles(3, 2, 0), TN_ERROR_RANGE, "base");
}
