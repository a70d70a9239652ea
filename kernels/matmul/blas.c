/* The OpenBLAS adapter. Its results depend on its thread count, and its pool would compete with
 * ours, so it runs on one thread for as long as any of our products is in flight. */
#include <cblas.h>
#include <limits.h>
#include <pthread.h>
#include <strings.h>

#include "kernels/kernels.h"

/* Each concurrent caller maps a buffer, and OpenBLAS complains on stderr past 128 of them. */
enum { MOST_CALLERS = 48 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t vacancy;
    int callers, host_threads;
} gate = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0};

static void hold_gate(void) { pthread_mutex_lock(&gate.lock); }
static void release_gate(void) { pthread_mutex_unlock(&gate.lock); }

static void reset_gate_in_child(void) {
    gate.callers = 0;
    pthread_cond_init(&gate.vacancy, NULL);
    release_gate();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(hold_gate, release_gate, reset_gate_in_child);
}

static void enter_blas(void) {
    const int most = openblas_get_parallel() ? MOST_CALLERS : 1; /* a serial build has no locks */
    hold_gate();
    while (gate.callers >= most) pthread_cond_wait(&gate.vacancy, &gate.lock);
    if (gate.callers++ == 0) {
        gate.host_threads = openblas_get_num_threads();
        if (gate.host_threads > 1) openblas_set_num_threads(1);
    }
    release_gate();
}

static void leave_blas(void) {
    hold_gate();
    if (--gate.callers == 0 && gate.host_threads > 1) openblas_set_num_threads(gate.host_threads);
    pthread_cond_signal(&gate.vacancy);
    release_gate();
}

/* On a processor newer than itself, OpenBLAS falls back to narrower kernels than ours. */
static bool blas_keeps_up(void) {
    const char *core = openblas_get_corename();
    bool avx512 = !strcasecmp(core, "SkylakeX") || !strcasecmp(core, "Cooperlake") ||
                  !strcasecmp(core, "SapphireRapids");
    bool avx2 = avx512 || !strcasecmp(core, "Haswell") || !strcasecmp(core, "Zen");
    return active_isa == ISA_AVX512 ? avx512 : active_isa != ISA_AVX2 || avx2;
}

typedef struct {
    enum CBLAS_TRANSPOSE order;
    ptrdiff_t leading; /* 0 if BLAS cannot address the matrix */
} blas_layout;

static blas_layout layout_of(matrix m, size_t rows, size_t columns) {
    if (m.column_stride == 1 && m.row_stride >= (ptrdiff_t)columns && m.row_stride <= INT_MAX)
        return (blas_layout){CblasNoTrans, m.row_stride};
    if (m.row_stride == 1 && m.column_stride >= (ptrdiff_t)rows && m.column_stride <= INT_MAX)
        return (blas_layout){CblasTrans, m.column_stride};
    return (blas_layout){CblasNoTrans, 0};
}

bool blas_takes(tn_dtype dtype, const matrix_product *problem) {
    return (dtype == TN_F32 || dtype == TN_F64) && problem->m <= INT_MAX && problem->n <= INT_MAX &&
           problem->k <= INT_MAX && layout_of(problem->a, problem->m, problem->k).leading &&
           layout_of(problem->b, problem->k, problem->n).leading &&
           problem->c.row_stride <= INT_MAX && blas_keeps_up();
}

void blas_multiply(tn_dtype dtype, const matrix_product *problem) {
    const matrix_product p = *problem;
    const blas_layout a = layout_of(p.a, p.m, p.k);
    const blas_layout b = layout_of(p.b, p.k, p.n);
    const bool add = p.accumulate || p.bias;
    if (p.bias && !p.accumulate)
        copy_slots[dtype].tile(&p.c, &(matrix){(void *)p.bias, 0, 1}, p.m, p.n);
    enter_blas();
    if (dtype == TN_F32)
        cblas_sgemm(CblasRowMajor, a.order, b.order, (blasint)p.m, (blasint)p.n, (blasint)p.k, 1,
                    p.a.data, (blasint)a.leading, p.b.data, (blasint)b.leading, add, p.c.data,
                    (blasint)p.c.row_stride);
    else
        cblas_dgemm(CblasRowMajor, a.order, b.order, (blasint)p.m, (blasint)p.n, (blasint)p.k, 1,
                    p.a.data, (blasint)a.leading, p.b.data, (blasint)b.leading, add, p.c.data,
                    (blasint)p.c.row_stride);
    leave_blas();
}
