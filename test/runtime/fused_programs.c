/* Seeded random programs give the same bits and statuses fused and eager, on any threads. Whatever
 * is summed is a small whole number first, so that no order of additions can show. */
#include "kernels/tuning.h"
#include "test/harness/harness.h"

enum { POOL = 10, STEPS = 60, PROGRAMS_PER_TEST = 40, MOST_EVENTS = 6 * STEPS + POOL, DEEPEST = 3 };

typedef struct {
    uint64_t state;
    tn_rng rng;
    int64_t sizes[3];
    tn_dtype dtype;
    tn_tensor *pool[POOL], *parameter;
    tn_optimizer *sgd;
    uint64_t events[MOST_EVENTS];
    int event_count, steps;
} Program;

static int pick(Program *p, int count) {
    p->state = p->state * 6364136223846793005U + 1442695040888963407U;
    return (int)((p->state >> 33) % (uint64_t)count);
}

static void note(Program *p, uint64_t event) {
    if (p->event_count < MOST_EVENTS) p->events[p->event_count++] = event;
}

/* Hashes the values, with all NaNs alike. It starts no op, which could hide a pending one. */
static void note_values(Program *p, tn_tensor *x) {
    if (!x) return;
    const Array values = array_of(x);
    uint64_t hash = (uint64_t)values.count;
    for (int64_t i = 0; i < values.count; i++) {
        const double value = (double)creall(values.at[i]);
        uint64_t bits = 1;
        if (!isnan(value)) memcpy(&bits, &value, sizeof bits);
        hash = (hash ^ bits ^ bits >> 32) * 0x100000001b3;
    }
    note(p, hash);
}

static tn_tensor *any(Program *p) { return p->pool[pick(p, POOL)]; }

static tn_tensor *whole(tn_tensor *x) {
    x = tn_clip_by_value(x, tn_int(-3), tn_int(3));
    return x && among(tn_dtype_of(x), FLOATS) ? tn_floor(x) : x;
}

static tn_shape any_shape(Program *p) {
    tn_shape shape = {1 + pick(p, 3), {0}};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = pick(p, 5) ? p->sizes[3 - shape.rank + i] : 1;
    return shape;
}

static tn_tensor *fresh(Program *p) {
    return tn_cast(tn_random_uniform(&p->rng, TN_F32, any_shape(p), -4, 4), p->dtype);
}

static int any_axis(Program *p, const tn_tensor *x) {
    const int rank = (int)tn_shape_of(x).rank;
    return pick(p, rank ? rank : 1);
}

static tn_tensor *any_view(Program *p, tn_tensor *x) {
    const int axis = any_axis(p, x);
    switch (pick(p, 6)) {
    case 0: return tn_transpose(x);
    case 1: return tn_flip(x, TN_AXES(axis));
    case 2: return tn_slice(x, axis, 1, 2, 1);
    case 3: return tn_expand_dims(tn_squeeze(x, TN_ALL_AXES), 0);
    case 4: return tn_broadcast_to(x, TN_SHAPE(p->sizes[0], p->sizes[1], p->sizes[2]));
    default: return tn_reshape(tn_reshape(x, TN_SHAPE(-1)), tn_shape_of(x));
    }
}

static tn_tensor *any_condition(Program *p, tn_tensor *x, tn_tensor *y) {
    static tn_tensor *(*const comparisons[])(tn_tensor *, tn_tensor *) = {
        tn_less, tn_less_equal, tn_greater, tn_greater_equal, tn_equal, tn_not_equal};
    static tn_tensor *(*const logic[])(tn_tensor *, tn_tensor *) = {tn_logical_and, tn_logical_or,
                                                                    tn_logical_xor, tn_equal};
    tn_tensor *condition = comparisons[pick(p, COUNT_OF(comparisons))](x, y);
    switch (pick(p, 6)) {
    case 0: return tn_logical_not(condition);
    case 1: return tn_logical_or(tn_is_finite(tn_cast(x, TN_F64)), condition);
    case 2: {
        tn_tensor *other = any_condition(p, y, any(p));
        return logic[pick(p, COUNT_OF(logic))](condition, other);
    }
    default: return condition;
    }
}

/* Two cheap ops in a row, which may be one step, with a scalar or a new result in any place. */
static tn_tensor *any_pair(Program *p) {
    static tn_tensor *(*const basic[])(tn_tensor *, tn_tensor *) = {
        tn_add, tn_subtract, tn_multiply, tn_squared_difference};
    tn_tensor *in[] = {any(p), any(p), any(p)};
    if (pick(p, 2)) in[pick(p, 3)] = tn_int(3);
    if (pick(p, 2)) in[pick(p, 3)] = tn_negate(any(p));
    tn_tensor *inner = basic[pick(p, COUNT_OF(basic))](in[0], in[1]);
    if (!pick(p, 4)) inner = tn_square(inner);
    const int outer = pick(p, COUNT_OF(basic));
    return pick(p, 2) ? basic[outer](inner, in[2]) : basic[outer](in[2], inner);
}

static tn_tensor *any_map(Program *p) {
    static tn_tensor *(*const unary[])(tn_tensor *) = {
        tn_negate,  tn_abs, tn_square, tn_exp,  tn_log,  tn_tanh, tn_sqrt,
        tn_sigmoid, tn_erf, tn_sin,    tn_copy, tn_relu, tn_floor};
    static tn_tensor *(*const binary[])(tn_tensor *, tn_tensor *) = {
        tn_add,     tn_subtract,           tn_multiply, tn_divide,
        tn_maximum, tn_squared_difference, tn_floor_mod};
    static const tn_dtype dtypes[] = {TN_F32, TN_F64, TN_F16, TN_BF16, TN_I32, TN_I64, TN_BOOL};
    tn_tensor *x = any(p);
    tn_tensor *y = pick(p, 4) ? any(p) : tn_int(pick(p, 4));
    tn_tensor *z = any(p);
    const tn_dtype other = dtypes[pick(p, COUNT_OF(dtypes))];
    switch (pick(p, 13)) {
    case 0:
    case 1: return unary[pick(p, COUNT_OF(unary))](x);
    case 2: return tn_where(any_condition(p, x, y), z, y);
    case 3: return tn_cast(tn_cast(x, other), p->dtype);
    case 4: return binary[pick(p, COUNT_OF(binary))](y, x);
    case 5: return tn_subtract(tn_multiply(x, z), tn_multiply(tn_multiply(x, z), y));
    case 6: return tn_where(any_condition(p, x, y), y, tn_abs(z));
    case 7: return tn_cast(tn_cast(any_condition(p, x, y), other), p->dtype);
    case 8: return tn_clip_by_value(x, y, z);
    case 9:
    case 10: return any_pair(p);
    default: return binary[pick(p, COUNT_OF(binary))](x, y);
    }
}

static tn_tensor *any_reduction(Program *p) {
    tn_tensor *x = whole(any(p));
    const int axis = any_axis(p, x);
    const tn_axes axes = pick(p, 4) ? TN_AXES(axis) : pick(p, 2) ? TN_ALL_AXES : TN_AXES(0, -1);
    switch (pick(p, 10)) {
    case 0: return tn_cast(tn_expand_dims(tn_argmax(x, axis, TN_I32), axis), p->dtype);
    case 1: return tn_subtract(x, tn_max(tn_add(x, tn_int(0)), axes, TN_KEEP_DIMS));
    case 2: return tn_cast(tn_any(tn_less(x, tn_int(-2)), axes, TN_KEEP_DIMS), p->dtype);
    case 3:
        return tn_multiply(tn_mean(x, axes, TN_KEEP_DIMS),
                           tn_sum(tn_square(x), TN_AXES(-1), TN_KEEP_DIMS));
    case 4: return tn_sum(tn_multiply(x, whole(tn_sum(x, axes, TN_KEEP_DIMS))), TN_AXES(0), 0);
    case 5: return tn_sum(tn_cast(any_condition(p, x, any(p)), p->dtype), axes, TN_KEEP_DIMS);
    case 6:
    case 7: {
        tn_tensor *y = whole(any(p));
        note_values(p, x); /* both are ready then, and one step makes the terms */
        note_values(p, y);
        tn_tensor *terms =
            pick(p, 2) ? tn_multiply(y, x) : tn_square(pick(p, 2) ? x : tn_subtract(x, y));
        return tn_sum(terms, axes, TN_KEEP_DIMS);
    }
    default: return tn_sum(x, axes, TN_KEEP_DIMS);
    }
}

static tn_tensor *any_product(Program *p) {
    tn_tensor *x = any(p);
    tn_tensor *weights = tn_cast(
        tn_random_uniform(&p->rng, TN_F32, TN_SHAPE(p->sizes[2], p->sizes[2]), -2, 2), p->dtype);
    return tn_add(tn_abs(tn_matmul(x, weights)), pick(p, 2) ? x : p->parameter);
}

/* A first or second derivative, in which the broadcast terms are whole numbers. */
static tn_tensor *any_derivative(Program *p) {
    tn_tensor *x = whole(any(p));
    tn_tensor *y = whole(any(p));
    tn_tape *outer = tn_tape_begin(&x, 1), *inner = tn_tape_begin(&x, 1);
    tn_tensor *slope = NULL;
    tn_tensor *target =
        pick(p, 2) ? tn_multiply(tn_square(x), tn_add(x, y)) : tn_multiply(tn_tanh(x), tn_exp(x));
    tn_gradients(inner, target, &slope, 1);
    tn_tape_end(inner);
    if (pick(p, 2)) tn_gradients(outer, slope, &slope, 1);
    tn_tape_end(outer);
    return slope;
}

/* The array is gone, or as good as, before the result is read. */
static tn_tensor *with_stack_array(Program *p) {
    float array[256];
    for (int i = 0; i < COUNT_OF(array); i++) array[i] = (float)(i % 7);
    tn_tensor *wrapped = tn_wrap(TN_F32, TN_SHAPE(p->sizes[2]), NULL, array, NULL, NULL);
    tn_tensor *x = tn_cast(any(p), TN_F32);
    tn_tensor *result = tn_cast(tn_multiply(x, wrapped), p->dtype);
    if (!tn_assign_add(wrapped, tn_max(x, TN_ALL_AXES, 0))) note(p, array[0] > 2);
    tn_release(wrapped);
    memset(array, 0x7f, sizeof array);
    return result;
}

static void any_write(Program *p) {
    tn_tensor *x = any(p);
    tn_tensor *y = any(p);
    const int axis = any_axis(p, x);
    switch (pick(p, 7)) {
    case 0: tn_assign(x, y); break;
    case 1: tn_assign_add(x, tn_multiply(x, y)); break;
    case 2: tn_assign_subtract(any_view(p, x), tn_int(1)); break;
    case 3: tn_assign(x, tn_negate(tn_flip(x, TN_AXES(axis)))); break;
    case 4:
        tn_assign_add(tn_slice(x, axis, 1, -1, 1),
                      tn_subtract(tn_slice(x, axis, 0, -2, 1), tn_slice(x, axis, 2, INT64_MAX, 1)));
        break;
    case 5:
        if (p->sgd && (y = tn_subtract(p->parameter, tn_int(1)))) tn_optimizer_step(p->sgd, &y, 1);
        break;
    default: {
        char *data = tn_mutable_data(x);
        if (data && tn_elements_of(x)) memset(data, 0, tn_dtype_size(p->dtype));
    }
    }
}

static void run_steps(Program *p, int depth);

static void run_inner_scope(Program *p, int depth) {
    tn_scope scope = tn_scope_begin();
    run_steps(p, depth + 1);
    tn_scope_end(scope);
}

static tn_tensor *take_step(Program *p, int depth) {
    const int kind = pick(p, 24);
    if (kind < 9) return any_map(p);
    if (kind < 12) return any_reduction(p);
    if (kind < 14) return any_view(p, any(p));
    if (kind == 14) return fresh(p);
    if (kind == 15) return any_product(p);
    if (kind == 16) return any_derivative(p);
    if (kind == 17) return pick(p, 2) ? with_stack_array(p) : tn_cumsum(whole(any(p)), -1, 0);
    if (kind < 21) any_write(p);
    if (kind == 21) note_values(p, any(p));
    if (kind > 21 && depth < DEEPEST) run_inner_scope(p, depth);
    return NULL;
}

static void run_steps(Program *p, int depth) {
    for (int left = depth ? 1 + pick(p, 8) : STEPS; left && p->steps < STEPS; left--, p->steps++) {
        tn_tensor *result = take_step(p, depth);
        note(p, (uint64_t)tn_error_code());
        tn_error_clear();
        if (!result) continue;
        tn_tensor **place = &p->pool[pick(p, POOL)];
        tn_release(*place);
        *place = tn_persist(result);
    }
}

static Program run_program(uint64_t seed, bool fused) {
    static const tn_dtype dtypes[] = {TN_F32, TN_F32,  TN_F32, TN_F64,
                                      TN_F16, TN_BF16, TN_I32, TN_I64};
    static const int64_t sizes[][3] = {{3, 5, 7},   {2, 33, 33}, {40, 2, 3},
                                       {9, 3, 150}, {1, 70, 70}, {4, 130, 4}};
    Program p = {.state = seed * 977 + 1, .rng = tn_rng_from_seed(seed)};
    paint_stack();
    tn_scope all = tn_scope_begin();
    memcpy(p.sizes, sizes[pick(&p, COUNT_OF(sizes))], sizeof p.sizes);
    p.dtype = dtypes[pick(&p, COUNT_OF(dtypes))];
    for (int i = 0; i < POOL; i++) p.pool[i] = tn_persist(fresh(&p));
    p.parameter = tn_ones(p.dtype, TN_SHAPE(p.sizes[2]));
    p.sgd = among(p.dtype, FLOATS) ? tn_sgd(&p.parameter, 1, 2) : NULL;
    tn_scope scope = fused ? tn_scope_begin_fused() : tn_scope_begin();
    run_steps(&p, 0);
    tn_scope_end(scope);
    for (int i = 0; i < POOL; i++) note_values(&p, p.pool[i]);
    for (int i = 0; i < POOL; i++) tn_release(p.pool[i]);
    tn_optimizer_free(p.sgd);
    tn_scope_end(all);
    verify_stack();
    return p;
}

static uint64_t first_seed(int test) {
    const char *setting = getenv("TENON_TEST_SEED");
    return ((setting ? strtoull(setting, NULL, 0) : 1) * 100 + (uint64_t)test) * PROGRAMS_PER_TEST;
}

LOOP_TEST(fusion_changes_no_bit_and_no_status, 12) {
    if (!use_nth_isa(_i % 3)) use_nth_isa(0);
    for (uint64_t seed = first_seed(_i); seed < first_seed(_i + 1); seed++) {
        least_fused_elements = SIZE_MAX;
        const Program eager = run_program(seed, false);
        least_fused_elements = seed % 4 ? 1 : 100;
        if (seed % 3) fused_task_work = fused_block_bytes = fused_tile_bytes = 256 << seed % 5;
        tn_set_threads(seed % 2 ? 3 : 1);
        const Program fused = run_program(seed, true);
        tuning_reset();
        ck_assert_int_eq(fused.event_count, eager.event_count);
        for (int i = 0; i < eager.event_count; i++)
            if (fused.events[i] != eager.events[i])
                ck_abort_msg("program %d differs at event %d", (int)seed, i);
    }
}
