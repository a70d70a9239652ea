/* What the factorizations share: one matrix's problem, scratch memory, and operations on blocks. */
#ifndef RUNTIME_ENGINES_LINALG_SOLVER_H
#define RUNTIME_ENGINES_LINALG_SOLVER_H

#include "runtime/engines/linalg/batch.h"
#include "runtime/engines/staging.h"

typedef struct {
    tn_dtype dtype;
    size_t size; /* of an element */
    const linalg_kernels *kernels;
    bool uses_pool; /* false inside a task */
    bool uses_lapack;
} solver;

/* One matrix of the batch. */
typedef struct {
    int64_t m, n, columns; /* a is [m, n], and b [m, columns] */
    matrix a, b;           /* b.data is NULL for the identity */
    void *results[LINALG_RESULTS];
    linalg_options options;
} problem;

typedef enum { SOLVED, SINGULAR, INDEFINITE, NOT_FINITE, NOT_CONVERGED } outcome;

/* Scratch memory, which is taken and never given back. Without a base it only counts. */
typedef struct {
    char *base;
    size_t used;
} arena;

/* It takes all its scratch memory first, and returns there if the arena only counts. */
typedef outcome algorithm_fn(const solver *s, const problem *p, arena *scratch);
algorithm_fn solve_by_lu, solve_by_substitution, find_cholesky, find_determinant,
    find_log_determinant, find_least_squares, find_qr, find_eigh, find_svd;

solver solver_for(tn_dtype dtype);

void *take_scratch(arena *scratch, int64_t count, size_t size);

/* The rows of a padded matrix have room for ROW_PADDING. Those of a narrow plain one do not. */
matrix take_matrix(const solver *s, arena *scratch, int64_t rows, int64_t columns);
matrix take_padded(const solver *s, arena *scratch, int64_t rows, int64_t columns);

static inline matrix dense_matrix(void *data, int64_t columns) {
    return (matrix){data, columns, 1};
}
static inline matrix block_at(const solver *s, matrix a, int64_t row, int64_t column) {
    return submatrix(a, row, column, s->size);
}
static inline void *address_of(const solver *s, matrix a, int64_t row, int64_t column) {
    return block_at(s, a, row, column).data;
}

linalg_scalar read_scalar(const solver *s, const void *at);
void write_scalar(const solver *s, void *at, linalg_scalar x);

/* Only copy_block takes a matrix whose rows are not contiguous. Any size may be 0. */
void copy_block(const solver *s, matrix to, matrix from, int64_t rows, int64_t columns);
void copy_padded(const solver *s, matrix to, matrix from, int64_t rows, int64_t columns);
void zero_block(const solver *s, matrix a, int64_t rows, int64_t columns);
void zero_below_diagonal(const solver *s, matrix a, int64_t rows, int64_t columns);
void set_identity(const solver *s, matrix a, int64_t rows, int64_t columns);
void conjugate_block(const solver *s, matrix a, int64_t rows, int64_t columns);

/* For `count` contiguous elements, unless `data` is NULL. */
void fill_with_nans(const solver *s, void *data, int64_t count);

double largest_part(const solver *s, matrix a, int64_t rows, int64_t columns);
void scale_block(const solver *s, matrix a, int64_t rows, int64_t columns, int exponent);

/* Scales `a` to a largest part near 1, and gives the exponent that undoes it. False unless `a` is
 * finite. */
bool scale_near_one(const solver *s, matrix a, int64_t rows, int64_t columns, int *exponent);

/* The exponent by which to scale a problem down so that no intermediate value overflows, unless it
 * outgrows the data by more than 1 / epsilon. */
int headroom(const solver *s);

/* That exponent if `largest` needs it, and otherwise 0. */
int headroom_for(const solver *s, double largest);

/* Runs tasks on as many threads as so many multiply-adds of a product deserve. */
void run_solver_tasks(const solver *s, double multiplies, int64_t count,
                      void (*task)(void *context, int64_t index, int worker), void *context);

/* c -= a b, for a [m, k] of any strides. subtract_gram conjugates an `a` that holds b^T, and takes
 * the upper triangle. */
void subtract_product(const solver *s, matrix c, matrix a, bool conjugate_a, matrix b, int64_t m,
                      int64_t n, int64_t k);
void subtract_gram(const solver *s, matrix c, matrix a, matrix b, int64_t n, int64_t k);

/* c -= a^H b, for long columns of a [k, m] and b, with less error and at a little less speed. */
void subtract_dot_products(const solver *s, matrix c, matrix a, matrix b, int64_t m, int64_t n,
                           int64_t k);

/* Where a recursion cuts `n`, which is more than LEAF_SIDE. */
int64_t split_point(int64_t n);

/* Overwrites b [n, columns] with t^-1 b. For solve_upper, t is the upper triangle. */
void solve_lower(const solver *s, triangular_matrix t, matrix b, int64_t n, int64_t columns);
void solve_upper(const solver *s, triangular_matrix t, matrix b, int64_t n, int64_t columns);

#endif
