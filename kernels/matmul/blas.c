/* The OpenBLAS adapter. It uses only a copy that it has loaded itself, without threads, when a
 * product or a factorization first needed it. Linked in the usual way, OpenBLAS would start threads
 * before main, which spin, raise SIGINT if they cannot start, and never end under a cap on memory.
 * Its bits also depend on its thread count, which is not ours to change in a host's copy. */
#include <cblas.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/kernels.h"

#define OPENBLAS_SONAME "libopenblas.so.0"
#define FUNCTION_IN(library, name) ((__typeof__(name) *)dlsym(library, #name))

/* Each concurrent caller maps a buffer, and OpenBLAS complains on stderr past 128 of them. */
enum { MOST_CALLERS = 48 };

/* LAPACK's Fortran interface, for f32 and f64 alike. The lengths of its strings come last. */
typedef void stedc_fn(const char *vectors, const blasint *n, void *diagonal, void *off_diagonal,
                      void *z, const blasint *z_leading, void *work, const blasint *work_count,
                      blasint *integers, const blasint *integer_count, blasint *info, size_t);
typedef void bdsdc_fn(const char *triangle, const char *vectors, const blasint *n, void *diagonal,
                      void *off_diagonal, void *u, const blasint *u_leading, void *vt,
                      const blasint *vt_leading, void *unused, blasint *unused_integers, void *work,
                      blasint *integers, blasint *info, size_t, size_t);

static struct {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(cblas_dgemm) *dgemm;
    __typeof__(cblas_cgemm) *cgemm, *zgemm;
    __typeof__(openblas_get_num_threads) *threads;
    const char *core;          /* NULL unless all of those can be used */
    stedc_fn *sstedc, *dstedc; /* NULL in a build without LAPACK, as are the next two */
    bdsdc_fn *sbdsdc, *dbdsdc;
} blas;

/* OpenBLAS starts its threads as it loads, as many as the environment says. (Narrowing the affinity
 * mask would stop them too, but it remembers the smallest mask for good.) setenv is not safe beside
 * other threads, so a longer copy stands in for the environment meanwhile. That is never unmapped,
 * as another thread may still be reading it. */
static void *open_without_threads(void) {
    static char one_thread[] = "OPENBLAS_NUM_THREADS=1";
    char **const hosts = environ;
    size_t count = 0;
    while (hosts && hosts[count]) count++;
    char **longer = mmap(NULL, (count + 2) * sizeof *longer, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (longer == MAP_FAILED) return NULL;
    longer[0] = one_thread;
    for (size_t i = 0; i < count; i++) longer[1 + i] = hosts[i];
    __atomic_store_n(&environ, longer, __ATOMIC_RELEASE);
    void *library = dlopen(OPENBLAS_SONAME, RTLD_NOW);
    __atomic_compare_exchange_n(&environ, &longer, hosts, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
    return library;
}

/* The serial build has no locks, and the OpenMP build takes its thread count from each caller. */
static bool find_functions(void *library) {
    __typeof__(openblas_get_parallel) *build = FUNCTION_IN(library, openblas_get_parallel);
    __typeof__(openblas_get_corename) *core = FUNCTION_IN(library, openblas_get_corename);
    blas.sgemm = FUNCTION_IN(library, cblas_sgemm);
    blas.dgemm = FUNCTION_IN(library, cblas_dgemm);
    blas.cgemm = FUNCTION_IN(library, cblas_cgemm);
    blas.zgemm = FUNCTION_IN(library, cblas_zgemm);
    blas.threads = FUNCTION_IN(library, openblas_get_num_threads);
    blas.sstedc = (stedc_fn *)dlsym(library, "sstedc_");
    blas.dstedc = (stedc_fn *)dlsym(library, "dstedc_");
    blas.sbdsdc = (bdsdc_fn *)dlsym(library, "sbdsdc_");
    blas.dbdsdc = (bdsdc_fn *)dlsym(library, "dbdsdc_");
    if (build && core && blas.sgemm && blas.dgemm && blas.cgemm && blas.zgemm && blas.threads &&
        build() == OPENBLAS_THREAD)
        blas.core = core();
    return blas.core;
}

static void load_blas(void) {
    static atomic_bool begun;
    if (atomic_exchange(&begun, true)) return; /* in the child of a fork that came halfway */
    void *hosts = dlopen(OPENBLAS_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    void *library = hosts ? hosts : open_without_threads();
    if (library && (hosts || !find_functions(library))) dlclose(library);
}

/* On a processor newer than itself, OpenBLAS falls back to narrower kernels than ours. */
static bool keeps_up(const char *core) {
    bool avx512 = !strcasecmp(core, "SkylakeX") || !strcasecmp(core, "Cooperlake") ||
                  !strcasecmp(core, "SapphireRapids");
    bool avx2 = avx512 || !strcasecmp(core, "Haswell") || !strcasecmp(core, "Zen");
    return active_isa == ISA_AVX512 ? avx512 : active_isa != ISA_AVX2 || avx2;
}

static bool blas_is_usable(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_blas);
    return blas.core && blas.threads() == 1 && keeps_up(blas.core);
}

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int callers, waiting_forks;
} gate = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0};

static void enter_blas(void) {
    pthread_mutex_lock(&gate.lock);
    while (gate.callers == MOST_CALLERS || gate.waiting_forks)
        pthread_cond_wait(&gate.changed, &gate.lock);
    gate.callers++;
    pthread_mutex_unlock(&gate.lock);
}

static void leave_blas(void) {
    pthread_mutex_lock(&gate.lock);
    gate.callers--;
    pthread_cond_broadcast(&gate.changed);
    pthread_mutex_unlock(&gate.lock);
}

/* A fork waits for the tiles in flight, or its child could inherit a lock that OpenBLAS holds. */
static void close_gate(void) {
    pthread_mutex_lock(&gate.lock);
    gate.waiting_forks++;
    while (gate.callers) pthread_cond_wait(&gate.changed, &gate.lock);
}

static void open_gate(void) {
    gate.waiting_forks--;
    pthread_cond_broadcast(&gate.changed);
    pthread_mutex_unlock(&gate.lock);
}

static void open_gate_in_child(void) {
    gate.waiting_forks = 0;
    pthread_cond_init(&gate.changed, NULL);
    pthread_mutex_unlock(&gate.lock);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(close_gate, open_gate, open_gate_in_child);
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
    return dtype_in(dtype, DTYPES_WIDE_FLOAT | DTYPES_COMPLEX) && problem->m <= INT_MAX &&
           problem->n <= INT_MAX && problem->k <= INT_MAX &&
           layout_of(problem->a, problem->m, problem->k).leading &&
           layout_of(problem->b, problem->k, problem->n).leading &&
           problem->c.row_stride <= INT_MAX && blas_is_usable();
}

static enum CBLAS_TRANSPOSE order_of(blas_layout layout, bool conjugate) {
    if (!conjugate) return layout.order;
    return layout.order == CblasTrans ? CblasConjTrans : CblasConjNoTrans;
}

void blas_multiply(tn_dtype dtype, const matrix_product *problem, bool conjugate_a,
                   bool conjugate_b) {
    static const float singles[] = {0, 0, 1, 0}; /* complex 0 and 1 */
    static const double doubles[] = {0, 0, 1, 0};
    const void *zero = dtype == TN_C64 ? (const void *)singles : doubles;
    const void *one = dtype == TN_C64 ? (const void *)&singles[2] : &doubles[2];
    const matrix_product p = *problem;
    const blas_layout a = layout_of(p.a, p.m, p.k);
    const blas_layout b = layout_of(p.b, p.k, p.n);
    const bool add = p.accumulate || p.bias;
    if (p.bias && !p.accumulate)
        copy_slots[dtype].tile(&p.c, &(matrix){(void *)p.bias, 0, 1}, p.m, p.n);
    enter_blas();
    if (dtype == TN_F32)
        blas.sgemm(CblasRowMajor, a.order, b.order, (blasint)p.m, (blasint)p.n, (blasint)p.k, 1,
                   p.a.data, (blasint)a.leading, p.b.data, (blasint)b.leading, add, p.c.data,
                   (blasint)p.c.row_stride);
    else if (dtype == TN_F64)
        blas.dgemm(CblasRowMajor, a.order, b.order, (blasint)p.m, (blasint)p.n, (blasint)p.k, 1,
                   p.a.data, (blasint)a.leading, p.b.data, (blasint)b.leading, add, p.c.data,
                   (blasint)p.c.row_stride);
    else
        (dtype == TN_C64 ? blas.cgemm : blas.zgemm)(
            CblasRowMajor, order_of(a, conjugate_a), order_of(b, conjugate_b), (blasint)p.m,
            (blasint)p.n, (blasint)p.k, one, p.a.data, (blasint)a.leading, p.b.data,
            (blasint)b.leading, add ? one : zero, p.c.data, (blasint)p.c.row_stride);
    leave_blas();
}

bool lapack_is_usable(void) {
    return blas_is_usable() && blas.sstedc && blas.dstedc && blas.sbdsdc && blas.dbdsdc;
}

/* The workspace starts with the integers, of which either routine needs at most 8 n. */
bool lapack_diagonalize(const lapack_problem *problem) {
    const lapack_problem p = *problem;
    const bool is_single = p.dtype == TN_F32;
    const blasint n = (blasint)p.n;
    const blasint leading = (blasint)p.leading;
    const blasint integer_count = 8 * n;
    const blasint work_count = n * n + 4 * n + 1;
    blasint *integers = p.work;
    void *work = integers + integer_count;
    blasint info = 0;
    enter_blas();
    if (p.right)
        (is_single ? blas.sbdsdc : blas.dbdsdc)("U", "I", &n, p.diagonal, p.off_diagonal, p.left,
                                                &leading, p.right, &leading, work, integers, work,
                                                integers, &info, 1, 1);
    else
        (is_single ? blas.sstedc : blas.dstedc)("I", &n, p.diagonal, p.off_diagonal, p.left,
                                                &leading, work, &work_count, integers,
                                                &integer_count, &info, 1);
    leave_blas();
    return info == 0;
}
