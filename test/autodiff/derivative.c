/* tenon/derivative.h, against derivatives worked out by hand. */
#include "test/harness/harness.h"

COVERS(jvp)

/* x x y */
static tn_tensor *cubic(tn_tensor *const *inputs, size_t count, void *user) {
    (void)user;
    return tn_multiply(tn_multiply(inputs[0], inputs[0]), inputs[count - 1]);
}

static tn_tensor *constant(tn_tensor *const *inputs, size_t count, void *user) {
    (void)inputs, (void)count;
    return user;
}

LOOP_TEST(each_helper_gives_its_derivative, TN_C128 - TN_F16 + 1) {
    const tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    tn_tensor *x[] = {VECTOR(dtype, 1, 2), SCALAR(dtype, 3)}, *found[2];
    tn_tensor *v[] = {VECTOR(dtype, 1, -1), SCALAR(dtype, 2)};
    EXPECT_OK(tn_jacobian(x, 2, cubic, NULL, found));
    EXPECT_TYPE(found[0], dtype, TN_SHAPE(2, 2));
    EXPECT_VALUES(found[0], 6, 0, 0, 12);
    EXPECT_VALUES(found[1], 1, 4);
    EXPECT_VALUES(tn_jvp(x, v, 2, cubic, NULL), 8, -4);
    EXPECT_OK(tn_hvp(x, v, 2, cubic, NULL, found));
    EXPECT_VALUES(found[0], 10, 2);
    EXPECT_VALUES(found[1], -2);
}

TEST(complex_derivatives_follow_the_header) {
    tn_tensor *z = SCALAR(TN_C128, 1 + I), *v = SCALAR(TN_C128, 1 + 2 * I), *found;
    EXPECT_OK(tn_jacobian(&z, 1, cubic, NULL, &found));
    EXPECT_VALUES(found, -6 * I);
    EXPECT_VALUES(tn_jvp(&z, &v, 1, cubic, NULL), 6 * I * (1 + 2 * I));
    EXPECT_OK(tn_hvp(&z, &v, 1, cubic, NULL, &found));
    EXPECT_VALUES(found, (6 - 6 * I) * (1 - 2 * I));
}

TEST(an_input_given_twice_has_two_partial_derivatives) {
    tn_tensor *x = SCALAR(TN_F64, 3), *both[] = {x, x};
    EXPECT_OK(tn_jacobian(both, 2, cubic, NULL, both));
    EXPECT_VALUES(both[0], 18);
    EXPECT_VALUES(both[1], 9);
}

TEST(constant_and_empty_results_give_zeros) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2), *found;
    EXPECT_OK(tn_jacobian(&x, 1, constant, x, &found));
    EXPECT_VALUES(found, 0, 0, 0, 0);
    EXPECT_VALUES(tn_jvp(&x, &x, 1, constant, ONES(TN_F64, 3)), 0, 0, 0);
    EXPECT_OK(tn_jacobian(&x, 1, constant, ONES(TN_F64, 3, 0), &found));
    EXPECT_TYPE(found, TN_F32, TN_SHAPE(3, 0, 2));
    EXPECT_OK(tn_check_gradients(&x, 1, constant, ONES(TN_F64, 3, 0), 0));
    x = ONES(TN_F32, 0);
    EXPECT_OK(tn_check_gradients(&x, 1, cubic, NULL, 0));
}

static tn_tensor *jacobian_of_cubic(tn_tensor *const *inputs, size_t count, void *user) {
    tn_tensor *jacobian;
    tn_jacobian(inputs, count, cubic, user, &jacobian);
    return jacobian;
}

TEST(helpers_nest_and_are_recorded) {
    tn_tensor *x = VECTOR(TN_F64, 1, 2), *found;
    EXPECT_OK(tn_jacobian(&x, 1, jacobian_of_cubic, NULL, &found));
    EXPECT_VALUES(found, 6, 0, 0, 0, 0, 0, 0, 12);
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_gradients(tape, tn_jvp(&x, &x, 1, cubic, NULL), &found, 1)); /* of 3 x^3 */
    EXPECT_VALUES(found, 9, 36);
    EXPECT_OK(tn_hvp(&x, &x, 1, cubic, NULL, &found));
    EXPECT_OK(tn_check_gradients(&x, 1, cubic, NULL, 1e-6));
    EXPECT_OK(tn_gradients(tape, found, &found, 1)); /* of 6 x^2 */
    EXPECT_VALUES(found, 12, 24);
}

LOOP_TEST(the_checker_passes_right_gradients, TN_C128 - TN_F32 + 1) {
    const tn_dtype dtype = (tn_dtype)(TN_F32 + _i);
    const Value turn = among(dtype, COMPLEXES) ? 1 + 2 * I : 1;
    tn_tensor *x[] = {tn_transpose(TENSOR(dtype, TN_SHAPE(2, 2), turn, -2, 0, 300 * turn)),
                      VECTOR(dtype, 0.5 * turn, 3)};
    EXPECT_OK(tn_check_gradients(x, 2, cubic, NULL, part_dtype(dtype) == TN_F32 ? 1e-2 : 1e-6));
}

/* The last input plus a multiple of it that the tape does not see. */
static tn_tensor *with_hidden_term(tn_tensor *const *inputs, size_t count, void *user) {
    return tn_add(inputs[count - 1], tn_multiply(tn_stop_gradient(inputs[count - 1]), user));
}

TEST(the_checker_names_the_worst_entry) {
    tn_tensor *x[] = {ONES(TN_F64, 3), ONES(TN_F64, 2, 2)};
    tn_tensor *hidden = TENSOR(TN_F64, TN_SHAPE(2, 2), 0, 0.25, 2, 1);
    REFUSES(tn_check_gradients(x, 2, with_hidden_term, hidden, 1e-6), TN_ERROR_RANGE,
            "input 1 at [1, 0], result at [1, 0]: the tape gives 1, and central differences 3");
    EXPECT_OK(tn_check_gradients(x, 2, with_hidden_term, hidden, 0.7));
    REFUSES(tn_check_gradients(x, 2, with_hidden_term, tn_num(NAN), 1e9), TN_ERROR_RANGE, "nan");
    x[0] = ONES(TN_C128, 2);
    REFUSES(tn_check_gradients(x, 1, with_hidden_term, VECTOR(TN_C128, 0, I), 1e-6), TN_ERROR_RANGE,
            "input 0 at [1] (real part), result at [1] (imaginary part): the tape gives 0");
}

TEST(bad_arguments_are_refused) {
    tn_tensor *x = ONES(TN_F32, 2), *other = ONES(TN_F32, 3), *ids = ONES(TN_I32, 2), *found = x;
    REFUSES(tn_jacobian(&x, 1, NULL, NULL, &found), TN_ERROR_ARGUMENT, "function is NULL");
    ck_assert_ptr_null(found);
    REFUSES(tn_jacobian(&x, 0, cubic, NULL, &found), TN_ERROR_ARGUMENT, "empty");
    REFUSES(tn_jacobian(&x, 1, cubic, NULL, NULL), TN_ERROR_ARGUMENT, "outputs");
    REFUSES(tn_jacobian(&found, 1, cubic, NULL, &found), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_jacobian(&ids, 1, cubic, NULL, &found), TN_ERROR_DTYPE, "i32");
    REFUSES(tn_jacobian(&x, 1, constant, ids, &found), TN_ERROR_DTYPE, "i32");
    REFUSES(tn_jacobian(&x, 1, constant, NULL, &found), TN_ERROR_ARGUMENT, "returned NULL");
    REFUSES(tn_jvp(&x, NULL, 1, cubic, NULL), TN_ERROR_ARGUMENT, "vectors");
    REFUSES(tn_jvp(&x, &ids, 1, cubic, NULL), TN_ERROR_DTYPE, "vector 0 is i32");
    REFUSES(tn_hvp(&x, &other, 1, cubic, NULL, &other), TN_ERROR_SHAPE, "[3]");
    ck_assert_ptr_nonnull(other);
    REFUSES(tn_check_gradients(&x, 1, cubic, NULL, NAN), TN_ERROR_ARGUMENT, "tolerance");
    x = ONES(TN_F16, 2);
    REFUSES(tn_check_gradients(&x, 1, cubic, NULL, 1), TN_ERROR_DTYPE, "f16");
}

static bool use_every_helper(void *context) {
    (void)context;
    tn_tensor *x = tn_full(TN_F64, TN_SHAPE(2), 2), *jacobian, *product;
    if (tn_jacobian(&x, 1, cubic, NULL, &jacobian) || tn_hvp(&x, &x, 1, cubic, NULL, &product) ||
        tn_check_gradients(&x, 1, cubic, NULL, 1e-6))
        return false;
    tn_tensor *pushed = tn_jvp(&x, &x, 1, cubic, NULL);
    if (!pushed) return false;
    stop_failing_allocations();
    EXPECT_VALUES(jacobian, 12, 0, 0, 12);
    EXPECT_VALUES(product, 24, 24);
    EXPECT_VALUES(pushed, 24, 24);
    return true;
}

TEST(any_allocation_may_fail) { ck_assert_int_gt(fail_each_allocation(use_every_helper, NULL), 0); }
