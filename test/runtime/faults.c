/* Failed allocations in what has no record. Each scenario returns a tensor that depends on all that
 * it did, or NULL. */
#include "test/harness/harness.h"

static const double data[] = {1, 0, -2, 0.5, 0, 4};

static tn_tensor *sample(void) { return tn_from_data(TN_F64, TN_SHAPE(2, 3), data); }
static tn_tensor *total(tn_tensor *x) { return tn_sum(tn_cast(x, TN_F64), TN_ALL_AXES, 0); }

static tn_tensor *constants(void) {
    tn_tensor *x = tn_eye(TN_F64, 2, 3);
    tn_tensor *terms[] = {x, tn_zeros(TN_F64, TN_SHAPE(2, 3)), tn_ones(TN_F64, TN_SHAPE(2, 3)),
                          tn_full(TN_F64, TN_SHAPE(2, 3), 5), sample()};
    return tn_multiply(tn_add(tn_add_n(terms, COUNT_OF(terms)), tn_num(0.5)), tn_int(3));
}

/* More numbers than a call has room for on its stack. */
static tn_tensor *many_numbers(void) {
    tn_tensor *terms[12];
    for (int i = 0; i < COUNT_OF(terms); i++) terms[i] = tn_int(i);
    return tn_stack(terms, COUNT_OF(terms), 0);
}

static void count_release(void *count) { ++*(int *)count; }

static tn_tensor *borrowed(void) {
    int releases = 0;
    tn_tensor *x =
        tn_wrap(TN_F64, TN_SHAPE(3), (int64_t[]){2}, (void *)data, count_release, &releases);
    const bool wrapped = x;
    tn_tensor *copy = tn_copy(x);
    tn_release(x);
    ck_assert_int_eq(releases, wrapped);
    return copy;
}

static tn_tensor *draws(void) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *drawn[3];
    for (int i = 0; i < COUNT_OF(drawn); i++) {
        const uint64_t before = rng.counter;
        drawn[i] = i == 0   ? tn_random_uniform(&rng, TN_F16, TN_SHAPE(99), 0, 1)
                   : i == 1 ? tn_random_normal(&rng, TN_F16, TN_SHAPE(99), 0, 1)
                            : tn_random_permutation(&rng, 99);
        ck_assert_int_eq(rng.counter == before, !drawn[i]);
    }
    return tn_gather(tn_add(drawn[0], drawn[1]), drawn[2], 0);
}

static tn_tensor *initial_weights(void) {
    tn_rng rng = tn_rng_from_seed(1);
    const tn_shape shape = TN_SHAPE(4, 5);
    tn_tensor *uniform = tn_glorot_uniform(&rng, TN_BF16, shape);
    return tn_add(uniform, tn_he_normal(&rng, TN_BF16, shape));
}

/* From a number, from an overlapping view, and into one. A failed write changes nothing. */
static tn_tensor *writes(void) {
    tn_tensor *x = tn_cast(sample(), TN_F32), *flipped = tn_flip(x, TN_AXES(1)), *two = tn_int(2);
    for (int i = 0; i < 3 && !tn_error_code(); i++) {
        float before[6];
        memcpy(before, tn_data(x), sizeof before);
        if (i == 0   ? tn_assign(x, flipped)
            : i == 1 ? tn_assign_add(x, two)
                     : tn_assign_subtract(flipped, x))
            ck_assert_mem_eq(tn_data(x), before, sizeof before);
    }
    return tn_error_code() ? NULL : x;
}

static tn_tensor *unaligned_read(void) {
    _Alignas(8) char buffer[1 + sizeof data];
    if (tn_read(tn_transpose(sample()), buffer + 1, sizeof data)) return NULL;
    return tn_from_data(TN_F64, TN_SHAPE(6), buffer + 1);
}

static tn_tensor *layouts(void) {
    tn_tensor *x = tn_to_sparse(sample());
    tn_tensor *again = tn_sparse(tn_indices_of(x), tn_values_of(tn_exp(x)), TN_SHAPE(2, 3));
    return tn_add(tn_to_dense(again), total(tn_count_non_zero_sparse(x)));
}

static tn_tensor *codes(void) {
    tn_tensor *x = tn_from_quantized(TN_QU8, TN_SHAPE(3), (uint8_t[]){0, 9, 255}, -1, 3);
    return tn_fake_quantize(tn_dequantize(x), TN_QI8, -1, 2);
}

static tn_tensor *printed(void) {
    char text[200] = "";
    if (!tn_format(tn_to_sparse(tn_transpose(sample())), text, sizeof text)) return NULL;
    return tn_from_data(TN_U8, TN_SHAPE(sizeof text), text);
}

/* Long enough for a second chunk of records and a second index, and profiled. */
static tn_tensor *nested_tapes(void) {
    if (tn_profile_start(10)) return NULL;
    tn_tensor *x = sample(), *y = x, *slope, *curvature;
    tn_tape *outer = tn_tape_begin(&x, 1), *inner = tn_tape_begin(&x, 1);
    for (int i = 0; i < 35; i++) y = tn_negate(y);
    tn_vjp(inner, tn_sin(y), tn_num(2), &slope, 1);
    tn_tape_end(inner);
    tn_gradients(outer, slope, &curvature, 1);
    tn_profile_free(tn_profile_stop());
    return curvature;
}

static tn_tensor *(*const scenarios[])(void) = {
    constants,      many_numbers, borrowed, draws,   initial_weights, writes,
    unaligned_read, layouts,      codes,    printed, nested_tapes};

typedef struct {
    tn_tensor *(*run)(void);
    tn_tensor *expected;
} Scenario;

static bool attempt_scenario(void *context) {
    const Scenario *scenario = context;
    tn_tensor *result = scenario->run();
    stop_failing_allocations();
    if (result) EXPECT_SAME(result, scenario->expected);
    return result;
}

LOOP_TEST(each_allocation_may_fail, COUNT_OF(scenarios)) {
    Scenario scenario = {scenarios[_i], scenarios[_i]()};
    ck_assert_int_gt(fail_each_allocation(attempt_scenario, &scenario), 1);
}

/* An op that could not be recorded, and a backward pass that failed, both leave the tape whole. */
static bool retry_on_the_same_tape(void *unused) {
    (void)unused;
    tn_tensor *x = sample(), *y = x, *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    if (!tape) return false;
    int terms = 1;
    for (tn_tensor *sum; terms < 150 && (sum = tn_add(y, x)); terms++) y = sum;
    const bool succeeded = terms == 150 && tn_gradients(tape, y, &gradient, 1) == TN_OK;
    stop_failing_allocations();
    EXPECT_OK(tn_gradients(tape, y, &gradient, 1));
    EXPECT_SAME(gradient, tn_full_like(x, terms));
    return succeeded;
}

TEST(a_tape_outlives_a_failure) {
    ck_assert_int_gt(fail_each_allocation(retry_on_the_same_tape, NULL), 150);
}
