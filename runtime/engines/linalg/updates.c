/* Products and triangular solves of blocks, cut into tasks. */
#include <math.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/linalg/solver.h"

enum { ENOUGH_TASKS = 64 };

void run_solver_tasks(const solver *s, double multiplies, int64_t count, task_fn *task,
                      void *context) {
    if (s->uses_pool && count > 1) {
        const double each = dtype_in(s->dtype, DTYPES_COMPLEX) ? 0.1 : 0.05;
        pool_run(pool_workers(multiplies * each * (double)s->size), count, task, context);
        return;
    }
    for (int64_t i = 0; i < count; i++) task(context, i, 0);
}

typedef struct {
    const solver *s;
    rank_update whole;
    bool upper_only;
    int64_t tile_rows, tile_columns, tiles_across;
} update_job;

static void update_tile(void *context, int64_t task, int worker) {
    (void)worker;
    const update_job *job = context;
    const solver *s = job->s;
    rank_update u = job->whole;
    const int64_t top = task / job->tiles_across * job->tile_rows;
    int64_t left = task % job->tiles_across * job->tile_columns;
    const int64_t right = least(left + job->tile_columns, (int64_t)u.n);
    if (job->upper_only) left = most(left, top);
    if (left >= right) return;
    u.m = (size_t)least(job->tile_rows, (int64_t)u.m - top);
    u.n = (size_t)(right - left);
    u.a = block_at(s, u.a, top, 0);
    u.b = block_at(s, u.b, 0, left);
    u.c = block_at(s, u.c, top, left);
    u.diagonal = job->upper_only ? (size_t)(left - top) : u.m;
    s->kernels->subtract_product(&u);
}

/* Tiles start at multiples of 48, which suits both the microkernel's rows and whole vectors. */
static void run_update(const solver *s, rank_update u, bool upper_only) {
    if (!u.m || !u.n || !u.k) return;
    if ((int64_t)u.m <= tuned_update_rows && (int64_t)u.n <= tuned_update_least_columns) {
        s->kernels->subtract_product(&u);
        return;
    }
    const int64_t m = (int64_t)u.m;
    const int64_t n = (int64_t)u.n;
    const int64_t height = round_up(divide_up(m, divide_up(m, tuned_update_rows)), 48);
    const int64_t down = divide_up(m, height);
    int64_t width = tuned_update_columns;
    while (width > tuned_update_least_columns && down * divide_up(n, width) < ENOUGH_TASKS &&
           least(height, m) * width / 2 >= tuned_update_least_multiplies / (int64_t)u.k)
        width /= 2;
    update_job job = {s, u, upper_only, height, width, divide_up(n, width)};
    run_solver_tasks(s, (double)m * (double)n * (double)u.k, down * job.tiles_across, update_tile,
                     &job);
}

static rank_update update_of(matrix c, matrix a, bool conjugate_a, matrix b, int64_t m, int64_t n,
                             int64_t k) {
    return (rank_update){(size_t)m, (size_t)n,   (size_t)k, a,        b,
                         c,         conjugate_a, (size_t)m, (size_t)k};
}

void subtract_product(const solver *s, matrix c, matrix a, bool conjugate_a, matrix b, int64_t m,
                      int64_t n, int64_t k) {
    run_update(s, update_of(c, a, conjugate_a, b, m, n, k), false);
}

/* The error of k equal terms grows as k in one running sum, and as sqrt(k) in sqrt(k) sums. */
void subtract_dot_products(const solver *s, matrix c, matrix a, matrix b, int64_t m, int64_t n,
                           int64_t k) {
    rank_update u = update_of(c, transposed(a), true, b, m, n, k);
    u.most_terms = (size_t)round_up((int64_t)(1.5 * sqrt((double)k)), 16);
    run_update(s, u, false);
}

void subtract_gram(const solver *s, matrix c, matrix a, matrix b, int64_t n, int64_t k) {
    rank_update u = update_of(c, a, true, b, n, n, k);
    u.diagonal = 0;
    run_update(s, u, true);
}

int64_t split_point(int64_t n) {
    return least(round_up(n / 2, LEAF_SIDE), tuned_update_most_depth);
}

typedef struct {
    solver alone;
    triangular_matrix t;
    matrix b;
    int64_t n, columns;
} solve_job;

static void solve_columns(void *context, int64_t task, int worker) {
    (void)worker;
    const solve_job *job = context;
    const int64_t left = task * tuned_solve_task_columns;
    solve_lower(&job->alone, job->t, block_at(&job->alone, job->b, 0, left), job->n,
                least(tuned_solve_task_columns, job->columns - left));
}

void solve_lower(const solver *s, triangular_matrix t, matrix b, int64_t n, int64_t columns) {
    if (!n || !columns) return;
    if (n <= tuned_solve_small_side && columns > tuned_solve_task_columns) {
        solve_job job = {*s, t, b, n, columns};
        job.alone.uses_pool = false;
        run_solver_tasks(s, (double)(n * n) * (double)columns / 2,
                         divide_up(columns, tuned_solve_task_columns), solve_columns, &job);
        return;
    }
    if (n <= LEAF_SIDE) {
        s->kernels->substitute(&t, &b, (size_t)n, (size_t)columns);
        return;
    }
    const int64_t first = split_point(n);
    const matrix rest = block_at(s, b, first, 0);
    solve_lower(s, t, b, first, columns);
    subtract_product(s, rest, block_at(s, t.elements, first, 0), t.conjugate, b, n - first, columns,
                     first);
    t.elements = block_at(s, t.elements, first, first);
    solve_lower(s, t, rest, n - first, columns);
}

void solve_upper(const solver *s, triangular_matrix t, matrix b, int64_t n, int64_t columns) {
    if (!n) return;
    const matrix a = t.elements;
    t.elements = (matrix){address_of(s, a, n - 1, n - 1), -a.row_stride, -a.column_stride};
    solve_lower(s, t, (matrix){address_of(s, b, n - 1, 0), -b.row_stride, 1}, n, columns);
}
