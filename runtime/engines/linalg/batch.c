#include <complex.h>
#include <math.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/linalg/diagonalize.h"
#include "runtime/engines/move.h"

enum { MOST_SMALL_PER_TASK = 1024, TASK_WORK = 4 * WORK_PER_THREAD, OUTCOMES = NOT_CONVERGED + 1 };

static algorithm_fn *const algorithms[] = {
    [LINALG_SOLVE] = solve_by_lu,
    [LINALG_SOLVE_TRIANGULAR] = solve_by_substitution,
    [LINALG_CHOLESKY] = find_cholesky,
    [LINALG_DETERMINANT] = find_determinant,
    [LINALG_LOG_DETERMINANT] = find_log_determinant,
    [LINALG_LEAST_SQUARES] = find_least_squares,
    [LINALG_QR] = find_qr,
    [LINALG_EIGH] = find_eigh,
    [LINALG_SVD] = find_svd,
};

typedef struct {
    linalg_job job;
    solver s;
    problem first;
    small_kernel *small; /* NULL unless the matrices go one to a lane */
    int64_t count, per_task;
    size_t result_bytes[LINALG_RESULTS]; /* for each matrix */
    char *scratch;
    size_t scratch_bytes;          /* for each worker */
    _Atomic int64_t first_failure; /* its index times OUTCOMES, plus its outcome */
} plan;

static matrix matrix_in(const tn_tensor *x, int64_t index) {
    const int64_t rank = x->shape.rank;
    int64_t offset = 0;
    for (int64_t axis = rank - 3; index; axis--) {
        offset += index % x->shape.dims[axis] * x->strides[axis];
        index /= x->shape.dims[axis];
    }
    return (matrix){element_at(x, offset), x->strides[rank - 2], x->strides[rank - 1]};
}

static problem problem_at(const plan *p, int64_t index) {
    problem own = p->first;
    own.a = matrix_in(p->job.a, index);
    if (p->job.b) own.b = matrix_in(p->job.b, index);
    for (int i = 0; i < LINALG_RESULTS; i++)
        if (p->job.results[i])
            own.results[i] = (char *)p->job.results[i]->data + (size_t)index * p->result_bytes[i];
    return own;
}

static void run_one(plan *p, int64_t index, char *scratch) {
    const problem own = problem_at(p, index);
    const outcome result = algorithms[p->job.algorithm](&p->s, &own, &(arena){scratch, 0});
    if (LIKELY(result == SOLVED)) return;
    const int64_t failure = index * OUTCOMES + result;
    int64_t known = atomic_load(&p->first_failure);
    while (failure < known && !atomic_compare_exchange_weak(&p->first_failure, &known, failure)) {
    }
}

/* The kernel leaves determinants in the place of their signs. */
static void split_determinants(const solver *s, const problem *first, int64_t count) {
    const solver real = solver_for(part_dtype(s->dtype));
    for (size_t i = 0; i < (size_t)count; i++) {
        void *sign = (char *)first->results[1] + i * s->size;
        const linalg_scalar d = read_scalar(s, sign);
        const double size = cimag(d) == 0 ? fabs(creal(d)) : cabs(d);
        write_scalar(&real, (char *)first->results[0] + i * real.size, log(size));
        write_scalar(s, sign, d / size);
    }
}

/* A matrix that fails in its lane is done again alone, by the code that scales and reports. */
static void run_small(plan *p, int64_t first, int64_t count, char *scratch) {
    const problem own = problem_at(p, first);
    const bool takes_logarithms = p->job.algorithm == LINALG_LOG_DETERMINANT;
    bool failed[MOST_SMALL_PER_TASK];
    const bool any_failed =
        p->small(&(small_batch){(size_t)count, (size_t)own.n, (size_t)own.columns, own.a.data,
                                own.b.data, own.results[takes_logarithms], own.options.upper,
                                own.options.unit_diagonal, failed},
                 scratch);
    if (takes_logarithms) split_determinants(&p->s, &own, count);
    for (int64_t i = 0; any_failed && i < count; i++)
        if (failed[i]) run_one(p, first + i, scratch);
}

static void run_task(void *context, int64_t task, int worker) {
    plan *p = context;
    char *scratch = p->scratch + (size_t)worker * p->scratch_bytes;
    const int64_t first = task * p->per_task;
    const int64_t count = least(p->per_task, p->count - first);
    if (p->small) run_small(p, first, count, scratch);
    for (int64_t i = 0; !p->small && i < count; i++) run_one(p, first + i, scratch);
}

/* The choice ignores the size of the batch, so that no matrix's result depends on its neighbours.
 */
static small_kernel *small_kernel_for(const plan *p) {
    if (p->first.n > MOST_SMALL_SIDE || p->first.columns > MOST_SMALL_SIDE) return NULL;
    switch (p->job.algorithm) {
    case LINALG_SOLVE: return p->s.kernels->small_solve;
    case LINALG_SOLVE_TRIANGULAR: return p->s.kernels->small_solve_triangular;
    case LINALG_CHOLESKY: return p->s.kernels->small_cholesky;
    case LINALG_DETERMINANT:
    case LINALG_LOG_DETERMINANT: return p->s.kernels->small_determinant;
    default: return NULL;
    }
}

static bool wants_lapack(const plan *p) {
    const linalg_algorithm algorithm = p->job.algorithm;
    const int64_t side = least(p->first.m, p->first.n);
    return side >= tuned_lapack_least_side && side <= MOST_LAPACK_SIDE &&
           (algorithm == LINALG_LEAST_SQUARES ||
            ((algorithm == LINALG_EIGH || algorithm == LINALG_SVD) && p->job.results[1]));
}

static tn_status report_failure(const plan *p, const char *function) {
    static const char *const faults[] = {[SINGULAR] = "is singular",
                                         [INDEFINITE] = "is not positive definite",
                                         [NOT_FINITE] = "has an infinity or a NaN",
                                         [NOT_CONVERGED] = "did not converge"};
    const char *fault = faults[p->first_failure % OUTCOMES];
    int64_t index = p->first_failure / OUTCOMES;
    tn_shape place = p->job.a->shape;
    place.rank -= 2;
    if (!place.rank) return fail(function, TN_ERROR_RANGE, "the matrix %s", fault);
    for (int64_t axis = place.rank - 1; axis >= 0; axis--) {
        const int64_t size = place.dims[axis];
        place.dims[axis] = index % size;
        index /= size;
    }
    return fail(function, TN_ERROR_RANGE, "matrix %s of the batch %s", SHAPE_TEXT(place), fault);
}

/* In the pool's units, roughly. */
static double work_of_each(const plan *p) {
    const double m = (double)p->first.m;
    const double n = (double)p->first.n;
    const double products = m * n * (fmin(m, n) + (double)p->first.columns) * (double)p->s.size;
    if (p->small) return 10 + products / 16;
    return p->job.algorithm >= LINALG_EIGH ? 4000 + 200 * m * n + products : 2000 + products / 16;
}

static tn_status run_plan(thread_state *thread, plan *p, const char *function) {
    const double each = work_of_each(p);
    p->per_task = (int64_t)(TASK_WORK / each) + 1;
    if (p->small) p->per_task = least(round_up(p->per_task, 64), MOST_SMALL_PER_TASK);
    const int64_t tasks = divide_up(p->count, p->per_task);
    int workers = pool_workers(each * (double)p->count);
    /* A few large matrices get the threads in turn, which also saves scratch memory. A smaller one
     * would spend its gain on moving between the cores' caches, unless only b's columns do. */
    p->s.uses_pool = tasks < workers && (each > (double)tuned_linalg_least_shared_work ||
                                         p->first.columns > p->first.n);
    workers = p->s.uses_pool ? 1 : (int)least(workers, tasks);

    arena needed = {NULL, 0};
    const problem first = problem_at(p, 0);
    algorithms[p->job.algorithm](&p->s, &first, &needed);
    p->scratch_bytes = (size_t)most((int64_t)needed.used, MEMORY_ALIGNMENT);
    if (p->small)
        p->scratch_bytes =
            (size_t)most((int64_t)needed.used,
                         (int64_t)small_scratch_bytes((size_t)first.n, (size_t)first.columns));
    p->scratch = memory_allocate_array(thread, (size_t)workers, p->scratch_bytes, function);
    if (!p->scratch) return TN_ERROR_MEMORY;
    if (p->s.uses_pool)
        for (int64_t task = 0; task < tasks; task++) run_task(p, task, 0);
    else
        pool_run(workers, tasks, run_task, p);
    memory_free(thread, p->scratch);
    return p->first_failure == INT64_MAX ? TN_OK : report_failure(p, function);
}

tn_status run_linalg(thread_state *thread, const linalg_job *job, const char *function) {
    const tn_shape *shape = &job->a->shape;
    const int64_t last = shape->rank - 1;
    plan p = {
        .job = *job,
        .s = solver_for(job->a->dtype),
        .first = {.m = shape->dims[last - 1], .n = shape->dims[last], .options = job->options},
        .count = dims_product(shape, 0, last - 1),
        .first_failure = INT64_MAX};
    if (job->algorithm == LINALG_SOLVE) p.first.columns = p.first.n;
    if (job->b) p.first.columns = job->b->shape.dims[last];
    for (int i = 0; i < LINALG_RESULTS; i++)
        if (job->results[i]) p.result_bytes[i] = tensor_bytes(job->results[i]) / (size_t)p.count;
    p.small = small_kernel_for(&p);
    p.s.uses_lapack = wants_lapack(&p) && may_use_openblas(thread) && lapack_is_usable();
    if (!p.small) return run_plan(thread, &p, function);

    p.job.a = contiguous_as(thread, job->a, p.s.dtype, function);
    p.job.b = job->b && p.job.a ? contiguous_as(thread, job->b, p.s.dtype, function) : NULL;
    const tn_status status =
        p.job.a && (p.job.b || !job->b) ? run_plan(thread, &p, function) : TN_ERROR_MEMORY;
    tensor_drop(thread, p.job.a);
    tensor_drop(thread, p.job.b);
    return status;
}
