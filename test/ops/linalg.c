/* Records for solves, inverses, determinants and powers. */
#include "linalg_draw.h"

/* A vector, or matrices whose batch has fewer, the same or more axes than that of a. */
static void draw_right_hand_side(Trial *t) {
    const int64_t columns = t->size == MODEST && one_in(t, 4) ? 19 : draw_integer(t, 1, 3);
    const int64_t kind = t->size == LARGE ? 1 : draw_integer(t, 0, 3);
    tn_shape batch = kind == 2 ? draw_broadcastable(t, drawn.batch) : drawn.batch;
    for (int i = 0; kind == 3 && i < batch.rank; i++) batch.dims[i] += batch.dims[i] == 1;
    if (kind == 3) batch = joined_dims(TN_SHAPE(2), batch);
    draw_operand(t, t->dtype,
                 kind ? joined_dims(batch, TN_SHAPE(drawn.m, columns)) : TN_SHAPE(drawn.m));
}

/* The result is `inverses` [count, n, m] times the second operand. */
static void add_solutions(Trial *t, const Value *inverses) {
    const Array *b = &t->in[1];
    const bool is_vector = b->shape.rank == 1;
    const int64_t columns = is_vector ? 1 : b->shape.dims[b->shape.rank - 1];
    const tn_shape own = dims_between(b->shape, 0, is_vector ? 0 : b->shape.rank - 2);
    const tn_shape batch = common_shape(drawn.batch, own);
    Array *x = add_normwise(
        t, t->dtype, joined_dims(batch, is_vector ? TN_SHAPE(drawn.n) : TN_SHAPE(drawn.n, columns)),
        8);
    for (int64_t at = 0; at < x->count; at++) {
        const int64_t matrix = at / (drawn.n * columns);
        const int64_t row =
            broadcast_position(drawn.batch, batch, matrix) * drawn.n + at / columns % drawn.n;
        const Value *column = b->at + broadcast_position(own, batch, matrix) * drawn.m * columns;
        for (int64_t i = 0; i < drawn.m; i++)
            x->at[at] += inverses[row * drawn.m + i] * column[i * columns + at % columns];
    }
}

static void draw_solve(Trial *t) {
    draw_square(t);
    draw_right_hand_side(t);
}

static void draw_least_squares(Trial *t) {
    draw_rectangular(t);
    draw_right_hand_side(t);
}

static void reference_solve(Trial *t) {
    Value *inverses = values_for(t->in[0].count);
    compose(inverses, drawn.v, drawn.n, -1, drawn.u, drawn.m);
    add_solutions(t, inverses);
}
#define reference_least_squares reference_solve

static tn_tensor *call_solve(Trial *t, tn_tensor **x) { return (void)t, tn_solve(x[0], x[1]); }
static tn_tensor *call_least_squares(Trial *t, tn_tensor **x) {
    return (void)t, tn_least_squares(x[0], x[1]);
}

static void refuse_mismatches(Trial *t) {
    tn_tensor *a = ONES(TN_F32, 2, 3, 3);
    refuse_vectors(t);
    REFUSES(call_op(t, (tn_tensor *[]){a, ONES(TN_F32, 2, 3)}), TN_ERROR_SHAPE, "one row for each");
    REFUSES(call_op(t, (tn_tensor *[]){a, tn_num(1)}), TN_ERROR_SHAPE, "one row for each");
    REFUSES(call_op(t, (tn_tensor *[]){a, ONES(TN_F32, 3, 3, 1)}), TN_ERROR_SHAPE, "broadcast");
    REFUSES(call_op(t, (tn_tensor *[]){a, ONES(TN_F64, 3)}), TN_ERROR_DTYPE, "f32 and f64");
}

static void refuse_solve(Trial *t) {
    refuse_oblongs(t);
    refuse_mismatches(t);
    REFUSES(call_op(t, (tn_tensor *[]){tn_zeros(TN_F32, TN_SHAPE(2, 2)), ONES(TN_F32, 2)}),
            TN_ERROR_RANGE, "the matrix is singular");
}

static void draw_solve_triangular(Trial *t) {
    draw_sides(t, true);
    t->flags = (one_in(t, 2) ? TN_UPPER : 0) | (one_in(t, 3) ? TN_UNIT_DIAGONAL : 0);
    Array *a = draw_matrices(t);
    for (int64_t i = 0; i < a->count; i++) {
        const bool on_diagonal = i % drawn.n == i / drawn.n % drawn.n;
        a->at[i] = on_diagonal ? 2 + draw_element(t) : draw_element(t) / (Real)drawn.n;
    }
    round_operand(a);
    draw_right_hand_side(t);
}

static void reference_solve_triangular(Trial *t) {
    const int64_t n = drawn.n;
    Value *inverses = values_for(t->in[0].count);
    for (int64_t column = 0; column < drawn.count * n; column++) {
        const Value *a = t->in[0].at + column / n * n * n;
        Value *x = inverses + column / n * n * n + column % n;
        for (int64_t step = 0; step < n; step++) {
            const int64_t i = t->flags & TN_UPPER ? n - 1 - step : step;
            Value rest = i == column % n;
            for (int64_t j = 0; j < n; j++)
                rest -= a[i * n + j] * x[j * n]; /* 0 until it is known */
            x[i * n] = t->flags & TN_UNIT_DIAGONAL ? rest : rest / a[i * n + i];
        }
    }
    add_solutions(t, inverses);
}

static tn_tensor *call_solve_triangular(Trial *t, tn_tensor **x) {
    return tn_solve_triangular(x[0], x[1], t->flags);
}

static void refuse_solve_triangular(Trial *t) {
    refuse_solve(t);
    REFUSES(tn_solve_triangular(ONES(TN_F32, 1, 1), ONES(TN_F32, 1), TN_KEEP_DIMS),
            TN_ERROR_ARGUMENT, "flag");
}

static void reference_inverse(Trial *t) {
    Array *x = add_normwise(t, t->dtype, in_batch(TN_SHAPE(drawn.n, drawn.m)), 1);
    compose(x->at, drawn.v, drawn.n, -1, drawn.u, drawn.m);
}
#define reference_pseudo_inverse reference_inverse

static tn_tensor *call_inverse(Trial *t, tn_tensor **x) { return (void)t, tn_inverse(x[0]); }
static tn_tensor *call_pseudo_inverse(Trial *t, tn_tensor **x) {
    return (void)t, tn_pseudo_inverse(x[0], 0);
}

static void refuse_tolerances(Trial *t) {
    refuse_vectors(t);
    REFUSES(tn_pseudo_inverse(ONES(TN_F32, 1, 1), -1), TN_ERROR_ARGUMENT, "tolerance is -1");
    REFUSES(tn_matrix_rank(ONES(TN_F32, 1, 1), NAN), TN_ERROR_ARGUMENT, "tolerance is nan");
}

/* By Gaussian elimination on a copy, with the largest pivot of each column. */
static Value determinant_of(const Value *given, int64_t n) {
    Value *a = values_for(n * n);
    Value product = 1;
    for (int64_t i = 0; i < n * n; i++) a[i] = given[i];
    for (int64_t k = 0; k < n; k++) {
        int64_t pivot = k;
        for (int64_t i = k; i < n; i++)
            pivot = cabsl(a[i * n + k]) > cabsl(a[pivot * n + k]) ? i : pivot;
        for (int64_t j = 0; pivot != k && j < n; j++) {
            const Value moved = a[k * n + j];
            a[k * n + j] = a[pivot * n + j];
            a[pivot * n + j] = -moved;
        }
        product *= a[k * n + k];
        for (int64_t i = k + 1; i < n; i++) {
            const Value multiplier = a[i * n + k] / a[k * n + k];
            for (int64_t j = k; j < n; j++) a[i * n + j] -= multiplier * a[k * n + j];
        }
    }
    return product;
}

static void reference_determinant(Trial *t) {
    Array *d = add_result(t, t->dtype, drawn.batch);
    for (int64_t i = 0; i < d->count; i++)
        d->at[i] = determinant_of(t->in[0].at + i * drawn.n * drawn.n, drawn.n);
}

static void reference_log_determinant(Trial *t) {
    Array *logarithm = add_normwise(t, part_dtype(t->dtype), drawn.batch, 1);
    Array *sign = add_result(t, t->dtype, drawn.batch);
    for (int64_t i = 0; i < sign->count; i++) {
        const Value d = determinant_of(t->in[0].at + i * drawn.n * drawn.n, drawn.n);
        logarithm->at[i] = logl(cabsl(d));
        sign->at[i] = d / cabsl(d);
    }
}

static tn_tensor *call_determinant(Trial *t, tn_tensor **x) {
    return (void)t, tn_determinant(x[0]);
}
static tn_tensor *call_log_determinant(Trial *t, tn_tensor **x) {
    return tn_log_determinant(x[0], &t->more[0]);
}

static void draw_matrix_power(Trial *t) {
    Array *a = draw_decomposed(t, true, false);
    const bool is_exact = among(t->dtype, INTEGERS | HALVES);
    for (int64_t i = 0; is_exact && i < a->count; i++)
        a->at[i] = one_in(t, 1 + (int)drawn.n / 2) ? 1 : 0;
    t->ints[0] = draw_integer(t, among(t->dtype, LINALG_DTYPES) ? -3 : 0, is_exact ? 3 : 5);
}

static void reference_matrix_power(Trial *t) {
    const int64_t n = drawn.n;
    const int64_t exponent = t->ints[0];
    Array *power = add_normwise(t, t->dtype, t->in[0].shape, ldexpl(1, (int)llabs(exponent)));
    Value *factor = exponent < 0 ? values_for(power->count) : t->in[0].at;
    Value *row = values_for(n);
    if (exponent < 0) compose(factor, drawn.v, n, -1, drawn.u, n);
    for (int64_t i = 0; i < drawn.count * n; i++) {
        Value *own = power->at + i * n;
        own[i % n] = 1;
        for (int64_t step = 0; step < llabs(exponent); step++) {
            for (int64_t j = 0; j < n; j++) row[j] = own[j], own[j] = 0;
            for (int64_t j = 0; j < n * n; j++)
                own[j % n] += row[j / n] * factor[i / n * n * n + j];
        }
    }
}

static tn_tensor *call_matrix_power(Trial *t, tn_tensor **x) {
    return tn_matrix_power(x[0], t->ints[0]);
}

static void refuse_matrix_power(Trial *t) {
    refuse_oblongs(t);
    REFUSES(tn_matrix_power(ONES(TN_I32, 1, 1), -1), TN_ERROR_DTYPE, "i32");
    REFUSES(tn_matrix_power(ONES(TN_F32, 2, 2), INT64_MIN), TN_ERROR_RANGE, "singular");
}

/* Some of the values become 0. No draw is large, as the harness would give it NaNs to pass on. */
static void draw_matrix_rank(Trial *t) {
    const TrialSize size = t->size;
    t->size = size == LARGE ? TINY : size;
    Array *a = draw_decomposed(t, false, false);
    t->size = size;
    for (int64_t i = 0; i < drawn.count * drawn.k; i++) drawn.values[i] *= !one_in(t, 3);
    compose(a->at, drawn.u, drawn.m, 1, drawn.v, drawn.n);
    round_operand(a);
}

static void reference_matrix_rank(Trial *t) {
    Array *rank = add_result(t, TN_I64, drawn.batch);
    for (int64_t i = 0; i < drawn.count * drawn.k; i++)
        rank->at[i / drawn.k] += drawn.values[i] != 0;
}

static tn_tensor *call_matrix_rank(Trial *t, tn_tensor **x) {
    return tn_matrix_rank(x[0], t->round % 2 ? 0 : 0.01);
}

static const Record records[] = {
    LINALG_RECORD(solve, draw_solve, refuse_solve, 16),
    LINALG_RECORD(solve_triangular, draw_solve_triangular, refuse_solve_triangular, 8),
    LINALG_RECORD(least_squares, draw_least_squares, refuse_mismatches, 16),
    LINALG_RECORD(inverse, draw_square, refuse_oblongs, 16),
    LINALG_RECORD(pseudo_inverse, draw_rectangular, refuse_tolerances, 16),
    LINALG_RECORD(determinant, draw_square, refuse_oblongs, 32),
    LINALG_RECORD(log_determinant, draw_square, refuse_oblongs, 32),
    {.name = "matrix_power",
     .dtypes = NUMBERS,
     .draw = draw_matrix_power,
     .call = call_matrix_power,
     .reference = reference_matrix_power,
     .refusals = refuse_matrix_power,
     .ulps = 16,
     .gradient = DIFFERENTIABLE},
    {.name = "matrix_rank",
     .dtypes = LINALG_DTYPES,
     .draw = draw_matrix_rank,
     .call = call_matrix_rank,
     .reference = reference_matrix_rank,
     .refusals = refuse_vectors,
     .gradient = NO_GRADIENT},
};
RECORDS(records)
