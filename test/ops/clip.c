/* Records for tenon/clip.h. */
#include "test/harness/harness.h"

static Real norm_of(const Array *arrays, int count) {
    Real squares = 0;
    for (const Array *x = arrays; x < arrays + count; x++)
        for (int64_t i = 0; i < x->count; i++) squares += creall(x->at[i]) * creall(x->at[i]);
    return sqrtl(squares);
}

static void draw_list(Trial *t) {
    for (int64_t left = t->size == LARGE ? 2 : draw_integer(t, 1, 3); left > 0; left--)
        draw_operand(t, t->dtype, draw_shape(t, 0, 3));
}

static tn_tensor *call_global_norm(Trial *t, tn_tensor **x) {
    return tn_global_norm(x, (size_t)t->count);
}

static void global_norm_reference(Trial *t) {
    add_result(t, t->dtype, TN_SCALAR)->at[0] = norm_of(t->in, t->count);
}

static void global_norm_refusals(Trial *t) {
    tn_tensor *mixed[] = {ONES(t->dtype, 2), ONES(TN_F64, 2)};
    REFUSES(tn_global_norm(mixed, 2), TN_ERROR_DTYPE, "f64");
    REFUSES(tn_global_norm(NULL, 2), TN_ERROR_ARGUMENT, "");
}

/* The limit comes last, and lies well to one side of the norm. */
static void draw_list_and_limit(Trial *t) {
    draw_list(t);
    Real limit = norm_of(t->in, t->count) * (t->round % 3 == 1 ? 2 : 0.25) + 0x1p-6;
    Array *operand = draw_operand(t, t->dtype, TN_SCALAR);
    if (among(t->dtype, FLOATS)) operand->at[0] = round_in(t->dtype, limit);
}

static tn_tensor *call_clip_by_global_norm(Trial *t, tn_tensor **x) {
    return tn_clip_by_global_norm(x, (size_t)t->count - 1, x[t->count - 1], t->more);
}

/* The limit follows the `count` tensors. */
static void add_clipped_list(Trial *t, int count, Real norm) {
    Real limit = creall(t->in[count].at[0]);
    add_result(t, t->dtype, TN_SCALAR)->at[0] = norm;
    for (const Array *x = t->in; x < t->in + count; x++) {
        Array *y = add_result(t, t->dtype, x->shape);
        for (int64_t i = 0; i < y->count; i++)
            y->at[i] = creall(x->at[i]) * limit / fmaxl(norm, limit);
    }
}

static void clip_by_global_norm_reference(Trial *t) {
    add_clipped_list(t, t->count - 1, norm_of(t->in, t->count - 1));
}

static void clip_by_global_norm_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2), *y = x;
    REFUSES(tn_clip_by_global_norm(&x, 1, tn_num(-1), &y), TN_ERROR_RANGE, "-1");
    ck_assert_ptr_null(y);
    REFUSES(tn_clip_by_global_norm(&x, 1, tn_num(NAN), &x), TN_ERROR_RANGE, "");
    EXPECT_VALUES(x, 1, 1);
    REFUSES(tn_clip_by_global_norm(&x, 1, x, &y), TN_ERROR_SHAPE, "[2]");
    REFUSES(tn_clip_by_global_norm(&x, 1, tn_num(1), NULL), TN_ERROR_ARGUMENT, "");
}

static void draw_list_limit_and_norm(Trial *t) {
    draw_list(t);
    Array *limit = draw_operand(t, t->dtype, TN_SCALAR),
          *norm = draw_operand(t, t->dtype, TN_SCALAR);
    if (!among(t->dtype, FLOATS)) return;
    limit->at[0] = t->round % 3 == 1 ? 8 : 1.25;
    norm->at[0] = round_in(t->dtype, draw_real(t, 2, 7));
}

static tn_tensor *call_clip_by_given_norm(Trial *t, tn_tensor **x) {
    return tn_clip_by_given_norm(x, (size_t)t->count - 2, x[t->count - 2], x[t->count - 1],
                                 t->more);
}

static void clip_by_given_norm_reference(Trial *t) {
    add_clipped_list(t, t->count - 2, creall(t->in[t->count - 1].at[0]));
}

static void clip_by_given_norm_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2), *y = x;
    REFUSES(tn_clip_by_given_norm(&x, 1, tn_num(1), tn_num(-2), &y), TN_ERROR_RANGE, "-2");
    ck_assert_ptr_null(y);
    REFUSES(tn_clip_by_given_norm(&x, 1, tn_num(1), x, &y), TN_ERROR_SHAPE, "[2]");
    REFUSES(tn_clip_by_given_norm(&x, 1, tn_num(1), SCALAR(TN_F64, 1), &y), TN_ERROR_DTYPE, "f64");
}

/* The norm that each element shares, over the trial's axes and divided by reals[0]. */
static Real *shared_norms(const Trial *t) {
    const Array *x = &t->in[0];
    tn_shape kept = x->shape;
    for (int i = 0; i < kept.rank; i++)
        if (axis_mask(x->shape, t->axes) >> i & 1) kept.dims[i] = 1;
    Real *squares = host_alloc((size_t)count_of_shape(kept) * sizeof(Real));
    Real *norms = host_alloc((size_t)x->count * sizeof(Real));
    for (int64_t i = 0; i < x->count; i++)
        squares[broadcast_position(kept, x->shape, i)] += creall(x->at[i]) * creall(x->at[i]);
    for (int64_t i = 0; i < x->count; i++)
        norms[i] = sqrtl(squares[broadcast_position(kept, x->shape, i)]) / t->reals[0];
    return norms;
}

/* The limit lies to one side of the first norm, so that others fall on both. */
static void draw_limit(Trial *t) {
    Real first = t->in[0].count ? shared_norms(t)[0] : 1;
    Array *limit = draw_operand(t, t->dtype, TN_SCALAR);
    if (among(t->dtype, FLOATS))
        limit->at[0] = round_in(t->dtype, first * (t->round % 3 == 1 ? 1.3 : 0.7) + 0x1p-9);
}

static void draw_clip_by_norm(Trial *t) {
    t->axes = draw_axes(t, draw_operand(t, t->dtype, draw_shape(t, 0, 4))->shape);
    t->reals[0] = 1;
    draw_limit(t);
}

static void draw_clip_by_average_norm(Trial *t) {
    t->axes = TN_ALL_AXES;
    t->reals[0] = (double)draw_operand(t, t->dtype, draw_shape(t, 0, 4))->count;
    draw_limit(t);
}

static tn_tensor *call_clip_by_norm(Trial *t, tn_tensor **x) {
    return tn_clip_by_norm(x[0], x[1], t->axes);
}

static tn_tensor *call_clip_by_average_norm(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_clip_by_average_norm(x[0], x[1]);
}

static void clip_one_reference(Trial *t) {
    Real *norms = shared_norms(t), limit = creall(t->in[1].at[0]);
    Array *y = add_result(t, t->dtype, t->in[0].shape);
    for (int64_t i = 0; i < y->count; i++)
        y->at[i] = creall(t->in[0].at[i]) * limit / fmaxl(norms[i], limit);
}

static void clip_one_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2);
    REFUSES(call_op(t, (tn_tensor *[]){x, tn_num(-1)}), TN_ERROR_RANGE, "-1");
    REFUSES(call_op(t, (tn_tensor *[]){x, tn_num(NAN)}), TN_ERROR_RANGE, "nan");
    REFUSES(call_op(t, (tn_tensor *[]){x, x}), TN_ERROR_SHAPE, "[2]");
    REFUSES(call_op(t, (tn_tensor *[]){x, SCALAR(TN_F64, 1)}), TN_ERROR_DTYPE, "f64");
    REFUSES(call_op(t, (tn_tensor *[]){tn_to_sparse(x), tn_num(1)}), TN_ERROR_DTYPE, "tn_to_dense");
    REFUSES(tn_clip_by_norm(x, tn_num(1), TN_AXES(1)), TN_ERROR_SHAPE, "axis 1");
}

static bool is_below(Real x, Real y) { return x < y || (x == y && signbit(x) && !signbit(y)); }

static Real clamp(Real x, Real low, Real high) {
    if (isnan(x) || isnan(low) || isnan(high)) return NAN;
    if (is_below(high, x)) x = high;
    return is_below(x, low) ? low : x;
}

#define BY_NORM .dtypes = FLOATS, .ulps = 16, .gradient = DIFFERENTIABLE

static const Record records[] = {
    {TERNARY(clip_by_value, .real = clamp), .dtypes = REALS, .gradient = DIFFERENTIABLE},
    {.name = "clip_by_norm",
     BY_NORM,
     .draw = draw_clip_by_norm,
     .call = call_clip_by_norm,
     .reference = clip_one_reference,
     .refusals = clip_one_refusals,
     .rounds = 16},
    {.name = "clip_by_average_norm",
     BY_NORM,
     .draw = draw_clip_by_average_norm,
     .call = call_clip_by_average_norm,
     .reference = clip_one_reference,
     .refusals = clip_one_refusals},
    {.name = "clip_by_given_norm",
     BY_NORM,
     .draw = draw_list_limit_and_norm,
     .call = call_clip_by_given_norm,
     .reference = clip_by_given_norm_reference,
     .refusals = clip_by_given_norm_refusals},
    {.name = "global_norm",
     BY_NORM,
     .draw = draw_list,
     .call = call_global_norm,
     .reference = global_norm_reference,
     .refusals = global_norm_refusals},
    {.name = "clip_by_global_norm",
     BY_NORM,
     .draw = draw_list_and_limit,
     .call = call_clip_by_global_norm,
     .reference = clip_by_global_norm_reference,
     .refusals = clip_by_global_norm_refusals},
};
RECORDS(records)

/* The seed's component along x is past f32, and the gradient across x is 0. */
TEST(a_huge_seed_overflows_nothing_on_the_way) {
    tn_tensor *x = tn_full(TN_F32, TN_SHAPE(10000), 1e10), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *y = tn_clip_by_norm(x, tn_num(1), TN_ALL_AXES);
    EXPECT_OK(tn_vjp(tape, y, tn_num(1e37), &gradient, 1));
    EXPECT_NEAR(tn_max(tn_abs(gradient), TN_ALL_AXES, 0), 1e25 * 4 * FLT_EPSILON, 0);
}
