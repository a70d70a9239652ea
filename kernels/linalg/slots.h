/* The pieces of matrix factorizations, for f32, f64, c64 and c128. Unless it says otherwise, a
 * matrix that a kernel writes has contiguous rows, and no count is 0. */
#ifndef KERNELS_LINALG_SLOTS_H
#define KERNELS_LINALG_SLOTS_H

#include "kernels/signatures.h"

/* One element of any of the four dtypes. */
typedef double _Complex linalg_scalar;

enum {
    /* A padded row is zeros from its end up to a multiple of this many elements. */
    ROW_PADDING = 16,
    /* The side at which the recursive factorizations hand over to a kernel. */
    LEAF_SIDE = 16,
    /* The passes of the two-sided reductions take this many rows at once. */
    PASS_ROWS = 4
};

/* c -= a b, for a [m, k] of any strides and b [k, n] with contiguous rows. Only the elements of c
 * with row <= column + diagonal matter: others may or may not change. */
typedef struct {
    size_t m, n, k;
    matrix a, b, c;
    bool conjugate_a;
    size_t diagonal;
    size_t most_terms; /* in one running sum, before it is taken from c */
} rank_update;

/* The lower triangle of a matrix of any strides. An upper one is that with both axes reversed. */
typedef struct {
    matrix elements;
    bool conjugate, unit_diagonal;
} triangular_matrix;

/* H = I - tau v v^H, where v[0] = 1, takes a vector x to (beta, 0, 0, ...). */
typedef struct {
    linalg_scalar tau;
    double beta;
} householder_reflector;

/* One pass over rows [first, end) of a padded matrix of `columns` columns. Every vector is a padded
 * row, and zero where the reduction is finished. */
typedef struct {
    matrix a;
    size_t first, end, columns;
    const void *v, *w;
    void *sums; /* receives a vector's product with those rows, added to what it holds */
    union {
        const void *next; /* of a Hermitian pass */
        struct {          /* of a two-sided pass */
            size_t pivot_column;
            linalg_scalar tau;
            void *column;
        };
    };
} reduction_pass;

/* A Givens rotation takes rows (x, y) to (c x + s y, c y - s x). */
typedef struct {
    double cosine, sine;
} givens_rotation;

/* Small matrices, one to a lane. All are dense, and follow each other without gaps. */
enum { MOST_SMALL_SIDE = 16 };
typedef struct {
    size_t count, n, columns;
    const void *a; /* [n, n] */
    const void *b; /* [n, columns], or NULL for the identity */
    void *out;
    bool upper, unit_diagonal;
    /* Receives, for each matrix, whether it met a zero pivot or left the range of normal numbers.
     * Its result then means nothing. */
    bool *failed;
} small_batch;

/* Vectors for the two parts of each element of a and b, and a square of them after each. */
static inline size_t small_scratch_bytes(size_t n, size_t columns) {
    return (2 * n * (n + columns) + 32) * LINE_BYTES;
}

/* Returns whether any matrix failed. */
typedef bool small_kernel(const small_batch *batch, void *scratch);

typedef struct {
    /* Vectors of n contiguous elements. */
    linalg_scalar (*dot)(const void *x, const void *y, size_t n);            /* x^H y */
    void (*add_multiple)(void *y, linalg_scalar s, const void *x, size_t n); /* y += s x */
    void (*scale)(void *x, linalg_scalar s, size_t n);
    /* Overwrites x with v. */
    householder_reflector (*make_reflector)(void *x, size_t n);

    /* The largest magnitude of a real or imaginary part. It is finite only if they all are. */
    double (*largest_part)(const matrix *a, size_t rows, size_t columns);
    void (*scale_by_power_of_two)(const matrix *a, size_t rows, size_t columns, int exponent);

    void (*subtract_product)(const rank_update *update);

    /* Overwrites b [n, columns] with t^-1 b, for n up to LEAF_SIDE. */
    void (*substitute)(const triangular_matrix *t, const matrix *b, size_t n, size_t columns);
    /* Overwrites the upper triangle with U, where a = U^H U, for n up to LEAF_SIDE, and the lower
     * with U^T. False at a pivot that is not positive and finite. */
    bool (*cholesky)(const matrix *a, size_t n);
    /* LU with partial pivoting of up to LEAF_SIDE columns, which are the padded rows of `panel`.
     * Step j exchanges elements j and pivots[j] of each. A zero pivot eliminates nothing. */
    void (*factor_panel)(const matrix *panel, size_t columns, size_t length, size_t *pivots);
    void (*swap_rows)(void *x, void *y, size_t n);

    /* a -= v^H w + w^H v, and then sums += next a, on the upper triangle of a Hermitian matrix. The
     * blocks of side ROW_PADDING on the diagonal hold both triangles. `first` and `end` are
     * multiples of PASS_ROWS. */
    void (*hermitian_pass)(const reduction_pass *pass);
    /* a -= column w, and then a -= tau (a v^H) v, where v[pivot_column] is 1 and tau may be 0.
     * `column` is saved in the column before the pivot's, if there is one, and replaced by the
     * pivot's. Last, sums += column^H a. */
    void (*two_sided_pass)(const reduction_pass *pass);

    /* For f32 and f64: rotates rows 0 and 1, then 1 and 2, and so on. `columns` is a multiple of
     * ROW_PADDING, or the rows are padded. */
    void (*rotate_rows)(const matrix *a, size_t columns, const givens_rotation *rotations,
                        size_t count);

    small_kernel *small_solve, *small_solve_triangular, *small_cholesky, *small_determinant;
} linalg_kernels;

enum { DTYPES_LINALG = DTYPES_WIDE_FLOAT | DTYPES_COMPLEX };

extern linalg_kernels linalg_slots[DTYPE_COUNT];

/* A real, finite tridiagonal or upper bidiagonal matrix in f32 or f64, for LAPACK's divide and
 * conquer. `left` and `right` are column-major [n, n]. */
typedef struct {
    tn_dtype dtype;
    size_t n;
    void *diagonal, *off_diagonal;
    void *left, *right;
    size_t leading;
    void *work; /* lapack_work_elements of them */
} lapack_problem;

/* The largest side whose workspace LAPACK's 32-bit integers can count. */
enum { MOST_LAPACK_SIDE = 26000 };

static inline size_t lapack_work_elements(size_t n, bool is_bidiagonal) {
    return (is_bidiagonal ? 3 : 1) * n * n + 12 * n + 4;
}

/* Whether the function below may be called. Both are in the OpenBLAS adapter. */
bool lapack_is_usable(void);

/* Without `right`, the eigenvalues ascending and their vectors. With it, the singular values
 * descending, U and V^T. The values replace the diagonal. False if it does not converge. */
bool lapack_diagonalize(const lapack_problem *problem);

#endif
