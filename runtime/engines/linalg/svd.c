/* Reflectors from both sides make the matrix real and bidiagonal, and then carry the singular
 * vectors of that back. */
#include "runtime/engines/linalg/svd.h"

#include <complex.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "runtime/engines/linalg/passes.h"

svd take_svd(const solver *s, arena *scratch, int64_t m, int64_t n, int64_t u_rows) {
    svd d = {.m = m, .n = n, .u_rows = u_rows, .a = take_padded(s, scratch, m, n)};
    d.values = take_condensed(s, scratch, n, true, u_rows);
    d.sums = take_sums(s, scratch, m, n);
    d.v = take_padded(s, scratch, 1, n);
    d.w = take_padded(s, scratch, 1, n);
    d.column = take_padded(s, scratch, 1, m);
    d.left_tau = take_scratch(scratch, n, sizeof(linalg_scalar));
    d.right_tau = take_scratch(scratch, n, sizeof(linalg_scalar));
    if (!u_rows) return d;
    d.u = take_matrix(s, scratch, u_rows, n);
    d.vh_transposed = take_matrix(s, scratch, n, n);
    d.householder = take_householder(s, scratch, m, n, n);
    return d;
}

/* The pass before step k, over the rows from k on. Row k has a pass of its own, which keeps it out
 * of the sums. */
static void prepare_step(const solver *s, const svd *d, int64_t k) {
    reduction_pass pass = {.a = d->a,
                           .first = (size_t)k,
                           .end = (size_t)k + 1,
                           .columns = (size_t)d->n,
                           .v = d->v.data,
                           .w = d->w.data,
                           .sums = d->sums.data};
    pass.pivot_column = (size_t)k;
    pass.tau = k ? d->right_tau[k - 1] : 0;
    pass.column = d->column.data;
    s->kernels->two_sided_pass(&pass);
    pass.first++;
    pass.end = (size_t)d->m;
    run_reduction_pass(s, s->kernels->two_sided_pass, pass, d->sums);
}

/* The reflector's vector u is 1 in row k, and below that the column over (its first element -
 * beta). So w = tau u^H A is tau times row k, less the sums over beta, although they were taken
 * before beta was known. A column so small that they may have underflowed is as good as zero. */
static householder_reflector reflect_column(const solver *s, const svd *d, int64_t k) {
    const double negligible =
        part_dtype(s->dtype) == TN_F32 ? FLT_MIN / FLT_EPSILON : DBL_MIN / DBL_EPSILON;
    const size_t length = (size_t)(d->n - k - 1);
    void *column = address_of(s, d->column, 0, k);
    void *row = address_of(s, d->a, k, k + 1);
    void *w = address_of(s, d->w, 0, k + 1);
    householder_reflector h = s->kernels->make_reflector(column, (size_t)(d->m - k));
    if (fabs(h.beta) < negligible) h.tau = 0;
    write_scalar(s, address_of(s, d->w, 0, k), 0);
    memcpy(w, row, length * s->size);
    s->kernels->scale(w, h.tau, length);
    if (h.tau == 0) return h;
    s->kernels->add_multiple(w, -1 / h.beta, address_of(s, d->sums, 0, k + 1), length);
    s->kernels->add_multiple(row, -1, w, length);
    return h;
}

static void bidiagonalize(const solver *s, svd *d) {
    const int64_t padded = round_up(d->n, ROW_PADDING);
    zero_block(s, d->v, 1, padded);
    zero_block(s, d->w, 1, padded);
    zero_block(s, d->sums, 1, padded);
    zero_block(s, d->column, 1, d->m);
    for (int64_t k = 0; k < d->n; k++) {
        prepare_step(s, d, k);
        const householder_reflector left = reflect_column(s, d, k);
        d->values.diagonal[k] = left.beta;
        d->left_tau[k] = left.tau;
        if (k + 1 == d->n) break;
        const size_t length = (size_t)(d->n - k - 1);
        void *row = address_of(s, d->a, k, k + 1);
        const householder_reflector right = s->kernels->make_reflector(row, length);
        d->values.off_diagonal[k] = right.beta;
        d->right_tau[k] = right.tau;
        write_scalar(s, address_of(s, d->v, 0, k), 0);
        memcpy(address_of(s, d->v, 0, k + 1), row, length * s->size);
    }
    const int64_t last = d->n - 1;
    copy_block(s, transposed(block_at(s, d->a, last, last)), block_at(s, d->column, 0, last), 1,
               d->m - last);
}

bool compute_svd(const solver *s, svd *d) {
    const int64_t n = d->n;
    bidiagonalize(s, d);
    if (!diagonalize(&d->values)) return false;
    if (!d->u_rows) return true;
    const reflectors left = {d->a, d->left_tau, d->m, n};
    const reflectors right = {transposed(block_at(s, d->a, 0, 1)), d->right_tau, n - 1, n - 1};
    write_vectors(s, &d->values, &d->values.left, d->u, d->u_rows);
    write_vectors(s, &d->values, &d->values.right, d->vh_transposed, n);
    apply_reflectors(s, &left, APPLY_Q, d->u, n, &d->householder);
    apply_reflectors(s, &right, APPLY_Q, block_at(s, d->vh_transposed, 1, 0), n, &d->householder);
    return true;
}

/* A wide matrix is decomposed transposed. A much taller one is first reduced to the R of its QR. */
outcome find_svd(const solver *s, const problem *p, arena *scratch) {
    const bool is_wide = p->m < p->n;
    const int64_t m = most(p->m, p->n);
    const int64_t n = least(p->m, p->n);
    const bool starts_with_qr = m > 32 && m - n > n / 2;
    svd d = take_svd(s, scratch, starts_with_qr ? n : m, n, p->results[1] ? m : 0);
    reflectors q = {starts_with_qr ? take_matrix(s, scratch, m, n) : d.a, NULL, m, n};
    householder_space w = {0};
    if (starts_with_qr) {
        q.tau = take_scratch(scratch, n, sizeof *q.tau);
        w = take_householder(s, scratch, m, n, n);
    }
    if (!scratch->base) return SOLVED;
    int exponent;
    (starts_with_qr ? copy_block : copy_padded)(s, q.vectors, is_wide ? transposed(p->a) : p->a, m,
                                                n);
    if (!scale_near_one(s, q.vectors, m, n, &exponent)) {
        fill_with_nans(&d.values.real, p->results[0], n);
        fill_with_nans(s, p->results[1], p->m * n);
        fill_with_nans(s, p->results[2], n * p->n);
        return p->options.for_rank ? NOT_FINITE : SOLVED;
    }
    if (starts_with_qr) {
        factor_qr(s, &q, n, &w);
        copy_padded(s, d.a, q.vectors, n, n);
        zero_below_diagonal(s, d.a, n, n);
    }
    if (!compute_svd(s, &d)) return NOT_CONVERGED;
    write_values(&d.values, p->results[0], p->options.for_rank ? 0 : exponent);
    if (!p->results[1]) return SOLVED;
    if (starts_with_qr) apply_reflectors(s, &q, APPLY_Q, d.u, n, &w);
    copy_block(s, dense_matrix(p->results[1], n), is_wide ? d.vh_transposed : d.u, p->m, n);
    copy_block(s, dense_matrix(p->results[2], p->n), transposed(is_wide ? d.u : d.vh_transposed), n,
               p->n);
    return SOLVED;
}
