/* Records for the sums of lists in tenon/arithmetic.h. */
#include "test/harness/harness.h"

static void draw_terms(Trial *t) {
    tn_shape shape = draw_shape(t, 0, 4);
    const int64_t count = t->size == MODEST ? t->round % MAX_OPERANDS + 1 : draw_integer(t, 3, 5);
    for (int i = 0; i < count; i++) draw_operand(t, t->dtype, shape);
    for (int i = 0; i < shape.rank; i++)
        if (one_in(t, 2)) shape.dims[i] = TN_UNKNOWN;
    t->shape = one_in(t, 4) ? tn_shape_unknown(TN_UNKNOWN) : shape;
}

static tn_tensor *add_n(Trial *t, tn_tensor **x) { return tn_add_n(x, (size_t)t->count); }
static tn_tensor *accumulate_n(Trial *t, tn_tensor **x) {
    return tn_accumulate_n(x, (size_t)t->count, t->shape);
}

static void sum_of_terms(Trial *t) {
    Array *sum = add_summed_result(t, t->dtype, t->in[0].shape);
    for (int k = 0; k < t->count; k++) {
        for (int64_t i = 0; i < sum->count; i++) {
            sum->at[i] = add_in(t->dtype, sum->at[i], t->in[k].at[i]);
            sum->magnitude[i] += cabsl(t->in[k].at[i]);
        }
    }
}

static void add_n_refusals(Trial *t) {
    tn_tensor *x[] = {ONES(t->dtype, 3), ONES(t->dtype, 3), ONES(t->dtype, 1), ONES(TN_U8, 3)};
    REFUSES(tn_add_n(x, 0), TN_ERROR_ARGUMENT, "empty");
    REFUSES(tn_add_n(NULL, 2), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_add_n(x, 3), TN_ERROR_SHAPE, "input 2 is [1]");
    REFUSES(tn_add_n(x, 4), TN_ERROR_DTYPE, "u8");
}

static void accumulate_n_refusals(Trial *t) {
    tn_tensor *x[] = {ONES(t->dtype, 2, 3), ONES(t->dtype, 2, 4)};
    REFUSES(tn_accumulate_n(x, 0, TN_SHAPE(2, 3)), TN_ERROR_ARGUMENT, "empty");
    REFUSES(tn_accumulate_n(x, 1, TN_SHAPE(TN_UNKNOWN, 4)), TN_ERROR_SHAPE, "[?, 4]");
    REFUSES(tn_accumulate_n(x, 1, ((tn_shape){99, {0}})), TN_ERROR_SHAPE, "[2, 3]");
    REFUSES(tn_accumulate_n(x, 2, TN_SHAPE(2, TN_UNKNOWN)), TN_ERROR_SHAPE, "[2, 4]");
}

#define SUM                                                                                        \
    .dtypes = NUMBERS, .draw = draw_terms, .reference = sum_of_terms, .ulps = 2,                   \
    .gradient = DIFFERENTIABLE

static const Record records[] = {
    {.name = "add_n", .call = add_n, .refusals = add_n_refusals, SUM},
    {.name = "accumulate_n", .call = accumulate_n, .refusals = accumulate_n_refusals, SUM},
};
RECORDS(records)

TEST(long_lists_do_not_drift) {
    enum { COUNT = 50001 };
    tn_tensor **terms = host_alloc(COUNT * sizeof(tn_tensor *));
    for (tn_dtype dtype = TN_F16; dtype <= TN_C128; dtype++) {
        terms[0] = VECTOR(dtype, 0.1L, 0.1L);
        for (int i = 1; i < COUNT; i++) terms[i] = terms[0];
        const Value sum = round_in(dtype, COUNT * round_in(dtype, 0.1L));
        const Real error = among(dtype, HALVES) ? 0 : 2 * ulp_in(dtype, creall(sum));
        EXPECT_NEAR(tn_add_n(terms, COUNT), error, sum, sum);
    }
}

/* Each shape puts the edges of the blocks on another axis. */
TEST(strided_terms_are_summed_in_blocks) {
    const tn_shape shapes[] = {TN_SHAPE(2, 3, 2500), TN_SHAPE(3, 70, 50), TN_SHAPE(700, 2, 5)};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        Array values = host_array(TN_I32, shapes[i]);
        for (int j = 0; j < values.count; j++) values.at[j] = j;
        tn_tensor *x = tensor_of(&values), *flipped = tn_flip(x, TN_AXES(0, 2));
        tn_tensor *terms[19];
        for (int k = 0; k < COUNT_OF(terms); k++) terms[k] = k % 3 ? x : flipped;
        EXPECT_SAME(tn_add_n(terms, COUNT_OF(terms)),
                    tn_add(tn_multiply(x, tn_int(12)), tn_multiply(flipped, tn_int(7))));
    }
}
