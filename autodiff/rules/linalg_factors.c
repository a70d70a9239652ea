/* Cholesky and QR. A call that made no q makes it here. */
#include "autodiff/rules/linalg_factors.h"

static const linalg_attributes *attributes_of(const backward *b) { return b->attributes; }

static tn_tensor *hermitian_sum(tn_tensor *x) { return tn_add(x, adjoint_of(x)); }

/* The lower triangle, with half the diagonal. */
static tn_tensor *lower_half(tn_tensor *x) {
    return tn_matrix_set_diag(tn_matrix_band_part(x, -1, 0), halved(diagonal_of(x, 1)));
}

tn_tensor *onto_lower_triangle(tn_tensor *gradient) { return lower_half(hermitian_sum(gradient)); }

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

bool made_vectors(const backward *b) { return attributes_of(b)->wants_vectors; }

tn_tensor *vectors_gradient(const backward *b, size_t index) {
    return made_vectors(b) ? result_gradient(b, index) : NULL;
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
    tn_tensor *q = made_vectors(b) ? result_value(b, 1) : NULL;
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
