/* Records for tenon/loss.h. */
#include "test/harness/harness.h"

static Real rectified(Real x) { return x < 0 ? 0 : x; }

static void draw_linear(Trial *t) {
    tn_shape shape = t->size == LARGE ? TN_SHAPE(3, 43, 100) : draw_shape(t, 1, 3);
    int64_t outputs = t->size == LARGE ? 75 : draw_integer(t, 1, t->size == TINY ? 3 : 35);
    draw_operand(t, t->dtype, shape);
    draw_operand(t, t->dtype, TN_SHAPE(shape.dims[shape.rank - 1], outputs));
    draw_operand(t, t->dtype, TN_SHAPE(outputs));
}

static tn_tensor *call_linear(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_linear(x[0], x[1], x[2]);
}

static void linear_reference(Trial *t) {
    const Array *x = &t->in[0], *weights = &t->in[1], *bias = &t->in[2];
    int64_t inputs = weights->shape.dims[0], outputs = bias->count;
    tn_shape batch = dims_between(x->shape, 0, x->shape.rank - 1);
    Array *y = add_summed_result(t, t->dtype, joined_dims(batch, bias->shape));
    for (int64_t i = 0; i < y->count; i++) {
        const Value *row = x->at + i / outputs * inputs, *column = weights->at + i % outputs;
        Real sum = creall(bias->at[i % outputs]), magnitude = fabsl(sum);
        for (int64_t k = 0; k < inputs; k++) {
            Real term = creall(row[k]) * creall(column[k * outputs]);
            sum += term;
            magnitude += fabsl(term);
        }
        y->at[i] = sum;
        y->magnitude[i] = magnitude;
    }
}

static void linear_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2, 3), *weights = ONES(t->dtype, 3, 4), *bias = ONES(t->dtype, 4);
    REFUSES(tn_linear(x, ONES(t->dtype, 5, 4), bias), TN_ERROR_SHAPE, "[5, 4]");
    REFUSES(tn_linear(x, ONES(t->dtype, 1, 3, 4), bias), TN_ERROR_SHAPE, "[1, 3, 4]");
    REFUSES(tn_linear(x, weights, ONES(t->dtype, 7)), TN_ERROR_SHAPE, "[7]");
    REFUSES(tn_linear(x, weights, ONES(TN_F64, 4)), TN_ERROR_DTYPE, "f64");
}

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

static void cross_entropy_refusals(Trial *t) {
    tn_tensor *logits = ONES(t->dtype, 2, 3);
    REFUSES(tn_cross_entropy(logits, VECTOR(TN_I32, 0, 3)), TN_ERROR_RANGE, "3");
    REFUSES(tn_cross_entropy(logits, VECTOR(TN_I64, -1, 0)), TN_ERROR_RANGE, "-1");
    REFUSES(tn_cross_entropy(logits, VECTOR(TN_I32, 0, 1, 2)), TN_ERROR_SHAPE, "[3]");
    REFUSES(tn_cross_entropy(logits, ONES(TN_F64, 2)), TN_ERROR_DTYPE, "f64");
    REFUSES(tn_cross_entropy(SCALAR(t->dtype, 1), SCALAR(TN_I32, 0)), TN_ERROR_SHAPE, "");
}

static void draw_mean_squared_error(Trial *t) {
    tn_shape shape = draw_operand(t, t->dtype, draw_shape(t, 0, 3))->shape;
    draw_operand(t, t->dtype, one_in(t, 4) ? TN_SCALAR : shape);
}

static tn_tensor *call_mean_squared_error(Trial *t, tn_tensor **x) {
    (void)t;
    return tn_mean_squared_error(x[0], x[1]);
}

static void mean_squared_error_reference(Trial *t) {
    const Array *predictions = &t->in[0], *targets = &t->in[1];
    Real sum = 0;
    for (int64_t i = 0; i < predictions->count; i++) {
        Real error = creall(predictions->at[i] - targets->at[targets->shape.rank ? i : 0]);
        sum += error * error;
    }
    add_result(t, t->dtype, TN_SCALAR)->at[0] = sum / predictions->count;
}

static void mean_squared_error_refusals(Trial *t) {
    tn_tensor *column = ONES(t->dtype, 3, 1);
    REFUSES(tn_mean_squared_error(column, ONES(t->dtype, 3)), TN_ERROR_SHAPE, "[3, 1]");
    REFUSES(tn_mean_squared_error(column, ONES(TN_F64, 3, 1)), TN_ERROR_DTYPE, "f64");
}

#define LAYER(op)                                                                                  \
    .name = #op, .dtypes = DECIMALS, .draw = draw_##op, .call = call_##op,                         \
    .reference = op##_reference, .refusals = op##_refusals, .ulps = 16, .gradient = DIFFERENTIABLE

static const Record records[] = {
    {UNARY(relu, .real = rectified), .dtypes = DECIMALS, .any_zero_sign = true,
     .gradient = DIFFERENTIABLE},
    {LAYER(linear)},
    {LAYER(cross_entropy), .least_magnitude = 1, .any_zero_sign = true},
    {LAYER(mean_squared_error)},
};
RECORDS(records)

TEST(relu_has_a_zero_derivative_at_zero) {
    tn_tensor *x = VECTOR(TN_F32, -1, -0.0, 0, 2), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_gradients(tape, tn_relu(x), &gradient, 1));
    EXPECT_VALUES(gradient, 0, 0, 0, 1);
}

TEST(cross_entropy_takes_huge_and_masked_logits) {
    tn_tensor *logits = TENSOR(TN_F32, TN_SHAPE(2, 3), 1e4, 0, -1e4, -INFINITY, -1e30, -1e30),
              *gradient;
    tn_tape *tape = tn_tape_begin(&logits, 1);
    tn_tensor *loss = tn_cross_entropy(logits, VECTOR(TN_I32, 1, 2));
    EXPECT_NEAR(loss, 1e-3, (1e4 + logl(2)) / 2);
    EXPECT_OK(tn_gradients(tape, loss, &gradient, 1));
    EXPECT_NEAR(gradient, FLT_EPSILON, 0.5, -0.5, 0, 0, 0.25, -0.25);
}
