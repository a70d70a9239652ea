/* Records for the factorizations and the norms. Where signs, phases or a basis are free, the call
 * goes on to what does not depend on them. */
#include "linalg_draw.h"

static tn_tensor *times_adjoint(tn_tensor *x, tn_tensor *y) {
    return tn_matmul_with(x, y, TN_TRANSPOSE_B | TN_CONJUGATE_B);
}

static tn_tensor *squared_sizes(tn_tensor *x) { return tn_multiply(x, tn_conjugate(x)); }

/* The upper triangles [count, k, n] of the last factorization that was drawn. */
static Value *triangles;

static void draw_triangles(Trial *t) {
    triangles = values_for(drawn.count * drawn.k * drawn.n);
    for (int64_t at = 0; at < drawn.count * drawn.k * drawn.n; at++) {
        const int64_t offset = at % drawn.n - at / drawn.n % drawn.k;
        if (offset == 0) triangles[at] = draw_real(t, 1, 2);
        if (offset > 0) triangles[at] = draw_element(t) / sqrtl((Real)drawn.n);
    }
}

static void draw_cholesky(Trial *t) {
    draw_sides(t, true);
    draw_triangles(t);
    t->flags = one_in(t, 2) ? TN_UPPER : 0;
    const int64_t n = drawn.n;
    Array *a = draw_matrices(t);
    for (int64_t at = 0; at < a->count; at++) {
        const int64_t i = at / n % n, j = at % n;
        const Value *u = triangles + at / (n * n) * n * n;
        if (t->flags ? i > j : i < j) continue;
        a->at[at] = 0;
        for (int64_t k = 0; k < n; k++) a->at[at] += conjl(u[k * n + i]) * u[k * n + j];
    }
    round_operand(a);
}

static void reference_cholesky(Trial *t) {
    const int64_t n = drawn.n;
    Array *factor = add_normwise(t, t->dtype, t->in[0].shape, 1);
    for (int64_t at = 0; at < factor->count; at++) {
        const int64_t mirrored = at / (n * n) * n * n + at % n * n + at / n % n;
        factor->at[at] = t->flags ? triangles[at] : conjl(triangles[mirrored]);
        if (factor->at[at] == 0) factor->magnitude[at] = 0;
    }
}

static tn_tensor *call_cholesky(Trial *t, tn_tensor **x) { return tn_cholesky(x[0], t->flags); }

static void refuse_cholesky(Trial *t) {
    refuse_oblongs(t);
    REFUSES(tn_cholesky(ONES(TN_F32, 2, 2), 0), TN_ERROR_RANGE,
            "the matrix is not positive definite");
    REFUSES(tn_cholesky(ONES(TN_F32, 1, 1), TN_UNIT_DIAGONAL), TN_ERROR_ARGUMENT, "flag");
}

/* Every third round asks for the first result alone. */
static bool wants_vectors(const Trial *t) { return t->round % 3 != 2; }

static void draw_qr(Trial *t) {
    draw_sides(t, false);
    draw_triangles(t);
    drawn.u = draw_bases(t, drawn.m);
    Array *a = draw_matrices(t);
    for (int64_t at = 0; at < a->count; at++) {
        const Value *r = triangles + at / (drawn.m * drawn.n) * drawn.k * drawn.n + at % drawn.n;
        a->at[at] = 0;
        for (int64_t k = 0; k < drawn.k; k++)
            a->at[at] += drawn.u[at / drawn.n * drawn.k + k] * r[k * drawn.n];
    }
    round_operand(a);
}

static void add_triangles(Trial *t, int64_t rows) {
    Array *r = add_normwise(t, t->dtype, in_batch(TN_SHAPE(rows, drawn.n)), 1);
    for (int64_t at = 0; at < r->count; at++) {
        const int64_t i = at / drawn.n % rows, j = at % drawn.n;
        if (i <= j) r->at[at] = triangles[(at / (rows * drawn.n) * drawn.k + i) * drawn.n + j];
        if (i > j) r->magnitude[at] = 0;
    }
}

static void reference_qr(Trial *t) {
    add_triangles(t, drawn.k);
    if (!wants_vectors(t)) return;
    Array *q = add_normwise(t, t->dtype, in_batch(TN_SHAPE(drawn.m, drawn.k)), 1);
    for (int64_t i = 0; i < q->count; i++) q->at[i] = drawn.u[i];
}

static tn_tensor *call_qr(Trial *t, tn_tensor **x) {
    return tn_qr(x[0], wants_vectors(t) ? &t->more[0] : NULL);
}

/* The projection off the span of `basis`, which the columns that complete it must give. */
static void add_complement(Trial *t, const Value *basis, int64_t rows) {
    Array *p = add_normwise(t, t->dtype, in_batch(TN_SHAPE(rows, rows)), 1);
    compose(p->at, basis, rows, 0, basis, rows);
    for (int64_t i = 0; i < p->count; i++) p->at[i] = (i % rows == i / rows % rows) - p->at[i];
}

static tn_tensor *complement_in(tn_tensor *square) {
    tn_tensor *rest = tn_slice(square, -1, drawn.k, INT64_MAX, 1);
    return times_adjoint(rest, rest);
}

static void reference_qr_complete(Trial *t) {
    drawn.values = values_for(drawn.count * drawn.k);
    add_triangles(t, drawn.m);
    if (wants_vectors(t)) add_complement(t, drawn.u, drawn.m);
}

/* A call that goes on after the op fails as a whole. */
static tn_tensor *all_or_nothing(Trial *t, tn_tensor *first, int more) {
    for (int i = 0; i < more; i++) first = t->more[i] ? first : NULL;
    for (int i = 0; !first && i < more; i++) t->more[i] = NULL;
    return first;
}

static tn_tensor *call_qr_complete(Trial *t, tn_tensor **x) {
    if (!wants_vectors(t)) return tn_qr_complete(x[0], NULL);
    tn_tensor *q;
    tn_tensor *r = tn_qr_complete(x[0], &q);
    t->more[0] = complement_in(q);
    return all_or_nothing(t, r, 1);
}

static void add_values(Trial *t, bool ascending) {
    Array *values = add_normwise(t, part_dtype(t->dtype), in_batch(TN_SHAPE(drawn.k)), 2);
    for (int64_t i = 0; i < values->count; i++)
        values->at[i] = drawn.values[ascending ? i + drawn.k - 1 - 2 * (i % drawn.k) : i];
}

/* A vector moves by the rounding errors over the gap between values, which is about 1 / k. */
static void add_squared_sizes(Trial *t, const Value *basis, int64_t rows, bool ascending) {
    Array *sizes = add_normwise(t, t->dtype, in_batch(TN_SHAPE(rows, drawn.k)), (Real)drawn.k);
    for (int64_t i = 0; i < sizes->count; i++) {
        const Value x = basis[ascending ? i + drawn.k - 1 - 2 * (i % drawn.k) : i];
        sizes->at[i] = x * conjl(x);
    }
}

static void draw_eigh(Trial *t) { draw_decomposed(t, true, true); }

static void reference_eigh(Trial *t) {
    add_values(t, true);
    if (wants_vectors(t)) add_squared_sizes(t, drawn.u, drawn.m, true);
}

static tn_tensor *call_eigh(Trial *t, tn_tensor **x) {
    if (!wants_vectors(t)) return tn_eigh(x[0], NULL);
    tn_tensor *vectors;
    tn_tensor *values = tn_eigh(x[0], &vectors);
    t->more[0] = squared_sizes(vectors);
    return all_or_nothing(t, values, 1);
}

static void reference_svd(Trial *t) {
    add_values(t, false);
    if (!wants_vectors(t)) return;
    add_squared_sizes(t, drawn.u, drawn.m, false);
    compose(add_normwise(t, t->dtype, t->in[0].shape, 1)->at, drawn.u, drawn.m, 0, drawn.v,
            drawn.n);
}

static tn_tensor *call_svd(Trial *t, tn_tensor **x) {
    if (!wants_vectors(t)) return tn_svd(x[0], NULL, NULL);
    tn_tensor *u, *vh;
    tn_tensor *values = tn_svd(x[0], &u, &vh);
    t->more[0] = squared_sizes(u);
    t->more[1] = tn_matmul(u, vh);
    return all_or_nothing(t, values, 2);
}

static void reference_svd_complete(Trial *t) {
    add_values(t, false);
    add_complement(t, drawn.u, drawn.m);
    add_complement(t, drawn.v, drawn.n);
}

static tn_tensor *call_svd_complete(Trial *t, tn_tensor **x) {
    tn_tensor *u, *vh;
    tn_tensor *values = tn_svd_complete(x[0], &u, &vh);
    t->more[0] = complement_in(u);
    t->more[1] = complement_in(tn_conjugate(tn_transpose(vh)));
    return all_or_nothing(t, values, 2);
}

/* The norm of `count` values, `step` apart. */
static Real norm_of(const Value *x, int64_t count, int64_t step, Real order) {
    Real total = order == -INFINITY ? INFINITY : 0;
    for (int64_t i = 0; i < count; i++) {
        const Real size = cabsl(x[i * step]);
        total = order == INFINITY    ? fmaxl(total, size)
                : order == -INFINITY ? fminl(total, size)
                : order == 0         ? total + (size != 0)
                : order == 1         ? total + size
                : order == 2         ? total + size * size
                                     : total + powl(size, order);
    }
    return isinf(order) || order == 0 ? total : powl(total, 1 / order);
}

static void draw_norm(Trial *t) {
    static const double orders[] = {2, 1, INFINITY, 3.5, 2, -INFINITY, 0, -1.5, 0.5};
    const tn_shape shape = t->size == LARGE ? TN_SHAPE(61, 9, 130) : draw_shape(t, 0, 3);
    draw_operand(t, t->dtype, shape);
    t->axes = draw_axes(t, shape);
    t->flags = one_in(t, 2) ? TN_KEEP_DIMS : 0;
    t->reals[0] =
        orders[t->size == LARGE ? t->round % 3 : draw_integer(t, 0, COUNT_OF(orders) - 1)];
}

static void reference_norm(Trial *t) {
    const Array *x = &t->in[0];
    tn_shape kept = x->shape;
    tn_shape shape = TN_SCALAR;
    for (int i = 0; i < kept.rank; i++) {
        const bool is_reduced = axis_mask(x->shape, t->axes) >> i & 1;
        if (is_reduced) kept.dims[i] = 1;
        if (!is_reduced || t->flags) shape.dims[shape.rank++] = kept.dims[i];
    }
    Array *norms = add_result(t, part_dtype(t->dtype), shape);
    Value *lines = values_for(x->count);
    int64_t *filled = host_alloc((size_t)norms->count * sizeof *filled);
    const int64_t length = norms->count ? x->count / norms->count : 0;
    for (int64_t i = 0; i < x->count; i++) {
        const int64_t line = broadcast_position(kept, x->shape, i);
        lines[line * length + filled[line]++] = x->at[i];
    }
    for (int64_t i = 0; i < norms->count; i++)
        norms->at[i] = norm_of(lines + i * length, length, 1, t->reals[0]);
}

static tn_tensor *call_norm(Trial *t, tn_tensor **x) {
    return tn_norm(x[0], t->axes, t->reals[0], t->flags);
}

static void refuse_norm(Trial *t) {
    (void)t;
    REFUSES(tn_norm(ONES(TN_F32, 2), TN_AXES(1), 2, 0), TN_ERROR_SHAPE, "axis 1");
    REFUSES(tn_norm(ONES(TN_F32, 2), TN_AXES(0), NAN, 0), TN_ERROR_ARGUMENT, "order is NaN");
    REFUSES(tn_norm(ONES(TN_F32, 2), TN_AXES(0), 2, TN_UPPER), TN_ERROR_ARGUMENT, "flag");
}

static void draw_matrix_norm(Trial *t) {
    static const double orders[] = {2, 1, INFINITY, -2, -1, -INFINITY};
    draw_rectangular(t);
    t->flags = one_in(t, 2) ? TN_KEEP_DIMS : 0;
    t->reals[0] = orders[draw_integer(t, 0, COUNT_OF(orders) - 1)];
}

static Array *add_matrix_norms(Trial *t) {
    return add_normwise(t, part_dtype(t->dtype), in_batch(t->flags ? TN_SHAPE(1, 1) : TN_SCALAR),
                        2);
}

static void reference_matrix_norm(Trial *t) {
    const double kind = fabs(t->reals[0]);
    const int64_t m = drawn.m, n = drawn.n;
    const int64_t count = kind == 1 ? n : kind == 2 ? drawn.k : m;
    Array *norms = add_matrix_norms(t);
    Value *terms = values_for(count);
    for (int64_t i = 0; i < drawn.count; i++) {
        const Value *a = t->in[0].at + i * m * n;
        for (int64_t j = 0; j < count; j++)
            terms[j] = kind == 1   ? norm_of(a + j, m, n, 1)
                       : kind == 2 ? drawn.values[i * count + j]
                                   : norm_of(a + j * n, n, 1, 1);
        norms->at[i] = norm_of(terms, count, 1, copysign(INFINITY, t->reals[0]));
    }
}

static void reference_nuclear_norm(Trial *t) {
    Array *norms = add_matrix_norms(t);
    for (int64_t i = 0; i < drawn.count; i++)
        norms->at[i] = norm_of(drawn.values + i * drawn.k, drawn.k, 1, 1);
}

static tn_tensor *call_matrix_norm(Trial *t, tn_tensor **x) {
    return tn_matrix_norm(x[0], t->reals[0], t->flags);
}
static tn_tensor *call_nuclear_norm(Trial *t, tn_tensor **x) {
    return tn_nuclear_norm(x[0], t->flags);
}

static void refuse_matrix_norm(Trial *t) {
    refuse_vectors(t);
    REFUSES(tn_matrix_norm(ONES(TN_F32, 2, 2), 3, 0), TN_ERROR_ARGUMENT, "the order is 3");
}

static const Record records[] = {
    LINALG_RECORD(cholesky, draw_cholesky, refuse_cholesky, 16),
    LINALG_RECORD(qr, draw_qr, refuse_vectors, 16),
    LINALG_RECORD(qr_complete, draw_qr, refuse_vectors, 16),
    LINALG_RECORD(eigh, draw_eigh, refuse_oblongs, 16),
    LINALG_RECORD(svd, draw_rectangular, refuse_vectors, 16),
    LINALG_RECORD(svd_complete, draw_rectangular, refuse_vectors, 32),
    LINALG_RECORD(matrix_norm, draw_matrix_norm, refuse_matrix_norm, 16),
    LINALG_RECORD(nuclear_norm, draw_matrix_norm, refuse_vectors, 16),
    {.name = "norm",
     .dtypes = INEXACTS,
     .draw = draw_norm,
     .call = call_norm,
     .reference = reference_norm,
     .refusals = refuse_norm,
     .ulps = 16,
     .gradient = DIFFERENTIABLE},
};
RECORDS(records)
