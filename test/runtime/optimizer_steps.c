/* Every optimizer against PyTorch, with indexed slices, and on several threads. */
#include "test/harness/training.h"

#define TABLE TN_SHAPE(7, 5)

static tn_tensor *dot(tn_tensor *a, tn_tensor *b) {
    return tn_sum(tn_multiply(a, b), TN_ALL_AXES, 0);
}

static tn_tensor *dense_gradient(tn_tensor *x, int step) {
    const tn_dtype dtype = tn_dtype_of(x);
    return tn_add(tn_multiply(x, tn_square(sine_wave(dtype, TABLE, 1))),
                  sine_wave(dtype, TABLE, step));
}

static tn_tensor *three_rows(tn_tensor *x, int step) {
    return tn_indexed_slices(VECTOR(TN_I64, step % 7, step * step % 7, step % 3),
                             sine_wave(tn_dtype_of(x), TN_SHAPE(3, 5), step), TABLE);
}

/* `expected` has the parameter's products with a wave and with itself after 100 steps, which
 * PyTorch computed in f64. */
static void expect_as_pytorch(const Recipe *recipe, tn_tensor *(*gradient)(tn_tensor *, int),
                              const double expected[2]) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
            tn_tensor *x = sine_wave(dtype, TABLE, 0);
            tn_optimizer *optimizer = follow_recipe(recipe, &x, 1);
            for (int step = 0; step < 100; step++)
                EXPECT_OK(tn_optimizer_step(optimizer, (tn_tensor *[]){gradient(x, step)}, 1));
            const double tolerance = dtype == TN_F32 ? 2e-5 : 1e-11;
            EXPECT_NEAR(dot(x, sine_wave(dtype, TABLE, 2)), tolerance, expected[0]);
            EXPECT_NEAR(dot(x, x), tolerance, expected[1]);
            tn_optimizer_free(optimizer);
        }
    }
}

LOOP_TEST(dense_steps_match_pytorch, RECIPE_COUNT) {
    static const double recorded[RECIPE_COUNT][2] = {
        {-7.180446246446, 7.355851641141}, {-0.5372652768405, 0.0420744364356},
        {-4.585890989133, 3.631225096286}, {-6.805858298111, 5.824021787056},
        {-5.445166052034, 4.00325702552},  {-7.530484842222, 9.7240077629},
        {-6.669322278679, 5.590710832382}, {-2.467166262667, 0.7491764062778},
        {-5.454071138492, 4.344901940478}, {-3.402641837107, 1.635567924721}};
    expect_as_pytorch(&recipes[_i], dense_gradient, recorded[_i]);
}

TEST(slices_match_sgd_and_sparse_adam_of_pytorch) {
    expect_as_pytorch(&recipes[0], three_rows, (double[]){-7.613270711344, 18.42304652291});
    expect_as_pytorch(&(Recipe){tn_adam, {{TN_EPSILON, 1e-16}}}, three_rows,
                      (double[]){-7.918732612708, 18.29385496819});
}

/* Rows 4 and 1 of a table, the first listed twice, move like a dense parameter of two rows. */
static void expect_rows_to_move_alone(const Recipe *recipe, tn_tensor *table) {
    tn_tensor *listed = VECTOR(TN_I32, 4, 1), *others = VECTOR(TN_I32, 0, 2, 3);
    tn_tensor *x[] = {table, tn_gather(table, listed, 0)}, *before = tn_gather(table, others, 0);
    tn_optimizer *optimizer = follow_recipe(recipe, x, 2);
    for (int step = 0; step < 3; step++) {
        tn_tensor *values = tn_gather(x[1], VECTOR(TN_I32, 1, 0, 0), 0);
        tn_tensor *slices = tn_indexed_slices(VECTOR(TN_I32, 4, 1, 4), values, tn_shape_of(table));
        tn_tensor *g[] = {slices, tn_gather(tn_to_dense(slices), listed, 0)};
        EXPECT_OK(tn_optimizer_step(optimizer, g, 2));
    }
    EXPECT_SAME(tn_gather(table, listed, 0), x[1]);
    EXPECT_SAME(tn_gather(table, others, 0), before);
    tn_optimizer_free(optimizer);
}

LOOP_TEST(slices_move_their_rows_alone, RECIPE_COUNT) {
    const Recipe *recipe = &recipes[_i];
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        expect_rows_to_move_alone(recipe, sine_wave(dtype, TN_SHAPE(5), 0));
        expect_rows_to_move_alone(recipe, sine_wave(dtype, TN_SHAPE(5, 0), 0));
        expect_rows_to_move_alone(recipe, sine_wave(dtype, TN_SHAPE(5, 3, 7), 0));
        expect_rows_to_move_alone(recipe, tn_transpose(sine_wave(dtype, TN_SHAPE(19, 5), 0)));
        expect_rows_to_move_alone(recipe, tn_slice(sine_wave(dtype, TN_SHAPE(10), 0), 0, 1, 10, 2));
    }
    expect_rows_to_move_alone(recipe, sine_wave(_i % 2 ? TN_BF16 : TN_F32, TN_SHAPE(5, 4501), 0));
}

TEST(slices_may_be_empty_and_must_be_finite) {
    tn_tensor *x = ONES(TN_F32, 3), *twice = VECTOR(TN_I64, 1, 1);
    tn_optimizer *adamw = tn_adamw(&x, 1, 0.5);
    tn_tensor *g = tn_indexed_slices(ONES(TN_I64, 0), ONES(TN_F32, 0), TN_SHAPE(3));
    EXPECT_OK(tn_optimizer_step(adamw, &g, 1));
    g = tn_indexed_slices(twice, VECTOR(TN_F32, 3e38, 3e38), TN_SHAPE(3));
    REFUSES(tn_optimizer_step(adamw, &g, 1), TN_ERROR_RANGE, "gradient 0 is not finite");
    g = tn_to_sparse(x);
    REFUSES(tn_optimizer_step(adamw, &g, 1), TN_ERROR_DTYPE, "sparse");
    EXPECT_VALUES(x, 1, 1, 1);
    tn_optimizer_free(adamw);
}

LOOP_TEST(any_element_that_is_not_finite_fails_the_step, 4) {
    enum { LENGTH = 9003 };
    const tn_dtype dtype = (tn_dtype)(TN_F16 + _i);
    tn_tensor *x[] = {ONES(dtype, 2), ONES(dtype, LENGTH)};
    tn_optimizer *sgd = tn_sgd(x, 2, 1);
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int at = LENGTH - 1; at >= 0; at -= 1 + (LENGTH - at) / 4) {
            tn_tensor *g[] = {ONES(dtype, 2), ONES(dtype, LENGTH)};
            tn_assign(tn_slice(g[1], 0, at, at + 1, 1), tn_num(at % 2 ? NAN : -INFINITY));
            REFUSES(tn_optimizer_step(sgd, g, 2), TN_ERROR_RANGE, "gradient 1 is not finite");
        }
    }
    EXPECT_VALUES(x[0], 1, 1);
    tn_optimizer_free(sgd);
}

/* Each parameter alone on one thread, against all together on three. */
LOOP_TEST(threads_and_neighbours_change_no_bit, RECIPE_COUNT) {
    static const int64_t lengths[] = {0, 30001, 3, 0, 0, 8192, 17000, 0};
    enum { COUNT = COUNT_OF(lengths) };
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *alone[COUNT], *together[COUNT], *g[COUNT];
    tn_set_threads(1);
    for (int i = 0; i < COUNT; i++) {
        const tn_dtype dtype = (tn_dtype)(TN_F16 + (i + _i) % 4);
        g[i] = tn_random_normal(&rng, dtype, TN_SHAPE(lengths[i]), 0, 1);
        alone[i] = tn_random_normal(&rng, dtype, TN_SHAPE(lengths[i]), 0, 1);
        together[i] = tn_copy(alone[i]);
        tn_optimizer *own = follow_recipe(&recipes[_i], &alone[i], 1);
        for (int step = 0; step < 2; step++) EXPECT_OK(tn_optimizer_step(own, &g[i], 1));
        tn_optimizer_free(own);
    }
    tn_set_threads(3);
    tn_optimizer *shared = follow_recipe(&recipes[_i], together, COUNT);
    for (int step = 0; step < 2; step++) EXPECT_OK(tn_optimizer_step(shared, g, COUNT));
    for (int i = 0; i < COUNT; i++) EXPECT_SAME(together[i], alone[i]);
    tn_optimizer_free(shared);
}

TEST(a_gradient_may_be_a_parameter) {
    tn_tensor *x[] = {VECTOR(TN_F32, 1, 2), VECTOR(TN_F32, 4, 8)}, *g[] = {x[1], x[0]};
    tn_optimizer *sgd = tn_sgd(x, 2, 1);
    EXPECT_OK(tn_optimizer_step(sgd, g, 2));
    EXPECT_VALUES(x[0], -3, -6);
    EXPECT_VALUES(x[1], 3, 6);
    tn_optimizer_free(sgd);
}

TEST(moments_of_a_dead_weight_reach_zero_without_being_subnormal) {
    tn_tensor *x = ONES(TN_F32, 1), *one = ONES(TN_F32, 1), *zero = tn_zeros_like(x);
    tn_optimizer *adam = follow_recipe(&(Recipe){tn_adam, {{TN_BETA2, 0.9}}}, &x, 1);
    const size_t count = tn_optimizer_state_count(adam);
    tn_tensor *mean = tn_optimizer_state(adam, count - 2);
    tn_tensor *square = tn_optimizer_state(adam, count - 1);
    for (int step = 0; step < 900; step++) {
        tn_optimizer_step(adam, step ? &zero : &one, 1);
        if (fpclassify((float)tn_item(mean)) == FP_SUBNORMAL ||
            fpclassify((float)tn_item(square)) == FP_SUBNORMAL)
            ck_abort_msg("subnormal at step %d", step);
    }
    EXPECT_VALUES(mean, 0);
    EXPECT_VALUES(square, 0);
    tn_optimizer_free(adam);
}

static bool step_with_everything(void *unused) {
    (void)unused;
    tn_tensor *x[] = {ONES(TN_F16, 2), tn_transpose(ONES(TN_F32, 2, 2))};
    tn_tensor *g[] = {tn_broadcast_to(ONES(TN_F16, 1), TN_SHAPE(2)),
                      tn_indexed_slices(ONES(TN_I32, 2), ONES(TN_F32, 2, 2), TN_SHAPE(2, 2))};
    tn_optimizer *sgd = tn_sgd(x, 2, 1);
    const bool ready = !tn_optimizer_set(sgd, TN_MOMENTUM, 0.5);
    const bool done = ready && !tn_optimizer_step(sgd, g, 2);
    stop_failing_allocations();
    if (ready) EXPECT_VALUES(x[0], !done, !done);
    if (ready) EXPECT_VALUES(x[1], 1, 1, 1 - 2 * done, 1 - 2 * done);
    tn_optimizer_free(sgd);
    return done;
}

TEST(a_step_without_memory_changes_nothing) {
    ck_assert_int_gt(fail_each_allocation(step_with_everything, NULL), 0);
}
