/* What a fused scope stores, when it runs work, and how it fails. */
#include "kernels/tuning.h"
#include "test/harness/harness.h"

enum { SIDE = 512, BYTES = SIDE * SIDE * sizeof(float), SMALL_CHANGE = 16 << 10 };

static tn_tensor *drawn(tn_shape shape, uint64_t seed) {
    tn_rng rng = tn_rng_from_seed(seed);
    return tn_floor(tn_random_uniform(&rng, TN_F32, shape, -4, 4));
}

static tn_tensor *sums(tn_tensor *x, int axis) { return tn_sum(x, TN_AXES(axis), TN_KEEP_DIMS); }

static tn_tensor *chain(tn_tensor *x) {
    tn_tensor *y = tn_add(tn_exp(x), tn_transpose(x));
    return tn_where(tn_less(y, x), tn_cast(tn_cast(tn_sqrt(tn_abs(y)), TN_BF16), TN_F32),
                    tn_tanh(y));
}

static tn_tensor *centred(tn_tensor *x) {
    tn_tensor *deviations = tn_subtract(x, tn_max(x, TN_AXES(1), TN_KEEP_DIMS));
    return tn_divide(deviations, sums(tn_square(deviations), 1));
}

static tn_tensor *nearest(tn_tensor *x) {
    tn_tensor *centres = tn_slice(x, 0, 0, 64, 1);
    return tn_argmin(tn_sum(tn_squared_difference(tn_expand_dims(x, 1), centres), TN_AXES(2), 0), 1,
                     TN_I64);
}

static tn_tensor *dense_layer(tn_tensor *x) {
    return tn_add(tn_relu(tn_add(tn_matmul(x, x), sums(x, 0))), x);
}

static tn_tensor *curvature(tn_tensor *x) {
    tn_tape *outer = tn_tape_begin(&x, 1), *inner = tn_tape_begin(&x, 1);
    return gradient_of(outer, gradient_of(inner, tn_multiply(tn_sin(x), tn_sigmoid(x))));
}

static tn_tensor *(*const formulas[])(tn_tensor *) = {chain, centred, nearest, dense_layer,
                                                      curvature};

static tn_tensor *fused(tn_tensor *(*formula)(tn_tensor *), tn_tensor *x) {
    tn_scope scope = tn_scope_begin_fused();
    tn_tensor *y = tn_keep(formula(x));
    tn_scope_end(scope);
    return y;
}

LOOP_TEST(only_the_result_is_stored, COUNT_OF(formulas)) {
    tn_tensor *x = drawn(TN_SHAPE(SIDE, SIDE), 1);
    tn_set_threads(3);
    tn_reset_peak_bytes();
    tn_tensor *y = fused(formulas[_i], x);
    ck_assert_uint_le(tn_peak_bytes(), tn_live_bytes() + SMALL_CHANGE);
    EXPECT_SAME(y, formulas[_i](x));
}

TEST(rounded_sums_do_not_depend_on_the_threads) {
    tn_tensor *x = tn_exp(drawn(TN_SHAPE(SIDE, SIDE), 1)), *results[2][3];
    for (int i = 0; i < 2; i++) {
        tn_set_threads(1 + 7 * i);
        tn_scope scope = tn_scope_begin_fused();
        for (int axis = 0; axis < 2; axis++) results[i][axis] = tn_keep(sums(tn_sqrt(x), axis));
        results[i][2] = tn_keep(tn_mean(centred(x), TN_ALL_AXES, 0));
        tn_scope_end(scope);
    }
    for (int k = 0; k < 3; k++) EXPECT_SAME(results[1][k], results[0][k]);
    tn_tensor *exact = sums(tn_cast(tn_sqrt(x), TN_F64), 0);
    tn_tensor *error =
        tn_abs(tn_subtract(tn_divide(tn_cast(results[0][0], TN_F64), exact), tn_num(1)));
    ck_assert_double_le(tn_item(tn_max(error, TN_ALL_AXES, 0)), 16 * FLT_EPSILON);
}

static void diffuse(tn_tensor *u) {
    tn_tensor *above = tn_slice(u, 0, 0, -2, 1), *centre = tn_slice(u, 0, 1, -1, 1);
    tn_assign_add(centre,
                  tn_multiply(tn_subtract(tn_add(above, tn_slice(u, 0, 2, INT64_MAX, 1)), centre),
                              tn_num(0.25)));
}

LOOP_TEST(a_stencil_sees_the_old_values_without_a_copy, 2) {
    tn_tensor *u = drawn(TN_SHAPE(4 * (int64_t)SIDE, SIDE + 3), 1), *expected = tn_copy(u);
    for (int step = 0; step < 3; step++) diffuse(expected);
    tn_set_threads(1 + 3 * _i);
    tn_reset_peak_bytes();
    tn_scope scope = tn_scope_begin_fused();
    for (int step = 0; step < 3; step++) diffuse(u);
    tn_scope_end(scope);
    ck_assert_uint_le(tn_peak_bytes(), tn_live_bytes() + SMALL_CHANGE);
    EXPECT_SAME(u, expected);
}

/* Each step reads `reach` planes away. The second write has few planes, and so is cut within them.
 */
static void mix_planes(tn_tensor *u, tn_tensor *v, int64_t reach) {
    tn_tensor *centre = tn_slice(u, 0, reach, -reach, 1);
    tn_tensor *sum =
        tn_add(tn_slice(u, 0, 0, -2 * reach, 1), tn_slice(u, 0, 2 * reach, INT64_MAX, 1));
    tn_assign(centre, tn_tanh(tn_subtract(sum, centre)));
    tn_tensor *inner = tn_slice(tn_slice(u, 1, 1, -1, 1), 2, 1, -1, 1);
    tn_assign_add(v, tn_tanh(tn_add(inner, inner)));
}

LOOP_TEST(passes_are_the_same_on_many_cores, 6) {
    const int64_t planes = 41 + 30 * (_i % 3), reach = 1 + _i / 3;
    tn_tensor *u = drawn(TN_SHAPE(planes, 37, 131), 1), *v = drawn(TN_SHAPE(planes, 35, 129), 2);
    tn_tensor *expected_u = tn_copy(u), *expected_v = tn_copy(v);
    for (int step = 0; step < 3; step++) mix_planes(expected_u, expected_v, reach);
    EXPECT_OK(tn_profile_start_predicting(0, 5 + 11 * _i));
    tn_scope scope = tn_scope_begin_fused();
    for (int step = 0; step < 3; step++) mix_planes(u, v, reach);
    tn_scope_end(scope);
    tn_profile_free(tn_profile_stop());
    EXPECT_SAME(u, expected_u);
    EXPECT_SAME(v, expected_v);
}

static tn_tensor *column_sums(tn_tensor *x) { return sums(tn_abs(tn_floor(tn_exp(x))), 0); }

LOOP_TEST(wide_sums_merge_in_groups, 2) {
    tn_tensor *x = drawn(TN_SHAPE(3001, SIDE), 1), *expected = column_sums(x);
    tn_set_threads(1 + 2 * _i);
    EXPECT_SAME(fused(column_sums, x), expected);
}

/* A scan forces each layer's gradient. Were the weights' products to wait, they would hold all. */
TEST(a_sweep_frees_a_gradient_once_its_weights_have_theirs) {
    enum { LAYERS = 12, WIDTH = 128 };
    tn_tensor *weights[LAYERS], *gradients[LAYERS], *x = drawn(TN_SHAPE(2048, WIDTH), 1);
    for (int i = 0; i < LAYERS; i++) weights[i] = drawn(TN_SHAPE(WIDTH, WIDTH), 2);
    tn_tape *tape = tn_tape_begin(weights, LAYERS);
    for (int i = 0; i < LAYERS; i++) x = tn_cumsum(tn_relu(tn_matmul(x, weights[i])), 1, 0);
    tn_reset_peak_bytes();
    EXPECT_OK(tn_gradients(tape, x, gradients, LAYERS));
    ck_assert_uint_le(tn_peak_bytes(), tn_live_bytes() + 5 * (size_t)BYTES);
}

TEST(reading_midway_stores_no_other_handle) {
    tn_tensor *x = ONES(TN_F32, SIDE, SIDE);
    const size_t before = tn_live_bytes();
    tn_scope scope = tn_scope_begin_fused();
    tn_tensor *y = tn_exp(tn_subtract(x, x));
    ck_assert_int_eq(tn_dim(y, 0), SIDE);
    ck_assert(tn_item(tn_sum(y, TN_ALL_AXES, 0)) == SIDE * SIDE);
    ck_assert_uint_le(tn_live_bytes(), before + SMALL_CHANGE);
    EXPECT_SAME(y, x);
    tn_scope_end(scope);
}

TEST(a_repeat_is_computed_once_and_has_its_own_storage) {
    tn_tensor *x = tn_zeros(TN_F32, TN_SHAPE(SIDE, SIDE));
    EXPECT_OK(tn_profile_start(0));
    tn_scope scope = tn_scope_begin_fused();
    tn_tensor *first = tn_keep(tn_exp(tn_multiply(x, tn_num(2))));
    tn_tensor *second = tn_keep(tn_exp(tn_multiply(x, tn_num(2))));
    tn_scope_end(scope);
    tn_profile *profile = tn_profile_stop();
    ck_assert_uint_eq(tn_profile_row_count(profile), 1);
    ck_assert_str_eq(tn_profile_row_at(profile, 0)->name, "fused: multiply exp copy");
    tn_profile_free(profile);
    EXPECT_OK(tn_assign(first, tn_num(5)));
    EXPECT_VALUES(tn_max(second, TN_ALL_AXES, 0), 1);
}

TEST(errors_come_at_the_call) {
    tn_tensor *x = ONES(TN_I32, SIDE, SIDE);
    tn_scope scope = tn_scope_begin_fused();
    tn_tensor *zeros = tn_subtract(x, x);
    REFUSES(tn_add(zeros, ONES(TN_I32, 3)), TN_ERROR_SHAPE, "broadcast");
    REFUSES(tn_divide(x, zeros), TN_ERROR_RANGE, "zero");
    REFUSES(tn_floor_mod(tn_negate(x), tn_int(0)), TN_ERROR_RANGE, "zero");
    REFUSES(tn_gather(x, tn_negate(tn_add(x, x)), 0), TN_ERROR_RANGE, "");
    tn_scope_end(scope);
}

TEST(the_host_sees_writes_at_once_and_its_own_come_late_to_nobody) {
    tn_tensor *x = ONES(TN_F32, SIDE, SIDE), *lent = ONES(TN_F32, SIDE, SIDE);
    tn_scope scope = tn_scope_begin_fused();
    const float *seen = tn_data(x);
    tn_tensor *old = tn_negate(x), *before_export = tn_negate(lent);
    EXPECT_OK(tn_assign_add(x, tn_add(x, x)));
    ck_assert(seen[7] == 3);
    tn_tensor *alias = tn_from_dlpack(tn_to_dlpack(lent, 0));
    tn_tensor *after_export = tn_negate(lent);
    EXPECT_OK(tn_assign(alias, tn_num(9)));
    EXPECT_VALUES(tn_min(tn_add(old, tn_add(before_export, after_export)), TN_ALL_AXES, 0), -3);
    tn_scope_end(scope);
}

TEST(long_programs_run_in_bounded_memory) {
    enum { LENGTH = 64, STEPS = 50000 };
    least_fused_elements = 1;
    tn_tensor *x = tn_persist(tn_zeros(TN_F32, TN_SHAPE(LENGTH))),
              *total = tn_zeros(TN_F32, TN_SHAPE(LENGTH));
    EXPECT_OK(tn_set_memory_limit(4 << 20));
    tn_scope all = tn_scope_begin_fused();
    for (int step = 0; step < STEPS; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor *next = tn_persist(tn_add(x, tn_num(1)));
        tn_release(x);
        x = next;
        if (step % 1000 == 0) tn_assign_add(total, x);
        tn_scope_end(scope);
    }
    tn_scope_end(all);
    tn_set_memory_limit(0);
    tuning_reset();
    EXPECT_VALUES(tn_min(x, TN_ALL_AXES, 0), STEPS);
    EXPECT_VALUES(tn_min(total, TN_ALL_AXES, 0), 1225050);
    tn_release(x);
}

TEST(handles_that_never_end_are_stored_in_time) {
    least_fused_elements = 1;
    tn_scope scope = tn_scope_begin_fused();
    tn_tensor *first = tn_negate(ONES(TN_I32, 2)), *x = first;
    for (int step = 0; step < 40000; step++) x = tn_subtract(x, first);
    EXPECT_VALUES(x, 39999, 39999);
    EXPECT_VALUES(first, -1, -1);
    tn_scope_end(scope);
    tuning_reset();
}

TEST(waiting_work_keeps_few_operands_alive) {
    tn_tensor *total = tn_zeros(TN_F32, TN_SHAPE(SIDE, SIDE));
    tn_reset_peak_bytes();
    tn_scope all = tn_scope_begin_fused();
    for (int step = 0; step < 100; step++) {
        tn_scope scope = tn_scope_begin();
        tn_assign_add(total, tn_square(ONES(TN_F32, SIDE, SIDE)));
        tn_scope_end(scope);
    }
    tn_scope_end(all);
    ck_assert_uint_le(tn_peak_bytes(), 36 * (size_t)BYTES);
    EXPECT_VALUES(tn_min(total, TN_ALL_AXES, 0), 100);
}

TEST(a_late_failure_names_its_op_and_comes_again) {
    tn_tensor *x = ONES(TN_F32, SIDE, SIDE);
    tn_scope scope = tn_scope_begin_fused();
    tn_tensor *y = tn_keep(tn_exp(x)), *view = tn_keep(tn_transpose(y));
    EXPECT_OK(tn_assign(x, y));
    EXPECT_OK(tn_set_memory_limit(tn_live_bytes() + BYTES / 2));
    tn_scope_end(scope);
    tn_set_memory_limit(0);
    EXPECT_ERROR(TN_ERROR_MEMORY, "exp");
    EXPECT_VALUES(tn_max(x, TN_ALL_AXES, 0), 1);
    ck_assert(!tn_data(y));
    EXPECT_ERROR(TN_ERROR_MEMORY, "no elements");
    ck_assert(!tn_negate(view));
    EXPECT_ERROR(TN_ERROR_MEMORY, "no elements");
}

/* After a failure each write has happened whole, or not at all. */
static bool attempt_program(void *context) {
    tn_tensor *u = tn_ones(TN_F32, TN_SHAPE(64, 40));
    if (!u) return false;
    tn_tensor *results[COUNT_OF(formulas)];
    tn_scope scope = tn_scope_begin_fused();
    tn_assign_add(u, tn_multiply(tn_flip(u, TN_AXES(0)), u));
    diffuse(u);
    for (int i = 0; i < COUNT_OF(formulas) - 1; i++) results[i] = tn_keep(formulas[i](context));
    tn_scope_end(scope);
    const tn_status status = tn_error_code();
    stop_failing_allocations();
    const float *elements = tn_data(u);
    for (int i = 40; i < 63 * 40; i++)
        if (elements[i] != elements[40]) ck_abort_msg("a write is half done");
    for (int i = 0; !status && i < COUNT_OF(formulas) - 1; i++)
        EXPECT_SAME(results[i], formulas[i](context));
    if (!status) ck_assert(elements[40] == 2.5F);
    return !status;
}

TEST(fused_work_survives_failed_allocations) {
    tn_tensor *x = drawn(TN_SHAPE(24, 24), 1);
    least_fused_elements = 1;
    fused_task_work = 256;
    ck_assert_int_gt(fail_each_allocation(attempt_program, x), 50);
    tuning_reset();
}

TEST(a_call_after_a_write_is_no_repeat) {
    tn_tensor *x = ONES(TN_F32, SIDE, SIDE), *two = SCALAR(TN_F32, 0);
    EXPECT_OK(tn_assign(two, tn_num(2)));
    tn_scope scope = tn_scope_begin_fused();
    tn_tensor *before = tn_multiply(x, two);
    EXPECT_OK(tn_assign_add(x, tn_negate(before)));
    EXPECT_VALUES(tn_max(tn_multiply(x, tn_num(2)), TN_ALL_AXES, 0), -2);
    EXPECT_VALUES(tn_max(before, TN_ALL_AXES, 0), 2);
    tn_scope_end(scope);
}

LOOP_TEST(no_partial_sum_overflows, 3) {
    const tn_dtype dtype = (tn_dtype[]){TN_BF16, TN_F32, TN_F64}[_i];
    const double large = dtype == TN_F64 ? 0x1p1023 : 0x1p127;
    tn_tensor *x = tn_full(dtype, TN_SHAPE(SIDE, SIDE), -large), *y = tn_copy(x);
    tn_scope scope = tn_scope_begin_fused();
    tn_tensor *mean = tn_keep(tn_mean(tn_abs(x), TN_ALL_AXES, 0));
    EXPECT_OK(tn_assign(y, tn_subtract(x, tn_mean(tn_minimum(x, y), TN_AXES(1), TN_KEEP_DIMS))));
    tn_tensor *ratios = tn_keep(tn_divide(x, tn_mean(tn_negate(x), TN_AXES(1), TN_KEEP_DIMS)));
    tn_scope_end(scope);
    EXPECT_VALUES(mean, large);
    EXPECT_VALUES(tn_max(tn_abs(y), TN_ALL_AXES, 0), 0);
    EXPECT_VALUES(tn_max(ratios, TN_ALL_AXES, 0), -1);
}

/* The rule reads ids that it has copied, in a sweep that fuses. */
TEST(a_rule_reads_pending_indices) {
    tn_tensor *x = ONES(TN_F32, 128, 256);
    tn_tensor *ids = tn_transpose(tn_zeros(TN_I32, TN_SHAPE(256, 128)));
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_SAME(gradient_of(tape, tn_unsorted_segment_prod(x, ids, 1)), x);
}
