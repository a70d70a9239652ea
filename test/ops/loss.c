/* Records for tenon/loss.h. */
#include "test/harness/harness.h"

static void draw_cross_entropy(Trial *t) {
    tn_shape shape = draw_operand(t, t->dtype, draw_filled_shape(t, 1, 3))->shape;
    draw_indices(t, dims_between(shape, 0, shape.rank - 1), shape.dims[shape.rank - 1]);
}

static tn_tensor *call_cross_entropy(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_cross_entropy(x[0], x[1]);
}

static void cross_entropy_reference(Trial *t) {
    const Array *logits = &t->in[0], *labels = &t->in[1];
    int64_t classes = logits->count / labels->count;
    Array *y = add_result(t, t->dtype, TN_SCALAR);
    for (int64_t i = 0; i < labels->count; i++) {
        const Value *row = logits->at + i * classes;
        Real sum = 0, own = creall(row[(int64_t)creall(labels->at[i])]);
        for (int64_t k = 0; k < classes; k++) sum += expl(creall(row[k]) - own);
        y->at[0] += logl(sum) / labels->count;
    }
}

enum { SKIPS, PER_EXAMPLE }; /* in t->ints; t->reals[0] is the smoothing */

static void draw_cross_entropy_with(Trial *t) {
    draw_cross_entropy(t);
    const tn_shape shape = t->in[0].shape;
    if (t->round % 2) draw_operand(t, t->dtype, dims_between(shape, shape.rank - 1, shape.rank));
    t->reals[0] = t->round / 2 % 2 ? 0.25 : 0;
    t->ints[SKIPS] = !one_in(t, 3);
    t->ints[PER_EXAMPLE] = one_in(t, 2);
    for (int64_t i = 0; t->ints[SKIPS] && !t->in[1].repeat_axes && i < t->in[1].count; i++)
        if (one_in(t, 3)) t->in[1].at[i] = -100;
}

static tn_tensor *call_cross_entropy_with(Trial *t, tn_tensor **x) {
    return tn_cross_entropy_with(
        x[0], x[1],
        (tn_cross_entropy_options){.class_weights = t->count > 2 ? &x[2] : NULL,
                                   .label_smoothing = t->reals[0],
                                   .skip_negative_labels = t->ints[SKIPS],
                                   .per_example = t->ints[PER_EXAMPLE]});
}

static Real class_weight(const Trial *t, int64_t k) {
    return t->count > 2 ? creall(t->in[2].at[k]) : 1;
}

static void cross_entropy_with_reference(Trial *t) {
    const Array *logits = &t->in[0], *labels = &t->in[1];
    const int64_t classes = logits->count / labels->count;
    const bool is_mean = !t->ints[PER_EXAMPLE];
    Array *y = add_result(t, t->dtype, is_mean ? TN_SCALAR : labels->shape);
    Real divisor = 0;
    for (int64_t i = 0; i < labels->count; i++) {
        const int64_t label = (int64_t)creall(labels->at[i]);
        if (label < 0) continue;
        const Value *row = logits->at + i * classes;
        Real sum = 0;
        for (int64_t k = 0; k < classes; k++) sum += expl(creall(row[k]));
        const Real log_sum = logl(sum);
        for (int64_t k = 0; k < classes; k++)
            y->at[is_mean ? 0 : i] +=
                (t->reals[0] / (Real)classes + (k == label) * (1 - t->reals[0])) *
                class_weight(t, k) * (log_sum - creall(row[k]));
        divisor += class_weight(t, label);
    }
    if (is_mean && divisor > 0) y->at[0] /= divisor;
}

static void cross_entropy_with_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3), *labels = VECTOR(TN_I32, 0, -1), *wide = ONES(TN_F64, 3);
    REFUSES(tn_cross_entropy_with(x, labels, (tn_cross_entropy_options){0}), TN_ERROR_RANGE, "-1");
    REFUSES(tn_cross_entropy_with(x, VECTOR(TN_I32, -1, 3),
                                  (tn_cross_entropy_options){.skip_negative_labels = true}),
            TN_ERROR_RANGE, "label 3");
    REFUSES(tn_cross_entropy_with(x, labels, (tn_cross_entropy_options){.label_smoothing = 2}),
            TN_ERROR_RANGE, "smoothing");
    REFUSES(tn_cross_entropy_with(x, labels, (tn_cross_entropy_options){.class_weights = &x}),
            TN_ERROR_SHAPE, "class weights");
    REFUSES(tn_cross_entropy_with(x, labels, (tn_cross_entropy_options){.class_weights = &wide}),
            TN_ERROR_DTYPE, "f64");
    REFUSES(tn_cross_entropy_with(x, labels, (tn_cross_entropy_options){.reserved[0] = x}),
            TN_ERROR_ARGUMENT, "reserved");
}

static void cross_entropy_refusals(Trial *t) {
    tn_tensor *logits = ONES(t->dtype, 2, 3);
    REFUSES(tn_cross_entropy(logits, VECTOR(TN_I32, 0, 3)), TN_ERROR_RANGE, "3");
    REFUSES(tn_cross_entropy(logits, VECTOR(TN_I64, -1, 0)), TN_ERROR_RANGE, "-1");
    REFUSES(tn_cross_entropy(logits, VECTOR(TN_I32, 0, 1, 2)), TN_ERROR_SHAPE, "[3]");
    REFUSES(tn_cross_entropy(logits, ONES(TN_F64, 2)), TN_ERROR_DTYPE, "f64");
    REFUSES(tn_cross_entropy(SCALAR(t->dtype, 1), SCALAR(TN_I32, 0)), TN_ERROR_SHAPE, "");
}

/* The mean of nothing is NaN, which has no finite differences. */
static void draw_with_targets(Trial *t) {
    tn_shape shape = (t->size == TINY ? draw_filled_shape : draw_shape)(t, 0, 3);
    draw_operand(t, t->dtype, shape);
    draw_operand(t, t->dtype, one_in(t, 4) ? TN_SCALAR : shape);
    t->reals[0] = (float)draw_real(t, 0.5, 4);
}

static void mean_of_terms(Trial *t, Real (*term)(Real x, Real target, Real delta)) {
    const Array *x = &t->in[0], *targets = &t->in[1];
    Real sum = 0;
    for (int64_t i = 0; i < x->count; i++)
        sum +=
            term(creall(x->at[i]), creall(targets->at[targets->shape.rank ? i : 0]), t->reals[0]);
    add_result(t, t->dtype, TN_SCALAR)->at[0] = sum / x->count;
}

static Real squared_error(Real x, Real target, Real delta) {
    (void)delta;
    return (x - target) * (x - target);
}

static Real binary_entropy(Real x, Real target, Real delta) {
    (void)delta;
    return target * log1pl(expl(-x)) + (1 - target) * log1pl(expl(x));
}

static Real huber(Real x, Real target, Real delta) {
    Real size = fabsl(x - target);
    return size <= delta ? size * size / 2 : delta * (size - delta / 2);
}

static void mean_squared_error_reference(Trial *t) { mean_of_terms(t, squared_error); }
static void binary_cross_entropy_reference(Trial *t) { mean_of_terms(t, binary_entropy); }
static void huber_loss_reference(Trial *t) { mean_of_terms(t, huber); }

static tn_tensor *call_mean_squared_error(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_mean_squared_error(x[0], x[1]);
}

static tn_tensor *call_binary_cross_entropy(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_binary_cross_entropy(x[0], x[1]);
}

static tn_tensor *call_huber_loss(Trial *t, tn_tensor **x) {
    return tn_huber_loss(x[0], x[1], t->reals[0]);
}

static void target_refusals(Trial *t) {
    tn_tensor *column = ONES(t->dtype, 3, 1);
    REFUSES(call_op(t, (tn_tensor *[]){column, ONES(t->dtype, 3)}), TN_ERROR_SHAPE, "[3, 1]");
    REFUSES(call_op(t, (tn_tensor *[]){column, ONES(TN_F64, 3, 1)}), TN_ERROR_DTYPE, "f64");
}

#define LOSS(op)                                                                                   \
    .name = #op, .dtypes = FLOATS, .call = call_##op, .reference = op##_reference, .ulps = 16,     \
    .gradient = DIFFERENTIABLE
#define WITH_TARGETS .draw = draw_with_targets, .refusals = target_refusals

static const Record records[] = {
    {LOSS(cross_entropy), .draw = draw_cross_entropy, .refusals = cross_entropy_refusals,
     .least_magnitude = 1, .any_zero_sign = true},
    {LOSS(cross_entropy_with), .draw = draw_cross_entropy_with,
     .refusals = cross_entropy_with_refusals, .domain[2] = {.low = 0.25, .high = 2},
     .never_in = OPERAND(2), .least_magnitude = 1, .any_zero_sign = true},
    {LOSS(mean_squared_error), WITH_TARGETS},
    {LOSS(binary_cross_entropy), WITH_TARGETS, .domain[1] = {.low = 0, .high = 1}},
    {LOSS(huber_loss), WITH_TARGETS},
};
RECORDS(records)

TEST(cross_entropy_takes_huge_and_masked_logits) {
    tn_tensor *logits = TENSOR(TN_F32, TN_SHAPE(2, 3), 1e4, 0, -1e4, -INFINITY, -1e30, -1e30),
              *gradient;
    tn_tape *tape = tn_tape_begin(&logits, 1);
    tn_tensor *loss = tn_cross_entropy(logits, VECTOR(TN_I32, 1, 2));
    EXPECT_NEAR(loss, 1e-3, (1e4 + logl(2)) / 2);
    EXPECT_OK(tn_gradients(tape, loss, &gradient, 1));
    EXPECT_NEAR(gradient, FLT_EPSILON, 0.5, -0.5, 0, 0, 0.25, -0.25);
}

static tn_tensor *entropy_gradient(tn_tensor *logits, tn_tensor *labels, tn_tensor **loss) {
    tn_tensor *gradient;
    tn_tape *tape = tn_tape_begin(&logits, 1);
    *loss = tn_cross_entropy(logits, labels);
    EXPECT_OK(tn_gradients(tape, *loss, &gradient, 1));
    return gradient;
}

static double largest_difference(tn_tensor *x, tn_tensor *exact) {
    return tn_item(tn_max(tn_abs(tn_subtract(tn_cast(x, TN_F64), exact)), TN_ALL_AXES, 0));
}

static const int64_t class_counts[] = {2, 5, 8, 9, 16, 17, 33, 64, 65, 127, 128, 129, 257, 520};

/* Rows are transposed, taken in several groups, or cut into blocks, by the count of classes. */
LOOP_TEST(cross_entropy_takes_any_count_of_classes, 2 * COUNT_OF(class_counts)) {
    enum { ROWS = 139, SPOILED_ROW = 70 };
    const tn_dtype dtype = _i % 2 ? TN_F64 : TN_F32;
    const int64_t classes = class_counts[_i / 2];
    const double eps = _i % 2 ? DBL_EPSILON : FLT_EPSILON;
    tn_rng rng = tn_rng_from_seed(3);
    tn_tensor *logits = tn_random_normal(&rng, TN_F32, TN_SHAPE(ROWS, classes), 0, 2);
    tn_tensor *labels = tn_zeros(TN_I64, TN_SHAPE(ROWS));
    tn_tensor *wanted = tn_zeros(TN_F64, TN_SHAPE(ROWS, classes));
    float *x = tn_mutable_data(logits);
    int64_t *label = tn_mutable_data(labels);
    double *slopes = tn_mutable_data(wanted);
    Real mean = 0;
    for (int64_t i = 0; i < ROWS; i++) {
        label[i] = (classes - 1 + i * 37) % classes;
        Real sum = 0;
        for (int64_t j = 0; j < classes; j++) sum += expl(x[i * classes + j]);
        mean += (logl(sum) - x[i * classes + label[i]]) / ROWS;
        for (int64_t j = 0; j < classes; j++)
            slopes[i * classes + j] =
                (double)((expl(x[i * classes + j]) / sum - (j == label[i])) / ROWS);
    }
    tn_tensor *clean = tn_copy(tn_cast(logits, dtype));
    for (int isa = 0; use_nth_isa(isa); isa++) {
        tn_tensor *loss, *gradient = entropy_gradient(clean, labels, &loss);
        EXPECT_NEAR(loss, (double)(8 * eps * mean), mean);
        ck_assert_double_le(largest_difference(gradient, wanted), 8 * eps / ROWS);
        /* A NaN spoils its row alone, wherever it is in it. */
        for (int64_t j = 0; j < classes; j += 1 + classes / 5) {
            x = (float *)tn_mutable_data(logits) + SPOILED_ROW * classes + j;
            const float before = *x;
            *x = NAN;
            gradient = entropy_gradient(tn_cast(logits, dtype), labels, &loss);
            *x = before;
            EXPECT_VALUES(loss, NAN);
            tn_tensor *nans = tn_is_nan(gradient);
            EXPECT_VALUES(tn_count_non_zero(nans, TN_ALL_AXES, 0), classes);
            EXPECT_VALUES(tn_count_non_zero(tn_slice(nans, 0, SPOILED_ROW, SPOILED_ROW + 1, 1),
                                            TN_ALL_AXES, 0),
                          classes);
        }
    }
}

TEST(binary_cross_entropy_takes_confident_logits) {
    tn_tensor *logits = VECTOR(TN_F32, INFINITY, -INFINITY, 1e4, 40), *gradient;
    tn_tape *tape = tn_tape_begin(&logits, 1);
    tn_tensor *loss = tn_binary_cross_entropy(logits, VECTOR(TN_F32, 1, 0, 0, 1));
    EXPECT_VALUES(loss, 2500);
    EXPECT_OK(tn_gradients(tape, loss, &gradient, 1));
    EXPECT_NEAR(gradient, 1e-24, 0, 0, 0.25, -expl(-40) / 4);
    EXPECT_VALUES(tn_binary_cross_entropy(VECTOR(TN_F32, NAN), tn_num(0)), NAN);
}

TEST(a_number_as_the_target_must_fit) {
    tn_tensor *x = ONES(TN_F32, 2);
    REFUSES(tn_mean_squared_error(x, tn_num(1e300)), TN_ERROR_RANGE, "f32 cannot hold");
    REFUSES(tn_binary_cross_entropy(x, tn_num(1e300)), TN_ERROR_RANGE, "f32 cannot hold");
    REFUSES(tn_huber_loss(x, tn_num(1e300), 1), TN_ERROR_RANGE, "f32 cannot hold");
}

TEST(huber_loss_needs_a_positive_delta) {
    REFUSES(tn_huber_loss(ONES(TN_F32, 2), tn_num(0), 0), TN_ERROR_RANGE, "delta is 0");
    REFUSES(tn_huber_loss(ONES(TN_F32, 2), tn_num(0), NAN), TN_ERROR_RANGE, "nan");
}

TEST(mean_squared_error_passes_on_an_infinite_error) {
    tn_tensor *x = VECTOR(TN_F32, -INFINITY, 3), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *loss = tn_mean_squared_error(x, tn_num(1));
    EXPECT_VALUES(loss, INFINITY);
    EXPECT_OK(tn_gradients(tape, loss, &gradient, 1));
    EXPECT_VALUES(gradient, -INFINITY, 2);
}

TEST(skipped_rows_may_hold_anything) {
    tn_tensor *logits = TENSOR(TN_F32, TN_SHAPE(2, 2), NAN, INFINITY, 1, 1);
    const tn_cross_entropy_options how = {.label_smoothing = 0.5, .skip_negative_labels = true};
    tn_tape *tape = tn_tape_begin(&logits, 1);
    tn_tensor *loss = tn_cross_entropy_with(logits, VECTOR(TN_I64, -1, 0), how);
    EXPECT_NEAR(loss, FLT_EPSILON, logl(2));
    EXPECT_VALUES(gradient_of(tape, loss), 0, 0, -0.25, 0.25);
    loss = tn_cross_entropy_with(logits, VECTOR(TN_I64, -1, -1), how);
    EXPECT_VALUES(loss, 0);
    EXPECT_VALUES(gradient_of(tape, loss), 0, 0, 0, 0);
}

LOOP_TEST(means_fit_where_their_terms_and_sums_do_not, 2) {
    const tn_dtype dtype = _i ? TN_F64 : TN_F32;
    const double top = _i ? 0x1p1023 : 0x1p127, root = _i ? 0x1p514 : 0x1p66;
    tn_tensor *large = tn_full(dtype, TN_SHAPE(1024), top), *spike = tn_zeros_like(large);
    EXPECT_OK(tn_assign(tn_slice(spike, 0, 0, 1, 1), tn_num(root)));
    EXPECT_VALUES(tn_mean_squared_error(spike, tn_num(0)), root / 1024 * root);
    EXPECT_VALUES(tn_binary_cross_entropy(large, tn_num(0)), top);
    EXPECT_VALUES(tn_huber_loss(large, tn_num(-top), 0.25), top / 2);
    EXPECT_VALUES(tn_cross_entropy(tn_stack((tn_tensor *[]){spike, large}, 2, 1),
                                   tn_zeros(TN_I32, TN_SHAPE(1024))),
                  top);
    tn_tape *tape = tn_tape_begin(&large, 1);
    EXPECT_VALUES(
        tn_max(gradient_of(tape, tn_mean_squared_error(large, tn_num(-top))), TN_ALL_AXES, 0),
        top / 256);
}
