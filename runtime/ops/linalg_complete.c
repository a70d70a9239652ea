/* QR and SVD with square unitary factors: the reduced ones, with their bases completed. */
#include "runtime/core/dispatch.h"
#include "runtime/ops/linalg.h"

static tn_tensor *padded_to(tn_tensor *x, int from_the_end, int64_t size) {
    if (!x) return NULL;
    tn_shape missing = x->shape;
    missing.dims[missing.rank - from_the_end] = size - x->shape.dims[missing.rank - from_the_end];
    return tn_concat((tn_tensor *[]){x, tn_zeros(x->dtype, missing)}, 2, -from_the_end);
}

/* The QR of q beside columns of zeros supplies the rest, N. As q moves, N must stay orthonormal and
 * orthogonal to it. With C = q^H N, which is 0 here, N - q C + N C^H C / 2 does to second order. */
static tn_tensor *completed(tn_tensor *q) {
    if (!q) return NULL;
    const int64_t rows = q->shape.dims[q->shape.rank - 2];
    const int64_t columns = q->shape.dims[q->shape.rank - 1];
    if (rows == columns) return q;
    tn_tensor *square;
    tn_qr(padded_to(tn_stop_gradient(q), 1, rows), &square);
    tn_tensor *rest = tn_slice(square, -1, columns, rows, 1);
    tn_tensor *overlap = adjoint_times(q, rest);
    tn_tensor *drift = tn_subtract(tn_multiply(times_adjoint(rest, overlap), tn_num(0.5)), q);
    return tn_concat((tn_tensor *[]){q, tn_add(rest, tn_matmul(drift, overlap))}, 2, -1);
}

tn_tensor *tn_qr_complete(tn_tensor *a, tn_tensor **q) {
    composite c;
    composite_begin(&c, "qr_complete");
    tn_tensor *basis = NULL;
    tn_tensor *r = tn_qr(a, q ? &basis : NULL);
    if (r) r = padded_to(r, 2, a->shape.dims[a->shape.rank - 2]);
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
