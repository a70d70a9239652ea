/* A record and tests for tenon/custom.h. */
#include "test/harness/harness.h"

/* x y, from public ops. */
static tn_tensor *product_forward(tn_tensor *const *inputs, size_t count, void *user) {
    (void)user;
    return tn_multiply(inputs[0], inputs[count - 1]);
}

static tn_tensor *product_backward(const tn_backward_call *call, void *user) {
    (void)user;
    return tn_multiply(call->gradient, tn_conjugate(call->inputs[1 - call->operand]));
}

static const tn_custom_op product = {
    .name = "product", .forward = product_forward, .backward = product_backward};

static void draw_custom(Trial *t) {
    draw_operand(t, t->dtype, draw_operand(t, t->dtype, draw_shape(t, 0, 3))->shape);
}

/* Rearranges, so that every dtype will do: the second input, from the end. */
static tn_tensor *reversed_forward(tn_tensor *const *inputs, size_t count, void *user) {
    (void)user;
    for (size_t i = 0; i < count; i++) ck_assert(tn_is_contiguous(inputs[i]));
    return tn_flip(inputs[1], TN_ALL_AXES);
}

static tn_tensor *reversed_backward(const tn_backward_call *call, void *user) {
    (void)user;
    ck_assert(tn_is_contiguous(call->gradient) && tn_is_contiguous(call->result));
    return call->operand ? tn_flip(call->gradient, TN_ALL_AXES) : tn_zeros_like(call->inputs[0]);
}

static tn_tensor *call_custom(Trial *t, tn_tensor **x) {
    return tn_custom(x, (size_t)t->count,
                     &(tn_custom_op){.name = "reversed",
                                     .forward = reversed_forward,
                                     .backward = reversed_backward});
}

static void custom_reference(Trial *t) {
    Array *y = add_result(t, t->dtype, t->in[1].shape);
    for (int64_t i = 0; i < y->count; i++) y->at[i] = t->in[1].at[y->count - 1 - i];
}

static void custom_refusals(Trial *t) {
    tn_tensor *x = ONES(t->dtype, 2);
    REFUSES(tn_custom(&x, 0, &product), TN_ERROR_ARGUMENT, "empty");
    REFUSES(tn_custom(&x, 1, NULL), TN_ERROR_ARGUMENT, "op is NULL");
    tn_custom_op later = product;
    later.reserved[3] = &later;
    REFUSES(tn_custom(&x, 1, &later), TN_ERROR_ARGUMENT, "reserved");
    REFUSES(tn_custom(&x, 1, &(tn_custom_op){.name = "f"}), TN_ERROR_ARGUMENT, "forward");
    REFUSES(tn_custom(&x, 1, &(tn_custom_op){.forward = product_forward}), TN_ERROR_ARGUMENT,
            "name");
}

static const Record records[] = {
    {.name = "custom",
     .dtypes = ANYTHING,
     .draw = draw_custom,
     .call = call_custom,
     .reference = custom_reference,
     .refusals = custom_refusals,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)

TEST(derivatives_go_to_any_order) {
    tn_tensor *x = VECTOR(TN_F64, 2, 3);
    tn_tape *tapes[] = {tn_tape_begin(&x, 1), tn_tape_begin(&x, 1), tn_tape_begin(&x, 1)};
    tn_tensor *square = tn_custom((tn_tensor *[]){x, x}, 2, &product);
    tn_tensor *first = gradient_of(tapes[0], tn_custom((tn_tensor *[]){square, x}, 2, &product));
    tn_tensor *second = gradient_of(tapes[1], first);
    EXPECT_VALUES(first, 12, 27);
    EXPECT_VALUES(second, 12, 18);
    EXPECT_VALUES(gradient_of(tapes[2], second), 6, 6);
}

static tn_tensor *scaled(tn_tensor *x, double factor) {
    tn_tensor *y = tn_zeros_like(x);
    const double *from = tn_data(x);
    double *to = tn_mutable_data(y);
    for (int64_t i = 0; to && i < tn_elements_of(x); i++) to[i] = factor * from[i];
    return y;
}

static tn_tensor *scale_forward(tn_tensor *const *inputs, size_t count, void *user) {
    return scaled(inputs[count - 1], *(double *)user);
}

static tn_tensor *scale_backward(const tn_backward_call *call, void *user) {
    return scaled(call->gradient, *(double *)user);
}

TEST(callbacks_work_through_pointers) {
    tn_tensor *x = tn_flip(VECTOR(TN_F64, 1, 2, 3), TN_ALL_AXES);
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *y = tn_custom(&x, 1,
                             &(tn_custom_op){.name = "scale",
                                             .forward = scale_forward,
                                             .backward = scale_backward,
                                             .user = &(double){5}});
    EXPECT_VALUES(y, 15, 10, 5);
    EXPECT_VALUES(gradient_of(tape, y), 5, 5, 5);
}

static tn_tensor *stopped_backward(const tn_backward_call *call, void *user) {
    return tn_stop_gradient(scale_backward(call, user));
}

static tn_tensor *custom_alone(tn_tensor *const *inputs, size_t count, void *op) {
    return tn_custom(inputs, count, op);
}

static tn_tensor *square_of_custom(tn_tensor *const *inputs, size_t count, void *op) {
    return tn_square(tn_custom(inputs, count, op));
}

TEST(a_backward_pass_through_pointers_has_no_derivative) {
    tn_tensor *x = VECTOR(TN_F64, 1, 2), *curvature;
    double factor = 5;
    tn_custom_op op = {
        .name = "scale", .forward = scale_forward, .backward = scale_backward, .user = &factor};
    ck_assert_ptr_null(tn_jvp(&x, &x, 1, square_of_custom, &op));
    EXPECT_ERROR(TN_ERROR_STATE, "computes through pointers");
    tn_hvp(&x, &x, 1, square_of_custom, &op, &curvature);
    EXPECT_ERROR(TN_ERROR_STATE, "computes through pointers");
    tn_hvp(&x, &x, 1, custom_alone, &op, &curvature);
    EXPECT_ERROR(TN_ERROR_STATE, "computes through pointers");
    op.backward = stopped_backward;
    EXPECT_VALUES(tn_jvp(&x, &x, 1, square_of_custom, &op), 0, 0);
    op.backward = scale_backward;
    factor = 0;
    EXPECT_VALUES(tn_jvp(&x, &x, 1, square_of_custom, &op), 0, 0);
}

static tn_tensor *give_forward(tn_tensor *const *inputs, size_t count, void *user) {
    (void)inputs, (void)count;
    return user;
}

static tn_tensor *give_backward(const tn_backward_call *call, void *user) {
    (void)call;
    return user;
}

TEST(what_a_callback_returns_is_not_shared) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2), *given = VECTOR(TN_F32, 7, 8);
    const tn_custom_op op = {
        .name = "give", .forward = give_forward, .backward = give_backward, .user = given};
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *y = tn_custom(&x, 1, &op), *once = gradient_of(tape, y);
    EXPECT_VALUES(gradient_of(tape, tn_add(y, tn_custom(&x, 1, &op))), 14, 16);
    EXPECT_VALUES(given, 7, 8);
    EXPECT_OK(tn_assign(given, tn_num(0)));
    EXPECT_VALUES(y, 7, 8);
    EXPECT_VALUES(once, 7, 8);
}

/* The derivative of the square, from a tape and in a scope that are both left open. */
static tn_tensor *untidy_forward(tn_tensor *const *inputs, size_t count, void *user) {
    tn_scope_begin();
    tn_tape *tape = tn_tape_begin(inputs, count);
    return gradient_of(
        tape, tn_multiply(tn_custom((tn_tensor *[]){inputs[0], inputs[0]}, 2, &product), user));
}

TEST(the_forward_callback_is_hidden_from_outer_tapes) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2), *captured = VECTOR(TN_F32, 3, 4);
    tn_tape *tape = tn_tape_begin(&captured, 1);
    tn_tensor *y = tn_custom(
        &x, 1, &(tn_custom_op){.name = "untidy", .forward = untidy_forward, .user = captured});
    EXPECT_VALUES(y, 6, 16);
    EXPECT_VALUES(gradient_of(tape, tn_add(y, captured)), 1, 1);
}

TEST(bad_callbacks_get_clear_errors) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2), *gradient;
    REFUSES(tn_custom(&x, 1, &(tn_custom_op){.name = "give", .forward = give_forward}),
            TN_ERROR_ARGUMENT, "the forward callback of give returned NULL");
    ck_assert_ptr_null(tn_custom((tn_tensor *[]){x, ONES(TN_F32, 3)}, 2, &product));
    EXPECT_ERROR(TN_ERROR_SHAPE, "multiply: [2] and [3]");

    tn_tape *tape = tn_tape_begin(&x, 1);
    const struct {
        tn_backward_fn backward;
        tn_tensor *given;
        tn_status status;
        const char *fragment;
    } cases[] = {
        {NULL, NULL, TN_ERROR_ARGUMENT, "square has no backward"},
        {give_backward, NULL, TN_ERROR_ARGUMENT, "backward callback of square returned NULL"},
        {give_backward, ONES(TN_F32, 3, 2), TN_ERROR_SHAPE, "f32 [3, 2] for input 0"},
        {give_backward, ONES(TN_F64, 2), TN_ERROR_DTYPE, "f64 [2] for input 0, which is f32 [2]"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const tn_custom_op op = {.name = "square",
                                 .forward = product_forward,
                                 .backward = cases[i].backward,
                                 .user = cases[i].given};
        tn_tensor *y = tn_custom(&x, 1, &op);
        REFUSES(tn_gradients(tape, y, &gradient, 1), cases[i].status, cases[i].fragment);
    }
}
