/* Gradients through tn_embedding: their layout, and their values against those of tn_gather. */
#include "test/harness/training.h"

#define TABLE TN_SHAPE(5, 2)

typedef tn_tensor *lookup_fn(tn_tensor *table, tn_tensor *ids);
static tn_tensor *gather_rows(tn_tensor *table, tn_tensor *ids) { return tn_gather(table, ids, 0); }

static tn_tensor *ids_of(int first, int second) {
    return tn_from_data(TN_I32, TN_SHAPE(2), (int32_t[]){first, second});
}

static tn_tensor *once(lookup_fn *look, tn_tensor *x) { return tn_sin(look(x, ids_of(3, 3))); }
static tn_tensor *thrice(lookup_fn *look, tn_tensor *x) {
    tn_tensor *wide = tn_cast(ids_of(1, 0), TN_I64);
    return tn_multiply(once(look, x), tn_multiply(look(x, ids_of(3, 1)), look(x, wide)));
}
static tn_tensor *without_ids(lookup_fn *look, tn_tensor *x) { return look(x, ONES(TN_I32, 0, 3)); }
static tn_tensor *tied(lookup_fn *look, tn_tensor *x) {
    return tn_matmul(thrice(look, x), tn_transpose(x));
}
static tn_tensor *sliced_first(lookup_fn *look, tn_tensor *x) {
    tn_tensor *part = tn_slice(x, 0, 2, 4, 1);
    return tn_multiply(part, once(look, x));
}
static tn_tensor *computed(lookup_fn *look, tn_tensor *x) { return thrice(look, tn_exp(x)); }
static tn_tensor *viewed(lookup_fn *look, tn_tensor *x) {
    return once(look, tn_slice(x, 0, 1, 5, 1));
}
static tn_tensor *nested(lookup_fn *look, tn_tensor *x) {
    return tn_sin(look(thrice(look, x), ids_of(1, 1)));
}

static const struct {
    tn_tensor *(*function)(lookup_fn *look, tn_tensor *x);
    tn_layout layout;
} uses[] = {{once, TN_INDEXED_SLICES},
            {thrice, TN_INDEXED_SLICES},
            {without_ids, TN_INDEXED_SLICES},
            {nested, TN_INDEXED_SLICES},
            {tied, TN_DENSE},
            {sliced_first, TN_DENSE},
            {computed, TN_DENSE},
            {viewed, TN_DENSE}};

static void expect_close(tn_tensor *a, tn_tensor *b, double tolerance) {
    EXPECT_TYPE(a, tn_dtype_of(b), tn_shape_of(b));
    tn_tensor *error = tn_subtract(tn_to_dense(a), b);
    EXPECT_NEAR(tn_global_norm(&error, 1), tolerance, 0);
}

LOOP_TEST(two_derivatives_equal_those_of_gather, COUNT_OF(uses)) {
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype += TN_F64 - TN_F16) {
        tn_tensor *x = sine_wave(dtype, TABLE, 1), *first[2], *second[2];
        for (int k = 0; k < 2; k++) {
            tn_tape *outer = tn_tape_begin(&x, 1), *inner = tn_tape_begin(&x, 1);
            tn_tensor *y = uses[_i].function(k ? gather_rows : tn_embedding, x);
            EXPECT_OK(tn_gradients(inner, y, &first[k], 1));
            EXPECT_OK(tn_gradients(outer, tn_global_norm(&first[k], 1), &second[k], 1));
        }
        ck_assert_int_eq(tn_layout_of(first[0]), uses[_i].layout);
        expect_close(first[0], first[1], dtype == TN_F16 ? 0x1p-7 : 1e-14);
        if (dtype == TN_F64) expect_close(second[0], second[1], 1e-13);
    }
}

static tn_tensor *by_embedding(tn_tensor *const *x, size_t count, void *use) {
    (void)count;
    return uses[*(int *)use].function(tn_embedding, x[0]);
}

static tn_tensor *by_gather(tn_tensor *const *x, size_t count, void *use) {
    (void)count;
    return uses[*(int *)use].function(gather_rows, x[0]);
}

LOOP_TEST(derivatives_of_whole_functions_are_dense, COUNT_OF(uses)) {
    tn_tensor *x = sine_wave(TN_F64, TABLE, 1), *v = sine_wave(TN_F64, TABLE, 2), *got[2][3];
    EXPECT_OK(tn_check_gradients(&x, 1, by_embedding, &_i, 1e-6));
    for (int k = 0; k < 2; k++) {
        const tn_tensor_fn function = k ? by_gather : by_embedding;
        EXPECT_OK(tn_jacobian(&x, 1, function, &_i, &got[k][0]));
        EXPECT_OK(tn_hvp(&x, &v, 1, function, &_i, &got[k][1]));
        got[k][2] = tn_jvp(&x, &v, 1, function, &_i);
    }
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(tn_layout_of(got[0][i]), TN_DENSE);
        expect_close(got[0][i], got[1][i], 1e-13);
    }
}

TEST(slices_share_nothing_with_the_caller) {
    tn_tensor *x = ONES(TN_F32, 3), *ids = VECTOR(TN_I64, 2, 0), *seed = VECTOR(TN_F32, 5, 7),
              *g[2];
    tn_tape *tape = tn_tape_begin((tn_tensor *[]){x, x}, 2);
    tn_tensor *y = tn_embedding(x, ids);
    for (int again = 0; again < 2; again++) EXPECT_OK(tn_vjp(tape, y, seed, g, 2));
    tn_assign(ids, tn_int(1));
    tn_assign(seed, tn_int(1));
    for (int i = 0; i < 2; i++) {
        EXPECT_VALUES(tn_to_dense(g[i]), 7, 0, 5);
        tn_release(g[i]);
    }
    REFUSES(tn_gradients(tape, y, g, 2), TN_ERROR_STATE, "written");
}

TEST(a_step_takes_memory_for_its_rows_alone) {
    tn_tensor *table = ONES(TN_F16, 100000, 4), *g = NULL;
    tn_optimizer *adam = tn_adam(&table, 1, 0.5);
    const size_t before = tn_live_bytes();
    EXPECT_OK(tn_set_memory_limit(before + 100000));
    tn_tape *tape = tn_tape_begin(&table, 1);
    tn_tensor *y = tn_add(tn_embedding(table, ids_of(7, 99999)), tn_embedding(table, ids_of(7, 7)));
    tn_gradients(tape, y, &g, 1);
    tn_clip_by_global_norm(&g, 1, tn_num(1), &g);
    EXPECT_OK(tn_optimizer_step(adam, &g, 1));
    EXPECT_VALUES(tn_embedding(table, ids_of(7, 8)), 0.5, 0.5, 0.5, 0.5, 1, 1, 1, 1);
    tn_optimizer_free(adam);
}

static bool differentiate_use(void *use) {
    tn_tensor *x = ONES(TN_F64, 5, 2), *g[2] = {NULL};
    tn_tape *tape = tn_tape_begin(&x, 1);
    if (tn_gradients(tape, by_embedding(&x, 1, use), &g[0], 1)) return false;
    stop_failing_allocations();
    EXPECT_OK(tn_gradients(tape, by_gather(&x, 1, use), &g[1], 1));
    expect_close(g[0], g[1], 1e-13);
    return true;
}

LOOP_TEST(a_sweep_without_memory_leaks_nothing, COUNT_OF(uses)) {
    ck_assert_int_gt(fail_each_allocation(differentiate_use, &_i), 0);
}
