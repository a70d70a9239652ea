/* Cholesky, QR, eigh and SVD. A call that made no vectors makes them here. */
#include <math.h>

#include "autodiff/rule.h"

static const linalg_attributes *attributes_of(const backward *b) { return b->attributes; }

static tn_tensor *halved(tn_tensor *x) { return tn_multiply(x, tn_num(0.5)); }
static tn_tensor *hermitian_sum(tn_tensor *x) { return tn_add(x, adjoint_of(x)); }
static tn_tensor *skew_part(tn_tensor *x) { return halved(tn_subtract(x, adjoint_of(x))); }

/* The lower triangle, with half the diagonal. */
static tn_tensor *lower_half(tn_tensor *x) {
    return tn_matrix_set_diag(tn_matrix_band_part(x, -1, 0), halved(diagonal_of(x, 1)));
}

/* From the gradient of a Hermitian matrix to that of the triangle which was read. */
static tn_tensor *onto_lower_triangle(tn_tensor *gradient) {
    return lower_half(hermitian_sum(gradient));
}

static tn_tensor *solve_upper(tn_tensor *a, tn_tensor *b) {
    const linalg_attributes attributes = {LINALG_SOLVE_TRIANGULAR,
                                          .options = {.upper = true, .nan_if_singular = true}};
    return solve_with(OP_solve_triangular, &attributes, a, b);
}

/* dL = L lower_half(L^-1 dA L^-H), so the gradient is L^-H lower_half(L^H g) L^-1. The upper factor
 * is the lower one of the transpose, transposed. */
static tn_tensor *cholesky_gradient(const backward *b) {
    const bool upper = attributes_of(b)->options.upper;
    tn_tensor *factor = adjoint_of(upper ? tn_transpose(b->result) : b->result);
    tn_tensor *inner =
        lower_half(tn_matmul(factor, upper ? tn_transpose(b->gradient) : b->gradient));
    tn_tensor *gradient =
        onto_lower_triangle(solve_upper(factor, adjoint_of(solve_upper(factor, inner))));
    return upper ? tn_transpose(gradient) : gradient;
}

const rule cholesky_rule = {{{cholesky_gradient, READS_RESULT}}};

/* The gradient of a result after the first, or NULL. */
static tn_tensor *vectors_gradient(const backward *b, size_t index) {
    return attributes_of(b)->wants_vectors ? result_gradient(b, index) : NULL;
}

/* For a square r: (g_q + q M) r^-H, where M is the Hermitian matrix with the lower triangle of
 * r g_r^H - g_q^H q. */
static tn_tensor *tall_qr_gradient(tn_tensor *q, tn_tensor *r, tn_tensor *of_q, tn_tensor *of_r) {
    tn_tensor *m =
        hermitian_sum(lower_half(tn_subtract(times_adjoint(r, of_r), adjoint_times(of_q, q))));
    return adjoint_of(solve_upper(r, adjoint_of(tn_add(of_q, tn_matmul(q, m)))));
}

/* The first k columns decide q. The others of r are q^H times those of a. */
static tn_tensor *qr_gradient(const backward *b) {
    tn_tensor *q = attributes_of(b)->wants_vectors ? result_value(b, 1) : NULL;
    tn_tensor *r = q ? b->result : tn_qr(b->x, &q);
    if (!r) return NULL;
    tn_tensor *of_r = b->gradient ? b->gradient : tn_zeros_like(r);
    tn_tensor *of_q = vectors_gradient(b, 1) ? vectors_gradient(b, 1) : tn_zeros_like(q);
    const int64_t k = r->shape.dims[r->shape.rank - 2];
    if (k == r->shape.dims[r->shape.rank - 1]) return tall_qr_gradient(q, r, of_q, of_r);
    tn_tensor *of_rest = tn_slice(of_r, -1, k, INT64_MAX, 1);
    of_q = tn_add(of_q, times_adjoint(tn_slice(b->x, -1, k, INT64_MAX, 1), of_rest));
    tn_tensor *first =
        tall_qr_gradient(q, tn_slice(r, -1, 0, k, 1), of_q, tn_slice(of_r, -1, 0, k, 1));
    return tn_concat((tn_tensor *[]){first, tn_matmul(q, of_rest)}, 2, -1);
}

const rule qr_rule = {{{qr_gradient, READS_X | READS_RESULT}}};

static tn_tensor *as_row(tn_tensor *values) { return tn_expand_dims(values, -2); }
static tn_tensor *as_column(tn_tensor *values) { return tn_expand_dims(values, -1); }

/* 1 / x, but 0 where x is within the rounding errors of the values. What it multiplies is 0 there
 * too if a gradient exists, so this is what holds an arbitrary basis still. */
static tn_tensor *reciprocal_or_zero(tn_tensor *x, tn_tensor *values, tn_dtype dtype) {
    const double count = (double)values->shape.dims[values->shape.rank - 1];
    tn_tensor *largest = tn_max(tn_abs(tn_stop_gradient(values)), TN_AXES(-1), TN_KEEP_DIMS);
    tn_tensor *noise = tn_multiply(as_row(largest), tn_num(4 * sqrt(count) * epsilon_of(dtype)));
    return cast_if_needed(
        tn_reciprocal(tn_where(tn_less_equal(tn_abs(x), noise), tn_num(INFINITY), x)), dtype);
}

/* Element (i, j) of `terms`, over value j minus value i. */
static tn_tensor *over_gaps(tn_tensor *terms, tn_tensor *values, tn_dtype dtype) {
    return tn_multiply(
        terms, reciprocal_or_zero(tn_subtract(as_row(values), as_column(values)), values, dtype));
}

/* The vectors, each times the gradient of its value. */
static tn_tensor *weighted_vectors(const backward *b, tn_tensor *vectors) {
    if (!b->gradient) return tn_zeros_like(vectors);
    return tn_multiply(vectors, as_row(cast_if_needed(b->gradient, b->x->dtype)));
}

/* V (diag(g_values) + skew(V^H g_V) / gaps) V^H */
static tn_tensor *eigh_gradient(const backward *b) {
    tn_tensor *v = attributes_of(b)->wants_vectors ? result_value(b, 1) : NULL;
    if (!v && !tn_eigh(b->x, &v)) return NULL;
    tn_tensor *of_v = vectors_gradient(b, 1);
    tn_tensor *left = weighted_vectors(b, v);
    if (of_v)
        left = tn_add(
            left, tn_matmul(v, over_gaps(skew_part(adjoint_times(v, of_v)), b->result, v->dtype)));
    return onto_lower_triangle(times_adjoint(left, v));
}

const rule eigh_rule = {{{eigh_gradient, READS_X | READS_RESULT}}};

/* One side of an SVD: its vectors as columns, their gradient, and the first's adjoint times that.
 */
typedef struct {
    tn_tensor *vectors, *gradient, *projected;
} singular_side;

static singular_side side_of(tn_tensor *vectors, tn_tensor *gradient) {
    return (singular_side){vectors, gradient, adjoint_times(vectors, gradient)};
}

/* What of the gradient lies outside the vectors' span, over the singular values. */
static tn_tensor *outside_span(const singular_side *side, tn_tensor *values, tn_dtype dtype) {
    return tn_multiply(tn_subtract(side->gradient, tn_matmul(side->vectors, side->projected)),
                       reciprocal_or_zero(as_row(values), values, dtype));
}

/* With J = skew(U^H g_U) and K = skew(V^H g_V), the gradient is
 * U (diag(g_values) + (J + K) / gaps + (J - K) / sums) V^H, and for a matrix that is not square a
 * term for the longer side. Only turning U and V together meets the gaps. */
static tn_tensor *svd_gradient(const backward *b) {
    const tn_dtype dtype = b->x->dtype;
    tn_tensor *values = b->result;
    tn_tensor *u = attributes_of(b)->wants_vectors ? result_value(b, 1) : NULL;
    tn_tensor *vh = u ? result_value(b, 2) : NULL;
    if (!u && !tn_svd(b->x, &u, &vh)) return NULL;
    tn_tensor *of_u = vectors_gradient(b, 1);
    tn_tensor *of_vh = vectors_gradient(b, 2);
    tn_tensor *product = weighted_vectors(b, u);
    if (!of_u && !of_vh) return tn_matmul(product, vh);

    const singular_side left = side_of(u, of_u ? of_u : tn_zeros_like(u));
    const singular_side right =
        side_of(adjoint_of(vh), adjoint_of(of_vh ? of_vh : tn_zeros_like(vh)));
    tn_tensor *sums = tn_add(as_row(values), as_column(values));
    tn_tensor *inner =
        tn_add(over_gaps(skew_part(tn_add(left.projected, right.projected)), values, dtype),
               tn_multiply(skew_part(tn_subtract(left.projected, right.projected)),
                           reciprocal_or_zero(sums, values, dtype)));
    const int64_t *sides = b->x->shape.dims + b->x->shape.rank - 2;
    product = tn_add(product, tn_matmul(u, inner));
    if (sides[0] > sides[1]) product = tn_add(product, outside_span(&left, values, dtype));
    tn_tensor *gradient = tn_matmul(product, vh);
    if (sides[0] >= sides[1]) return gradient;
    return tn_add(gradient, times_adjoint(u, outside_span(&right, values, dtype)));
}

const rule svd_rule = {{{svd_gradient, READS_X | READS_RESULT}}};
