/* Linear algebra beside OpenBLAS. On ill-conditioned matrices, each residual must be within a small
 * factor of the one that LAPACK leaves. LAPACK's matrices are the transposes of ours. */
#include <dlfcn.h>

#include "test/harness/harness.h"

#define SONAME "libopenblas.so.0"

/* Fortran takes every argument by address, and then the length of each string. */
typedef void routine(void *, void *, void *, void *, void *, void *, void *, void *, void *, void *,
                     void *, void *, void *, void *, size_t, size_t);

static void call_lapack(const char *name, int count, void *given[]) {
    void *library = dlopen(SONAME, RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    int info = -1;
    void *a[14];
    for (int i = 0; i < 14; i++) a[i] = i < count ? given[i] : i == count ? &info : (void *)1;
    ((routine *)dlsym(library, name))(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9],
                                      a[10], a[11], a[12], a[13], 1, 1);
    ck_assert_msg(info == 0, "%s gave %d", name, info);
}
#define LAPACK(name, ...)                                                                          \
    call_lapack(#name "_", COUNT_OF(((void *[]){__VA_ARGS__})), (void *[]){__VA_ARGS__})

/* A matrix that LAPACK may overwrite, at tn_mutable_data. */
static tn_tensor *by_columns(tn_tensor *x) { return tn_transpose(tn_copy(tn_transpose(x))); }
#define DATA tn_mutable_data

static double size_of(tn_tensor *x) { return tn_item(tn_norm(x, TN_ALL_AXES, 2, 0)); }

static double residual(tn_tensor *left, tn_tensor *right, tn_tensor *whole) {
    return size_of(tn_subtract(tn_matmul(left, right), whole)) / (size_of(left) * size_of(right));
}

static double loss_of_orthogonality(tn_tensor *q) {
    return residual(tn_transpose(q), q, tn_eye(TN_F64, tn_dim(q, 1), tn_dim(q, 1)));
}

#define EXPECT_WITHIN(factor, ours, theirs)                                                        \
    ck_assert_msg((ours) <= (factor) * (theirs), "%s is %g, and LAPACK's %g", #ours, ours, theirs)
#define EXPECT_AS_SMALL(ours, theirs) EXPECT_WITHIN(3, ours, theirs)

typedef struct {
    int n, work_count;
    tn_tensor *a, *positive, *b; /* both with a condition of 1e13 */
    void *work, *integers;
} Problem;

static Problem draw_problem(int n, int round) {
    tn_rng rng = tn_rng_from_seed((uint64_t)n + 1000 * (uint64_t)round);
    tn_tensor *u, *v;
    tn_qr(tn_random_normal(&rng, TN_F64, TN_SHAPE(n, n), 0, 1), &u);
    tn_qr(tn_random_normal(&rng, TN_F64, TN_SHAPE(n, n), 0, 1), &v);
    tn_tensor *scaled =
        tn_multiply(u, tn_exp(tn_linspace(SCALAR(TN_F64, 0), SCALAR(TN_F64, -30), n)));
    tn_tensor *half = tn_matmul(scaled, tn_transpose(u));
    Problem p = {n,
                 5 * n * n + 100 * n,
                 tn_matmul(scaled, v),
                 tn_add(half, tn_transpose(half)),
                 tn_random_normal(&rng, TN_F64, TN_SHAPE(n, n), 0, 1),
                 NULL,
                 NULL};
    p.work = host_alloc((size_t)p.work_count * sizeof(double));
    p.integers = host_alloc((size_t)p.work_count * sizeof(int));
    return p;
}

static void compare_solves(Problem p) {
    tn_tensor *x = by_columns(p.b);
    LAPACK(dgesv, &p.n, &p.n, DATA(by_columns(p.a)), &p.n, p.integers, DATA(x), &p.n);
    EXPECT_AS_SMALL(residual(p.a, tn_solve(p.a, p.b), p.b), residual(p.a, x, p.b));
}

/* One small problem's residual is under one rounding, and varies threefold. So these are sums. */
static void compare_least_squares(int n) {
    double ours = 0, theirs = 0;
    for (int round = 0; round < 1 + 200 / n; round++) {
        Problem p = draw_problem(n, round);
        int columns = n / 2;
        tn_tensor *tall = tn_slice(p.a, 1, 0, columns, 1);
        tn_tensor *b = tn_matmul(tall, tn_slice(p.b, 0, 0, columns, 1)), *x = by_columns(b);
        LAPACK(dgels, "N", &n, &columns, &n, DATA(by_columns(tall)), &n, DATA(x), &n, p.work,
               &p.work_count);
        ours += residual(tall, tn_least_squares(tall, b), b);
        theirs += residual(tall, tn_slice(x, 0, 0, columns, 1), b);
    }
    EXPECT_WITHIN(2, ours, theirs);
}

static void compare_factors(Problem p) {
    tn_tensor *theirs = by_columns(p.positive);
    LAPACK(dpotrf, "L", &p.n, DATA(theirs), &p.n);
    theirs = tn_matrix_band_part(theirs, -1, 0);
    tn_tensor *l = tn_cholesky(p.positive, 0);
    EXPECT_AS_SMALL(residual(l, tn_transpose(l), p.positive),
                    residual(theirs, tn_transpose(theirs), p.positive));

    tn_tensor *q, *their_q = by_columns(p.a), *tau = ONES(TN_F64, p.n);
    tn_tensor *r = tn_qr(p.a, &q);
    LAPACK(dgeqrf, &p.n, &p.n, DATA(their_q), &p.n, DATA(tau), p.work, &p.work_count);
    theirs = tn_matrix_band_part(their_q, 0, -1);
    LAPACK(dorgqr, &p.n, &p.n, &p.n, DATA(their_q), &p.n, DATA(tau), p.work, &p.work_count);
    EXPECT_WITHIN(2, residual(q, r, p.a), residual(their_q, theirs, p.a));
    EXPECT_WITHIN(2, loss_of_orthogonality(q), loss_of_orthogonality(their_q));
}

static void compare_spectra(Problem p) {
    tn_tensor *u, *vh, *their_u = by_columns(p.positive), *their_vh = by_columns(p.a);
    tn_tensor *values = tn_eigh(p.positive, &u), *theirs = ONES(TN_F64, p.n);
    LAPACK(dsyevd, "V", "L", &p.n, DATA(their_u), &p.n, DATA(theirs), p.work, &p.work_count,
           p.integers, &p.work_count);
    EXPECT_AS_SMALL(residual(p.positive, u, tn_multiply(u, values)),
                    residual(p.positive, their_u, tn_multiply(their_u, theirs)));
    EXPECT_AS_SMALL(loss_of_orthogonality(u), loss_of_orthogonality(their_u));

    values = tn_svd(p.a, &u, &vh);
    LAPACK(dgesdd, "S", &p.n, &p.n, DATA(by_columns(p.a)), &p.n, DATA(theirs), DATA(their_u), &p.n,
           DATA(their_vh), &p.n, p.work, &p.work_count, p.integers);
    EXPECT_AS_SMALL(residual(tn_multiply(u, values), vh, p.a),
                    residual(tn_multiply(their_u, theirs), their_vh, p.a));
    EXPECT_AS_SMALL(loss_of_orthogonality(u), loss_of_orthogonality(their_u));
    EXPECT_AS_SMALL(loss_of_orthogonality(vh), loss_of_orthogonality(their_vh));
}

/* In round 0 the host has OpenBLAS first, with threads, and Tenon must do without it. In round 1,
 * Tenon loads it for a large matrix. */
LOOP_TEST(residuals_are_as_small_as_lapacks, 2) {
    const int sides[] = {12, 70, 170};
    setenv("OPENBLAS_THREAD_TIMEOUT", "4", 1);
    if (_i == 0) ck_assert(dlopen(SONAME, RTLD_NOW));
    if (_i == 1) ck_assert(tn_eigh(tn_eye(TN_F32, 170, 170), &(tn_tensor *){0}));
    for (int i = 0; i < COUNT_OF(sides); i++) {
        const Problem p = draw_problem(sides[i], 0);
        compare_solves(p);
        compare_least_squares(sides[i]);
        compare_factors(p);
        compare_spectra(p);
    }
}

TEST(small_matrices_do_not_load_it) {
    const Problem p = draw_problem(100, 0);
    ck_assert(tn_svd(p.a, &(tn_tensor *){0}, NULL) && tn_solve(p.a, p.b));
    ck_assert(!dlopen(SONAME, RTLD_LAZY | RTLD_NOLOAD));
}
