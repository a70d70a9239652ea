/* Hermitian eigenproblems: reflectors make the matrix real and tridiagonal, and then carry the
 * eigenvectors of that back. The work is on the transpose, whose upper triangle is the given lower
 * one, so that each reflector lies along a row. */
#include <complex.h>
#include <string.h>

#include "runtime/engines/linalg/diagonalize.h"
#include "runtime/engines/linalg/householder.h"
#include "runtime/engines/linalg/passes.h"

typedef struct {
    int64_t n, rows; /* the second with padding */
    matrix a, sums;
    matrix vectors; /* three padded rows */
    linalg_scalar *tau;
} tridiagonalization;

/* The upper triangle, with a real diagonal, mirrored within the blocks on the diagonal. Zeros fill
 * the rest. */
static void load_hermitian(const solver *s, const tridiagonalization *t, matrix upper) {
    const int64_t n = t->n;
    zero_block(s, t->a, t->rows, t->a.row_stride);
    for (int64_t top = 0; top < n; top += ROW_PADDING) {
        const int64_t end = least(top + ROW_PADDING, n);
        copy_block(s, block_at(s, t->a, top, top), block_at(s, upper, top, top), end - top,
                   n - top);
        for (int64_t i = top; i < end; i++) {
            for (int64_t j = top; j <= i; j++) {
                const linalg_scalar x = read_scalar(s, address_of(s, t->a, j, i));
                write_scalar(s, address_of(s, t->a, i, j), i == j ? creal(x) : conj(x));
            }
        }
    }
}

/* With G = I - tau v^H v for a row v, G^H A G is A - v^H w - w^H v, where
 * w = conj(tau) v A - |tau|^2 (v A v^H) v / 2. Each step leaves that update to the next one's pass,
 * which first brings its own row up to date. */
static void tridiagonalize(const solver *s, const tridiagonalization *t, condensed *c) {
    const linalg_kernels *kernels = s->kernels;
    const int64_t n = t->n;
    matrix v = t->vectors;
    matrix next = block_at(s, t->vectors, 1, 0);
    const matrix w = block_at(s, t->vectors, 2, 0);
    zero_block(s, t->vectors, 3, t->vectors.row_stride);
    for (int64_t k = 0; k < n; k++) {
        void *row = address_of(s, t->a, k, k);
        void *own_v = address_of(s, v, 0, k);
        void *own_w = address_of(s, w, 0, k);
        kernels->add_multiple(row, -conj(read_scalar(s, own_v)), own_w, (size_t)(n - k));
        kernels->add_multiple(row, -conj(read_scalar(s, own_w)), own_v, (size_t)(n - k));
        c->diagonal[k] = creal(read_scalar(s, row));
        if (k + 1 == n) break;
        write_scalar(s, own_v, 0);
        write_scalar(s, own_w, 0);

        const size_t length = (size_t)(n - k - 1);
        void *tail = address_of(s, next, 0, k + 1);
        const householder_reflector h =
            kernels->make_reflector(address_of(s, t->a, k, k + 1), length);
        c->off_diagonal[k] = h.beta;
        t->tau[k] = h.tau;
        write_scalar(s, address_of(s, next, 0, k), 0);
        memcpy(tail, address_of(s, t->a, k, k + 1), length * s->size);
        run_reduction_pass(s, kernels->hermitian_pass,
                           (reduction_pass){.a = t->a,
                                            .first = (size_t)(k + 1) / PASS_ROWS * PASS_ROWS,
                                            .end = (size_t)t->rows,
                                            .columns = (size_t)n,
                                            .v = v.data,
                                            .w = w.data,
                                            .next = next.data},
                           t->sums);

        own_w =
            memcpy(address_of(s, w, 0, k + 1), address_of(s, t->sums, 0, k + 1), length * s->size);
        kernels->scale(own_w, conj(h.tau), length);
        kernels->add_multiple(own_w, -creal(h.tau * kernels->dot(tail, own_w, length)) / 2, tail,
                              length);
        const matrix finished = v;
        v = next;
        next = finished;
    }
}

outcome find_eigh(const solver *s, const problem *p, arena *scratch) {
    const int64_t n = p->n;
    const matrix vectors = dense_matrix(p->results[1], n);
    tridiagonalization t = {.n = n, .rows = round_up(n, PASS_ROWS)};
    t.a = take_padded(s, scratch, t.rows, n);
    t.sums = take_sums(s, scratch, t.rows, n);
    t.vectors = take_padded(s, scratch, 3, n);
    t.tau = take_scratch(scratch, n, sizeof *t.tau);
    condensed c = take_condensed(s, scratch, n, false, vectors.data);
    const householder_space w = take_householder(s, scratch, n, n, n);
    if (!scratch->base) return SOLVED;
    int exponent;
    load_hermitian(s, &t, transposed(p->a));
    if (!scale_near_one(s, t.a, n, t.a.row_stride, &exponent)) {
        fill_with_nans(&c.real, p->results[0], n);
        fill_with_nans(s, vectors.data, n * n);
        return SOLVED;
    }
    tridiagonalize(s, &t, &c);
    if (!diagonalize(&c)) return NOT_CONVERGED;
    write_values(&c, p->results[0], exponent);
    if (!vectors.data) return SOLVED;
    write_vectors(s, &c, &c.left, vectors, n);
    const reflectors q = {transposed(block_at(s, t.a, 0, 1)), t.tau, n - 1, n - 1};
    apply_reflectors(s, &q, APPLY_Q, block_at(s, vectors, 1, 0), n, &w);
    return SOLVED;
}
