/* Records for tenon/normalize.h. */
#include "test/harness/harness.h"

enum { X, GAIN, BIAS, MEAN, VARIANCE };

static void draw_parameters(Trial *t, int count, int64_t axes) {
    const tn_shape x = t->in[X].shape;
    for (int i = 0; i < count; i++)
        draw_operand(t, t->dtype, dims_between(x, x.rank - axes, x.rank));
    t->reals[0] = t->size == TINY ? 0.25 : 1e-3;
}

static void draw_over_rows(Trial *t, int parameters) {
    const tn_shape shape = draw_operand(t, t->dtype, draw_shape(t, 1, 3))->shape;
    draw_parameters(t, parameters, one_in(t, 3) ? draw_integer(t, 1, shape.rank) : 1);
}

static void draw_layer_norm(Trial *t) { draw_over_rows(t, 2); }
static void draw_rms_norm(Trial *t) { draw_over_rows(t, 1); }

static void draw_batch_norm(Trial *t) {
    tn_shape shape = draw_filled_shape(t, 2, 4);
    shape.dims[0] += shape.dims[0] == 1;
    draw_operand(t, t->dtype, shape);
    draw_parameters(t, 2, 1);
}

static void draw_batch_norm_inference(Trial *t) {
    draw_operand(t, t->dtype, draw_shape(t, 1, 4));
    draw_parameters(t, 4, 1);
}

static void draw_group_norm(Trial *t) {
    tn_shape shape = draw_shape(t, 2, 4);
    t->ints[0] = draw_integer(t, 1, 3);
    shape.dims[shape.rank - 1] =
        (shape.dims[shape.rank - 1] + t->ints[0] - 1) / t->ints[0] * t->ints[0];
    draw_operand(t, t->dtype, shape);
    draw_parameters(t, 2, 1);
}

static tn_tensor *call_group_norm(Trial *t, tn_tensor **x) {
    return tn_group_norm(x[X], t->ints[0] ? t->ints[0] : 1, x[GAIN], x[BIAS], t->reals[0]);
}
static tn_tensor *call_layer_norm(Trial *t, tn_tensor **x) {
    return tn_layer_norm(x[X], x[GAIN], x[BIAS], t->reals[0]);
}
static tn_tensor *call_rms_norm(Trial *t, tn_tensor **x) {
    return tn_rms_norm(x[X], x[GAIN], t->reals[0]);
}
static tn_tensor *call_batch_norm(Trial *t, tn_tensor **x) {
    const tn_dtype dtype = among(t->dtype, FLOATS) ? t->dtype : TN_F32;
    tn_tensor *mean = tn_zeros(dtype, t->in[GAIN].shape);
    tn_tensor *variance = tn_zeros(dtype, t->in[GAIN].shape);
    tn_tensor *y = tn_batch_norm(x[X], x[GAIN], x[BIAS], mean, variance, 0.1, t->reals[0]);
    tn_release(mean);
    tn_release(variance);
    return y;
}
static tn_tensor *call_batch_norm_inference(Trial *t, tn_tensor **x) {
    return tn_batch_norm_inference(x[X], x[GAIN], x[BIAS], x[MEAN], x[VARIANCE], t->reals[0]);
}

/* `size` is the magnitude of the terms of the mean. */
static void set_result(Trial *t, int64_t i, Real mean, Real size, Real variance) {
    const int64_t column = i % t->in[GAIN].count;
    const Real slope = creall(t->in[GAIN].at[column]) / sqrtl(variance + t->reals[0]);
    const Real x = creall(t->in[X].at[i]),
               bias = t->count > BIAS ? creall(t->in[BIAS].at[column]) : 0;
    t->out[0].at[i] = (x - mean) * slope + bias;
    t->out[0].magnitude[i] = (fabsl(x) + size) * fabsl(slope) + fabsl(bias);
}

/* `count` elements in runs of `span`, which are `step` apart. */
static void normalize_line(Trial *t, int64_t first, int64_t count, int64_t span, int64_t step) {
    const Value *x = t->in[X].at + first;
    Real mean = 0, size = 0, variance = 0;
    for (int64_t i = 0; t->count > BIAS && i < count; i++) {
        mean += creall(x[i / span * step + i % span]) / count;
        size += cabsl(x[i / span * step + i % span]) / count;
    }
    for (int64_t i = 0; i < count; i++) {
        const Real deviation = creall(x[i / span * step + i % span]) - mean;
        variance += deviation * deviation / count;
    }
    for (int64_t i = 0; i < count; i++)
        set_result(t, first + i / span * step + i % span, mean, size, variance);
}

static void rows_reference(Trial *t) {
    const int64_t count = add_summed_result(t, t->dtype, t->in[X].shape)->count,
                  width = t->in[GAIN].count;
    for (int64_t first = 0; first < count; first += width) normalize_line(t, first, width, 1, 1);
}

static void columns_reference(Trial *t) {
    const int64_t count = add_summed_result(t, t->dtype, t->in[X].shape)->count,
                  width = t->in[GAIN].count;
    for (int64_t first = 0; first < width; first++)
        normalize_line(t, first, count / width, 1, width);
}

static void groups_reference(Trial *t) {
    const int64_t count = add_summed_result(t, t->dtype, t->in[X].shape)->count;
    const int64_t channels = t->in[GAIN].count, span = channels / t->ints[0];
    const int64_t image = count ? count / t->in[X].shape.dims[0] : 0;
    for (int64_t first = 0; first < count; first += image)
        for (int64_t channel = 0; channel < channels; channel += span)
            normalize_line(t, first + channel, image / t->ints[0], span, channels);
}

static void given_reference(Trial *t) {
    const int64_t count = add_summed_result(t, t->dtype, t->in[X].shape)->count,
                  width = t->in[GAIN].count;
    for (int64_t i = 0; i < count; i++) {
        const Real mean = creall(t->in[MEAN].at[i % width]);
        set_result(t, i, mean, fabsl(mean), creall(t->in[VARIANCE].at[i % width]));
    }
}

static void refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3), *row = ONES(t->dtype, 3), *other = ONES(t->dtype, 5);
    t->in[GAIN].shape = TN_SHAPE(3);
    REFUSES(call_op(t, (tn_tensor *[]){x, other, other, row, row}), TN_ERROR_SHAPE, "[5]");
    REFUSES(call_op(t, (tn_tensor *[]){SCALAR(t->dtype, 1), row, row, row, row}), TN_ERROR_SHAPE,
            "[3]");
    REFUSES(call_op(t, (tn_tensor *[]){x, ONES(TN_F64, 3), row, row, row}), TN_ERROR_DTYPE, "f64");
    t->reals[0] = -1;
    REFUSES(call_op(t, (tn_tensor *[]){x, row, row, row, row}), TN_ERROR_RANGE, "epsilon");
}

#define NORM(op)                                                                                   \
    .name = #op, .dtypes = FLOATS, .draw = draw_##op, .call = call_##op, .refusals = refusals,     \
    .ulps = 8, .gradient = DIFFERENTIABLE

static const Record records[] = {
    {NORM(layer_norm), .reference = rows_reference},
    {NORM(rms_norm), .reference = rows_reference},
    {NORM(batch_norm), .reference = columns_reference},
    {NORM(group_norm), .reference = groups_reference},
    {NORM(batch_norm_inference), .reference = given_reference,
     .domain[VARIANCE] = {.low = 0.1, .high = 4}},
};
RECORDS(records)

TEST(layer_norm_takes_any_scale) {
    tn_tensor *x = TENSOR(TN_F32, TN_SHAPE(3, 2), 3e38, -3e38, 1e-30, 3e-30, 16777214, 16777216);
    tn_tensor *gain = ONES(TN_F32, 2), *bias = VECTOR(TN_F32, 0, 0);
    EXPECT_NEAR(tn_layer_norm(x, gain, bias, 0), 1e-6, 1, -1, -1, 1, -1, 1);
    EXPECT_VALUES(tn_layer_norm(VECTOR(TN_F32, 3e38, 3e38), gain, bias, 1e-5), 0, 0);
    EXPECT_NEAR(tn_rms_norm(VECTOR(TN_F32, 3e38, -3e38), gain, 1e-5), 1e-6, 1, -1);
    REFUSES(tn_layer_norm(x, gain, ONES(TN_F32, 1), 0), TN_ERROR_SHAPE, "bias [1]");
}

/* Wide and tall enough for several tasks, whose sums must all arrive. */
LOOP_TEST(large_gradients_match_those_of_plain_ops, 2) {
    tn_rng rng = tn_rng_from_seed(1);
    const tn_shape shape = TN_SHAPE(131, 301), row = TN_SHAPE(301);
    tn_tensor *in[3], *got[3], *expected[3], *seed = tn_random_normal(&rng, TN_F64, shape, 0, 1);
    for (int i = 0; i < 3; i++) in[i] = tn_random_normal(&rng, TN_F64, i ? row : shape, 1, 2);
    tn_tape *tape = tn_tape_begin(in, 3);
    tn_tensor *fused = _i ? tn_layer_norm(in[X], in[GAIN], in[BIAS], 0)
                          : tn_batch_norm(in[X], in[GAIN], in[BIAS], tn_zeros(TN_F64, row),
                                          tn_zeros(TN_F64, row), 0.1, 0);
    tn_tensor *centred = tn_subtract(in[X], tn_mean(in[X], TN_AXES(_i), TN_KEEP_DIMS));
    tn_tensor *unit =
        tn_divide(centred, tn_sqrt(tn_mean(tn_square(centred), TN_AXES(_i), TN_KEEP_DIMS)));
    EXPECT_OK(tn_vjp(tape, fused, seed, got, 3));
    EXPECT_OK(tn_vjp(tape, tn_add(tn_multiply(unit, in[GAIN]), in[BIAS]), seed, expected, 3));
    for (int i = 0; i < 3; i++)
        EXPECT_NEAR(tn_max(tn_abs(tn_subtract(got[i], expected[i])), TN_ALL_AXES, 0), 1e-12, 0);
}

static bool update_running_statistics(void *context) {
    (void)context;
    tn_tensor *x = TENSOR(TN_F16, TN_SHAPE(2, 1), 2, 6), *one = ONES(TN_F16, 1);
    tn_tensor *mean = VECTOR(TN_F16, 0), *variance = VECTOR(TN_F16, 4);
    const bool done = tn_batch_norm(x, one, one, mean, variance, 0.25, 0);
    stop_failing_allocations();
    if (mean) EXPECT_VALUES(mean, done ? 1 : 0);
    if (variance) EXPECT_VALUES(variance, done ? 5 : 4);
    return done;
}

TEST(batch_norm_updates_all_or_nothing) {
    ck_assert_int_gt(fail_each_allocation(update_running_statistics, NULL), 4);
    tn_tensor *x = ONES(TN_F32, 2, 3), *row = ONES(TN_F32, 3), *mean = VECTOR(TN_F32, 0, 0, 0);
    tn_tensor *repeated = tn_broadcast_to(SCALAR(TN_F32, 1), TN_SHAPE(3));
    REFUSES(tn_batch_norm(x, row, row, mean, row, 2, 0), TN_ERROR_RANGE, "momentum 2");
    REFUSES(tn_batch_norm(x, row, row, mean, mean, 0.1, 0), TN_ERROR_ARGUMENT, "same");
    REFUSES(tn_batch_norm(x, row, row, mean, repeated, 0.1, 0), TN_ERROR_ARGUMENT,
            "running variance");
    REFUSES(tn_batch_norm(row, row, row, mean, row, 0.1, 0), TN_ERROR_SHAPE, "two values");
    EXPECT_VALUES(mean, 0, 0, 0);
}

/* The sample that the statistics start from sees only the rows of 1000. */
TEST(batch_norm_is_accurate_after_a_misleading_sample) {
    enum { ROWS = 128 * 1001 };
    tn_tensor *x = tn_zeros(TN_F32, TN_SHAPE(ROWS, 1)), *one = ONES(TN_F32, 1);
    EXPECT_OK(tn_assign(tn_slice(x, 0, 0, ROWS, 1001), tn_num(1000.1F)));
    tn_tensor *mean = VECTOR(TN_F32, 0), *variance = VECTOR(TN_F32, 0);
    ck_assert(tn_batch_norm(x, one, one, mean, variance, 1, 0));
    const Real exact = (Real)1000.1F / 1001, spread = exact * exact * 1000 * ROWS / (ROWS - 1);
    EXPECT_NEAR(mean, 16 * FLT_EPSILON * exact, exact);
    EXPECT_NEAR(variance, 16 * FLT_EPSILON * spread, spread);
}

/* An error of one unit in the mean would overflow when squared. */
LOOP_TEST(batch_norm_finds_no_variance_in_a_huge_constant, 8) {
    tn_tensor *x = tn_full(TN_F32, TN_SHAPE(37 + _i, 1), 1.1e30 * (1 + _i)), *one = ONES(TN_F32, 1);
    tn_tensor *mean = VECTOR(TN_F32, 0), *variance = VECTOR(TN_F32, 1);
    ck_assert(tn_batch_norm(x, one, one, mean, variance, 1, 1e-5));
    EXPECT_VALUES(variance, 0);
}

TEST(groups_must_divide_the_channels) {
    tn_tensor *x = ONES(TN_F32, 2, 3), *row = ONES(TN_F32, 3);
    REFUSES(tn_group_norm(x, 2, row, row, 0), TN_ERROR_ARGUMENT, "2 groups");
    REFUSES(tn_group_norm(x, 0, row, row, 0), TN_ERROR_ARGUMENT, "0 groups");
    REFUSES(tn_group_norm(row, 1, row, row, 0), TN_ERROR_SHAPE, "images");
}

/* Each of the three norms over all of a vector, without epsilon. */
static tn_tensor *normalized_by(int norm, tn_tensor *x) {
    const tn_dtype dtype = tn_dtype_of(x);
    tn_tensor *one = ONES(dtype, 1), *zero = VECTOR(dtype, 0), *column = tn_expand_dims(x, 1);
    if (norm == 0) return tn_layer_norm(x, tn_ones_like(x), tn_zeros_like(x), 0);
    return tn_reshape(norm == 1
                          ? tn_batch_norm(column, one, zero, tn_copy(zero), tn_copy(one), 0, 0)
                          : tn_group_norm(tn_expand_dims(column, 0), 1, one, zero, 0),
                      tn_shape_of(x));
}

/* The result, its gradient and a second derivative, scaled as if x and the seed had a size of 1. */
static tn_tensor *derivatives(int norm, tn_tensor *x, double size, tn_tensor *seed, double pull) {
    tn_tape *outer = tn_tape_begin(&x, 1), *inner = tn_tape_begin(&x, 1);
    tn_tensor *all[] = {normalized_by(norm, x), NULL, NULL};
    EXPECT_OK(tn_vjp(inner, all[0], tn_multiply(seed, tn_num(pull)), &all[1], 1));
    all[1] = tn_multiply(all[1], tn_num(size / pull));
    if (pull == 1) all[2] = tn_multiply(gradient_of(outer, tn_square(all[1])), tn_num(size));
    return tn_concat(all, pull == 1 ? 3 : 2, 0);
}

LOOP_TEST(shifts_and_scales_cost_no_accuracy, 3 * 2 * 5) {
    const bool is_f64 = _i / 3 % 2;
    const tn_dtype dtype = is_f64 ? TN_F64 : TN_F32;
    const double far = is_f64 ? 0x1p990 : 0x1p100, top = is_f64 ? 0x1p1020 : 0x1p124;
    const struct {
        double shift, size, pull;
    } cases[] = {{is_f64 ? 8e15 : 1e7, 1, 1},
                 {0, far, 1},
                 {0, 1 / far, 1},
                 {1e6, far, 1},
                 {0, 1, top}},
      c = cases[_i / 6];
    tn_rng rng = tn_rng_from_seed(2);
    tn_tensor *x = tn_floor(tn_random_uniform(&rng, dtype, TN_SHAPE(7001), 0, 4));
    tn_tensor *seed = tn_random_uniform(&rng, dtype, TN_SHAPE(7001), 0, 1);
    tn_tensor *moved = tn_multiply(tn_add(x, tn_num(c.shift)), tn_num(c.size));
    tn_tensor *got = derivatives(_i % 3, moved, c.size, seed, c.pull);
    tn_tensor *plain =
        tn_slice(derivatives(_i % 3, x, 1, seed, 1), 0, 0, tn_shape_of(got).dims[0], 1);
    EXPECT_NEAR(tn_max(tn_abs(tn_subtract(got, plain)), TN_ALL_AXES, 0),
                32 * (is_f64 ? DBL_EPSILON : FLT_EPSILON), 0);
}

TEST(batch_norm_keeps_statistics_that_barely_fit) {
    tn_tensor *x = tn_tile(TENSOR(TN_F32, TN_SHAPE(2, 1), 0x1p63, -0x1p63), TN_SHAPE(512, 1));
    tn_tensor *one = ONES(TN_F32, 1), *mean = VECTOR(TN_F32, 0), *variance = VECTOR(TN_F32, 0);
    EXPECT_VALUES(tn_slice(tn_batch_norm(x, one, one, mean, variance, 1, 1e-5), 0, 0, 2, 1), 2, 0);
    EXPECT_VALUES(variance, 0x1p126L * 1024 / 1023);
    EXPECT_VALUES(tn_batch_norm_inference(VECTOR(TN_F32, 0x1p127), one, mean,
                                          VECTOR(TN_F32, -0x1p127), VECTOR(TN_F32, 16), 0),
                  0x1p126);
}
