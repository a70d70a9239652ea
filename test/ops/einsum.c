/* Records for einsum and for the products of vectors, all against one sum over every label. */
#include "test/harness/harness.h"

/* The explicit form is what the reference reads: one letter for each axis, with z and y for those
 * of an ellipsis. A capital stands for its small letter at size 1. */
static const struct {
    const char *given, *spelled;
} equations[] = {
    {"ij,jk,kl->il", "ij,jk,kl->il"},
    {"bqd,bkd->bqk", "bqd,bkd->bqk"},
    {"ii->i", "ii->i"},
    {"...ij,jk", "zyij,jk->zyik"},
    {"ab,ab,b->", "ab,ab,b->"},
    {"ijk->kj", "ijk->kj"},
    {"i,j", "i,j->ij"},
    {"iji, j -> ", "iji,j->"},
    {"k...i,...i->...k", "kzYi,yi->zyk"},
    {"ba", "ba->ab"},
    {"abc,cdb->da", "abc,cdb->da"},
    {"ij,ij->ji", "iJ,ij->ji"},
    {",i,i", ",i,i->"},
    {"iii,ia->ai", "iii,ia->ai"},
    {"ab,cd,bc,da", "ab,cd,bc,da->"},
    {"ij,jk->i", "iJ,jk->i"},
};

static const char *spelled;
static int64_t sizes['z' + 1];

static bool is_label(char c) { return c && c != ',' && c != '-'; }

static tn_shape shape_at(const char *term) {
    tn_shape shape = TN_SCALAR;
    for (; is_label(*term); term++) shape.dims[shape.rank++] = *term < 'a' ? 1 : sizes[(int)*term];
    return shape;
}

static void draw_terms(Trial *t, const char *terms, int64_t size_of_k) {
    spelled = terms;
    for (int i = 'a'; i <= 'z'; i++)
        sizes[i] = t->size == LARGE ? 17 + i % 3 : draw_integer(t, 1, t->size == TINY ? 2 : 4);
    if (t->size == MODEST && one_in(t, 8)) sizes['j'] = 0;
    if (size_of_k) sizes['k'] = size_of_k;
    for (const char *at = terms;; at++) {
        draw_operand(t, t->dtype, shape_at(at));
        while (is_label(*at)) at++;
        if (*at == '-') return;
    }
}

static void draw_einsum(Trial *t) {
    t->ints[0] =
        t->size == LARGE ? t->round % 2 : (t->round + 8 * (int)t->dtype) % COUNT_OF(equations);
    draw_terms(t, equations[t->ints[0]].spelled, 0);
}

static int64_t position_in(const char *term, const int64_t *index) {
    int64_t position = 0;
    for (; is_label(*term); term++)
        if (*term >= 'a') position = position * sizes[(int)*term] + index[(int)*term];
    return position;
}

static void sum_over_labels(Trial *t, bool conjugates_first) {
    const char *output = strchr(spelled, '>') + 1;
    Array *result = add_summed_result(t, t->dtype, shape_at(output));
    char labels[32] = {0};
    for (int c = 'a', count = 0; c <= 'z'; c++)
        if (strchr(spelled, c)) labels[count++] = (char)c;
    const tn_shape all = shape_at(labels);
    int64_t index['z' + 1];
    for (int64_t i = 0, count = count_of_shape(all); i < count; i++) {
        const Index place = unravel(all, i);
        for (int axis = 0; axis < all.rank; axis++) index[(int)labels[axis]] = place.at[axis];
        Value product = 1;
        const char *term = spelled;
        for (int k = 0; k < t->count; k++, term += strcspn(term, ",-") + 1) {
            const Value factor = t->in[k].at[position_in(term, index)];
            product =
                multiply_in(t->dtype, product, conjugates_first && !k ? conjl(factor) : factor);
        }
        const int64_t at = position_in(output, index);
        result->at[at] = add_in(t->dtype, result->at[at], product);
        result->magnitude[at] += fabsl(creall(product)) + fabsl(cimagl(product));
    }
}

static void reference_einsum(Trial *t) { sum_over_labels(t, false); }
static void reference_vector_dot(Trial *t) { sum_over_labels(t, true); }

static tn_tensor *call_einsum(Trial *t, tn_tensor **x) {
    return tn_einsum(equations[t->ints[0]].given, x, (size_t)t->count);
}

static void refuse_einsum(Trial *t) {
    (void)t;
    tn_tensor *x[] = {ONES(TN_F32, 2, 3), ONES(TN_F32, 2, 3), ONES(TN_F64, 3)};
    REFUSES(tn_einsum(NULL, x, 1), TN_ERROR_ARGUMENT, "the equation is NULL");
    REFUSES(tn_einsum("ij", x, 2), TN_ERROR_ARGUMENT, "1 terms, for 2 operands");
    REFUSES(tn_einsum("i1", x, 1), TN_ERROR_ARGUMENT, "character at offset 1");
    REFUSES(tn_einsum("...i...", x, 1), TN_ERROR_ARGUMENT, "character at offset 4");
    REFUSES(tn_einsum("ij->i,j", x, 1), TN_ERROR_ARGUMENT, "character at offset 5");
    REFUSES(tn_einsum("ij->ii", x, 1), TN_ERROR_ARGUMENT, "'i' is repeated");
    REFUSES(tn_einsum("ij->K", x, 1), TN_ERROR_ARGUMENT, "'K' is in no operand");
    REFUSES(tn_einsum("i", x, 1), TN_ERROR_SHAPE, "operand 0 is [2, 3], and has 1 labels");
    REFUSES(tn_einsum("ij,jk", x, 2), TN_ERROR_SHAPE, "'j' has the sizes 3 and 2");
    REFUSES(tn_einsum("ii", x, 1), TN_ERROR_SHAPE, "'i' has the sizes 2 and 3");
    REFUSES(tn_einsum("...i,i...", x, 2), TN_ERROR_SHAPE, "'i' has the sizes 3 and 2");
    REFUSES(tn_einsum("...i,j...", x, 2), TN_ERROR_SHAPE, "'...' has the sizes 2 and 3");
    REFUSES(tn_einsum("abcdefghijklm", x, 1), TN_ERROR_SHAPE, "more than 12 labels");
    REFUSES(tn_einsum("ij,j", x + 1, 2), TN_ERROR_DTYPE, "f32 and f64");
    tn_tensor *seven = ONES(TN_F32, 1, 1, 1, 1, 1, 1, 1);
    REFUSES(tn_einsum("abcdefg,hijklmn", (tn_tensor *[]){seven, seven}, 2), TN_ERROR_SHAPE,
            "more than 12 axes");
}

static void draw_vector_dot(Trial *t) {
    static const char *const terms[] = {"aik,aik->ai", "aBk,Abk->ab", "k,k->", "akb,kb->ab"};
    t->axis = t->round % 4 == 3 ? 1 : -1;
    draw_terms(t, terms[t->round % 4], 0);
}

static tn_tensor *call_vector_dot(Trial *t, tn_tensor **x) {
    return tn_vector_dot(x[0], x[1], t->axis);
}

static void refuse_vector_dot(Trial *t) {
    (void)t;
    REFUSES(tn_vector_dot(ONES(TN_F32, 2), ONES(TN_F32, 3), 0), TN_ERROR_SHAPE, "do not broadcast");
    REFUSES(tn_vector_dot(ONES(TN_F32, 2), ONES(TN_F32, 1), 0), TN_ERROR_SHAPE, "with one size");
    REFUSES(tn_vector_dot(ONES(TN_F32, 2, 3), ONES(TN_F32, 3), 0), TN_ERROR_SHAPE, "need the axis");
    REFUSES(tn_vector_dot(ONES(TN_F32, 2), ONES(TN_F32, 2), 1), TN_ERROR_SHAPE, "axis 1");
}

static void draw_outer(Trial *t) { draw_terms(t, "i,j->ij", 0); }
static tn_tensor *call_outer(Trial *t, tn_tensor **x) { return (void)t, tn_outer(x[0], x[1]); }

static void refuse_outer(Trial *t) {
    (void)t;
    REFUSES(tn_outer(ONES(TN_F32, 2, 1), ONES(TN_F32, 3)), TN_ERROR_SHAPE, "not both vectors");
}

static void draw_cross_along(Trial *t) {
    static const char *const terms[] = {"abk,bk->", "akB,kb->", "kab,kAb->"};
    t->axis = -1 - t->round % 3;
    draw_terms(t, terms[t->round % 3], 3);
}

static void reference_cross_along(Trial *t) {
    const tn_shape shape = common_shape(t->in[0].shape, t->in[1].shape);
    const int64_t step = split_at(shape, t->axis).inner;
    Array *result = add_summed_result(t, t->dtype, shape);
    for (int64_t i = 0; i < result->count; i++) {
        for (int64_t turn = 1, k = i / step % 3; turn <= 2; turn++) {
            const int64_t left = i + ((k + turn) % 3 - k) * step;
            const int64_t right = i + ((k + 3 - turn) % 3 - k) * step;
            const Value term =
                multiply_in(t->dtype, t->in[0].at[broadcast_position(t->in[0].shape, shape, left)],
                            t->in[1].at[broadcast_position(t->in[1].shape, shape, right)]);
            result->at[i] =
                add_in(t->dtype, result->at[i], multiply_in(t->dtype, term, turn == 1 ? 1 : -1));
            result->magnitude[i] += cabsl(term);
        }
    }
}

static tn_tensor *call_cross_along(Trial *t, tn_tensor **x) {
    return tn_cross_along(x[0], x[1], t->axis);
}

static void refuse_cross_along(Trial *t) {
    (void)t;
    REFUSES(tn_cross_along(ONES(TN_F32, 2), ONES(TN_F32, 2), 0), TN_ERROR_SHAPE, "size 3");
}

static void draw_diagonal(Trial *t) {
    draw_operand(t, t->dtype, draw_shape(t, 2, 3));
    t->ints[0] = one_in(t, 8) ? (one_in(t, 2) ? INT64_MIN : INT64_MAX) : draw_integer(t, -2, 2);
}

static void reference_diagonal(Trial *t) {
    const Array *x = &t->in[0];
    const int64_t rows = x->shape.dims[x->shape.rank - 2],
                  columns = x->shape.dims[x->shape.rank - 1];
    int64_t length = 0;
    for (int64_t i = 0; i < rows * columns; i++) length += i % columns - i / columns == t->ints[0];
    Array *result = add_result(
        t, t->dtype, joined_dims(dims_between(x->shape, 0, x->shape.rank - 2), TN_SHAPE(length)));
    for (int64_t i = 0, done = 0; i < x->count; i++)
        if (i % columns - i / columns % rows == t->ints[0]) result->at[done++] = x->at[i];
}

static tn_tensor *call_diagonal(Trial *t, tn_tensor **x) { return tn_diagonal(x[0], t->ints[0]); }

static void refuse_diagonal(Trial *t) {
    (void)t;
    REFUSES(tn_diagonal(ONES(TN_F32, 2), 0), TN_ERROR_SHAPE, "fewer than two axes");
}

#define reference_outer reference_einsum
#define RECORD(op, accepted, bound)                                                                \
    {                                                                                              \
        .name = #op, .dtypes = (accepted), .draw = draw_##op, .call = call_##op,                   \
        .reference = reference_##op, .refusals = refuse_##op, .ulps = (bound),                     \
        .gradient = DIFFERENTIABLE                                                                 \
    }

static const Record records[] = {
    RECORD(einsum, NUMBERS, 8),      RECORD(vector_dot, NUMBERS, 8), RECORD(outer, NUMBERS, 1),
    RECORD(cross_along, NUMBERS, 2), RECORD(diagonal, ANYTHING, 0),
};
RECORDS(records)

TEST(number_scalars_take_the_operands_dtype) {
    tn_tensor *x[] = {tn_int(3), VECTOR(TN_F32, 1, 2), tn_num(0.5)};
    EXPECT_SAME(tn_einsum(",i,", x, 3), VECTOR(TN_F32, 1.5, 3));
    EXPECT_SAME(tn_einsum(",", (tn_tensor *[]){x[0], x[2]}, 2), SCALAR(TN_F64, 1.5));
}

/* From left to right, each of these would make a matrix of 2^36 elements. The last has more
 * operands than the exact search takes. */
LOOP_TEST(the_order_avoids_large_intermediates, 3) {
    static const char *const chains[] = {"i,j,j->i", "ia,ja,jb->ib", "i,j,k,l,m,n,j,k,l,m,n->i"};
    enum { LONG = 1 << 18 };
    tn_tensor *x[11];
    for (int i = 0; i < 11; i++)
        x[i] = _i == 1 ? ONES(TN_F64, LONG, 2) : i ? x[0] : ONES(TN_F64, LONG);
    tn_tensor *result = tn_einsum(chains[_i], x, _i == 2 ? 11 : 3);
    EXPECT_VALUES(tn_min(result, TN_ALL_AXES, 0), _i == 0 ? LONG : _i == 1 ? 2 * LONG : 0x1p90);
}

TEST(a_chain_of_the_most_operands) {
    char equation[65 * 3] = {0};
    tn_tensor *x[65];
    for (int i = 0; i < 65; i++) {
        x[i] = i % 2 ? TENSOR(TN_I64, TN_SHAPE(2, 2), 1, 1, 0, 1) : VECTOR(TN_I64, 1, 1);
        char *end = equation + strlen(equation);
        if (i && i < 64) *end++ = ',';
        if (i < 64) *end++ = (char)((i / 2 < 26 ? 'a' : 'A' - 26) + i / 2);
        if (i % 2) *end = (char)((i / 2 + 1 < 26 ? 'a' : 'A' - 26) + i / 2 + 1);
    }
    EXPECT_VALUES(tn_einsum(equation, x, 64), 1, 33);
    REFUSES(tn_einsum(equation, x, 65), TN_ERROR_ARGUMENT, "65 operands are more than 64");
}
