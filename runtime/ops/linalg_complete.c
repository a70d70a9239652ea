/* QR and SVD with square unitary factors: the reduced ones, with their bases completed. */
#include "runtime/core/dispatch.h"
#include "runtime/ops/linalg.h"

static tn_tensor *with_zero_rows(tn_tensor *x, int64_t rows) {
    tn_shape missing = x->shape;
    missing.dims[missing.rank - 2] = rows - x->shape.dims[missing.rank - 2];
    return tn_concat((tn_tensor *[]){x, tn_zeros(x->dtype, missing)}, 2, -2);
}

/* A square basis whose first columns span the same as those of q. It is a constant to every tape.
 */
static tn_tensor *square_basis(tn_tensor *q, int64_t rows) {
    const linalg_attributes attributes = {LINALG_QR, .options.square_q = true,
                                          .wants_vectors = true};
    tn_tensor *factors[LINALG_RESULTS];
    tn_shape square = q->shape;
    square.dims[square.rank - 1] = rows;
    if (!q->count) return tn_broadcast_to(tn_eye(q->dtype, rows, rows), square);
    DISPATCH_SEVERAL(OP_qr, &attributes, factors, tn_stop_gradient(q));
    return factors[1];
}

/* As q moves from q0, the other columns N must stay orthonormal and orthogonal to it. Those of
 * N - (q + q0) (I + q^H q0)^-1 q^H N do, and here they are N. */
static tn_tensor *completed(tn_tensor *q) {
    if (!q) return NULL;
    const int64_t rows = q->shape.dims[q->shape.rank - 2];
    const int64_t columns = q->shape.dims[q->shape.rank - 1];
    if (rows == columns) return q;
    tn_tensor *rest = tn_slice(square_basis(q, rows), -1, columns, rows, 1);
    tn_tensor *start = tn_stop_gradient(q);
    tn_tensor *sums = tn_add(tn_eye(q->dtype, columns, columns), adjoint_times(q, start));
    tn_tensor *drift = tn_matmul(tn_add(q, start), tn_solve(sums, adjoint_times(q, rest)));
    return tn_concat((tn_tensor *[]){q, tn_subtract(rest, drift)}, 2, -1);
}

tn_tensor *tn_qr_complete(tn_tensor *a, tn_tensor **q) {
    composite c;
    composite_begin(&c, "qr_complete");
    tn_tensor *basis = NULL;
    tn_tensor *r = tn_qr(a, q ? &basis : NULL);
    if (r) r = with_zero_rows(r, a->shape.dims[a->shape.rank - 2]);
    if (q && r && !(basis = completed(basis))) r = NULL;
    deliver_results(r ? &basis : NULL, 1, NULL, q);
    return composite_end(&c, r);
}

tn_tensor *tn_svd_complete(tn_tensor *a, tn_tensor **u, tn_tensor **vh) {
    composite c;
    composite_begin(&c, "svd_complete");
    tn_tensor *left = NULL;
    tn_tensor *right = NULL;
    tn_tensor *values = tn_svd(a, u ? &left : NULL, vh ? &right : NULL);
    if (u && values && !(left = completed(left))) values = NULL;
    if (vh && values && !(right = tn_copy(tn_transpose(completed(tn_transpose(right))))))
        values = NULL;
    deliver_results(values ? &left : NULL, 1, NULL, u);
    deliver_results(values ? &right : NULL, 1, NULL, vh);
    return composite_end(&c, values);
}
