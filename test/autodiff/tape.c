/* Tapes: their life, nesting and staleness, and what their gradients promise. */
#include "test/harness/harness.h"

static tn_tensor *squared(tn_tensor *x) { return tn_multiply(x, x); }

TEST(gradients_can_be_asked_for_repeatedly) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *y = squared(x);
    for (int i = 0; i < 2; i++) EXPECT_VALUES(gradient_of(tape, y), 2, 4);
    EXPECT_VALUES(gradient_of(tape, tn_add(y, x)), 3, 5);
    EXPECT_VALUES(gradient_of(tape, x), 1, 1);
    EXPECT_OK(tn_vjp(tape, y, tn_num(3), &gradient, 1));
    EXPECT_VALUES(gradient, 6, 12);
}

TEST(an_ignored_source_gets_zeros) {
    tn_tensor *x[] = {ONES(TN_F32, 2), ONES(TN_C64, 1, 3)}, *gradients[2];
    tn_tensor *earlier = squared(x[0]);
    tn_tape *tape = tn_tape_begin(x, 2);
    EXPECT_OK(tn_gradients(tape, tn_add(earlier, x[0]), gradients, 2));
    EXPECT_VALUES(gradients[0], 1, 1);
    EXPECT_SAME(gradients[1], tn_zeros(TN_C64, TN_SHAPE(1, 3)));
}

TEST(gradients_share_no_storage) {
    tn_tensor *x[] = {ONES(TN_F32, 2), ONES(TN_F32, 2)}, *seed = VECTOR(TN_F32, 3, 4), *g[2];
    tn_tape *tape = tn_tape_begin(x, 2);
    tn_tensor *sum = tn_add(x[0], x[1]);
    EXPECT_OK(tn_vjp(tape, sum, seed, g, 2));
    EXPECT_OK(tn_assign(g[0], tn_num(0)));
    EXPECT_VALUES(seed, 3, 4);
    EXPECT_OK(tn_assign(seed, tn_num(0)));
    EXPECT_VALUES(g[1], 3, 4);
    EXPECT_OK(tn_gradients(tape, tn_sum(sum, TN_ALL_AXES, 0), g, 2));
    EXPECT_OK(tn_assign(g[0], VECTOR(TN_F32, 5, 6)));
    EXPECT_VALUES(g[1], 1, 1);
}

TEST(nested_tapes_give_third_derivatives) {
    tn_tensor *x = SCALAR(TN_F64, 2);
    tn_tape *tapes[] = {tn_tape_begin(&x, 1), tn_tape_begin(&x, 1), tn_tape_begin(&x, 1)};
    tn_tensor *y = tn_multiply(x, tn_exp(x));
    for (int order = 1; order <= 3; order++) {
        y = gradient_of(tapes[order - 1], y);
        tn_tape_end(tapes[order - 1]);
        EXPECT_NEAR(y, 1e-13, (2 + order) * expl(2));
    }
}

TEST(a_tape_does_not_record_its_own_backward_pass) {
    tn_tensor *x = SCALAR(TN_F64, 3);
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_VALUES(gradient_of(tape, gradient_of(tape, squared(x))), 0);
}

LOOP_TEST(tapes_end_in_any_order, 3) {
    tn_tensor *x = SCALAR(TN_F32, 3);
    tn_tape *tapes[] = {tn_tape_begin(&x, 1), tn_tape_begin(&x, 1), tn_tape_begin(&x, 1)};
    tn_tensor *y = squared(x);
    tn_tape_end(tapes[_i]);
    y = tn_multiply(y, x);
    for (int i = 0; i < 3; i++)
        if (i != _i) EXPECT_VALUES(gradient_of(tapes[i], y), 27);
}

LOOP_TEST(a_write_makes_the_tape_stale, 3) {
    tn_tensor *x = ONES(TN_F32, 2), *constant = ONES(TN_F32, 2), *gradient = x;
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *y = tn_add(x, constant), *written[] = {x, constant, y};
    EXPECT_OK(tn_assign(ONES(TN_F32, 2), x));
    EXPECT_VALUES(gradient_of(tape, y), 1, 1);
    EXPECT_OK(tn_assign(tn_slice(written[_i], 0, 0, 1, 1), tn_num(5)));
    REFUSES(tn_gradients(tape, y, &gradient, 1), TN_ERROR_STATE, "");
    ck_assert_ptr_null(gradient);
}

static void *use_foreign_tape(void *tape) {
    tn_scope_begin();
    tn_tensor *gradient;
    REFUSES(tn_gradients(tape, ONES(TN_F32, 1), &gradient, 1), TN_ERROR_STATE, "");
    return NULL;
}

TEST(ended_and_foreign_tapes_are_refused) {
    tn_tensor *x = ONES(TN_F32, 1), *gradient;
    tn_scope scope = tn_scope_begin();
    tn_tape *tape = tn_tape_begin(&x, 1);
    on_new_thread(use_foreign_tape, tape);
    tn_scope_end(scope);
    REFUSES(tn_gradients(tape, x, &gradient, 1), TN_ERROR_STATE, "");
    tn_tape_end(tape);
    EXPECT_ERROR(TN_ERROR_STATE, "tape_end:");
    tn_tape_end(NULL);
}

TEST(bad_sources_and_seeds_are_refused) {
    tn_tensor *x = ONES(TN_F32, 2), *whole = ONES(TN_I32, 2), *number = tn_num(1), *g[2];
    REFUSES(tn_tape_begin(&whole, 1), TN_ERROR_DTYPE, "i32");
    REFUSES(tn_tape_begin(&number, 1), TN_ERROR_ARGUMENT, "");
    tn_tape *tape = tn_tape_begin(&x, 1);
    REFUSES(tn_gradients(tape, x, g, 2), TN_ERROR_ARGUMENT, "2");
    REFUSES(tn_gradients(tape, NULL, g, 1), TN_ERROR_ARGUMENT, "");
    REFUSES(tn_vjp(tape, x, ONES(TN_F32, 3), g, 1), TN_ERROR_SHAPE, "[3]");
    REFUSES(tn_vjp(tape, x, ONES(TN_F64, 2), g, 1), TN_ERROR_DTYPE, "f64");
}

TEST(a_branch_not_taken_cannot_poison_the_gradient) {
    tn_tensor *x = VECTOR(TN_F64, 0, -1, 2), *zero = tn_num(0);
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *branches[] = {tn_log(x), tn_divide(tn_num(-2), x), tn_multiply(x, tn_log(x))};
    const Real slopes[] = {0.5, 0.5, 1 + logl(2)};
    for (int i = 0; i < COUNT_OF(branches); i++)
        EXPECT_NEAR(gradient_of(tape, tn_where(tn_greater(x, zero), branches[i], zero)), 1e-15, 0,
                    0, slopes[i]);
}

TEST(the_zero_guard_keeps_second_derivatives) {
    tn_tensor *x = SCALAR(TN_F64, 0);
    tn_tape *outer = tn_tape_begin(&x, 1), *inner = tn_tape_begin(&x, 1);
    tn_tensor *slope = gradient_of(inner, squared(tn_subtract(tn_exp(x), tn_num(1))));
    EXPECT_VALUES(gradient_of(outer, slope), 2);
}

TEST(a_tape_holds_only_what_its_rules_read) {
    tn_tensor *x = tn_zeros(TN_F32, TN_SHAPE(1 << 16));
    size_t one_tensor = tn_live_bytes();
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_scope scope = tn_scope_begin();
    tn_tensor *y = tn_keep(tn_sum(tn_exp(tn_negate(tn_add(x, x))), TN_ALL_AXES, 0));
    tn_scope_end(scope);
    ck_assert_uint_lt(tn_live_bytes(), 3 * one_tensor);
    EXPECT_VALUES(tn_mean(gradient_of(tape, y), TN_ALL_AXES, 0), -2);
}

TEST(a_long_chain_needs_no_deep_stack) {
    tn_tensor *x = SCALAR(TN_F64, 1), *y = x;
    tn_tape *tape = tn_tape_begin(&x, 1);
    for (int i = 0; i < 50000; i++) y = tn_add(y, x);
    EXPECT_VALUES(gradient_of(tape, y), 50001);
}

/* Only an earlier tape has seen the bystander. Each written operand comes before or after others.
 */
LOOP_TEST(a_write_is_noticed_among_many_that_do_not_matter, 4) {
    tn_tensor *x = SCALAR(TN_F64, 1), *bystander = SCALAR(TN_F64, 0), *y = x, *terms[100],
              *gradient;
    tn_tape_end(tn_tape_begin(&bystander, 1));
    tn_tape *tape = tn_tape_begin(&x, 1);
    for (int i = 0; i < COUNT_OF(terms); i++) {
        terms[i] = SCALAR(TN_F64, i);
        y = tn_add(y, terms[i]);
        if (i % 3 == 1) EXPECT_OK(tn_assign(bystander, terms[i]));
    }
    EXPECT_VALUES(gradient_of(tape, y), 1);
    EXPECT_OK(tn_assign(tn_expand_dims(terms[33 * _i], 0), bystander));
    REFUSES(tn_gradients(tape, y, &gradient, 1), TN_ERROR_STATE, "written");
}
