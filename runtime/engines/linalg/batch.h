/* Runs a factorization on each matrix of a batch. Threads share out the matrices, or else the work
 * within each. That is cut by its shape alone, so the thread count never changes a bit. */
#ifndef RUNTIME_ENGINES_LINALG_BATCH_H
#define RUNTIME_ENGINES_LINALG_BATCH_H

#include "runtime/core/tensor.h"

typedef enum {
    LINALG_SOLVE,            /* results: x. Without b, the inverse */
    LINALG_SOLVE_TRIANGULAR, /* x */
    LINALG_CHOLESKY,         /* the factor */
    LINALG_DETERMINANT,      /* the determinant */
    LINALG_LOG_DETERMINANT,  /* the logarithm of its magnitude, its sign */
    LINALG_LEAST_SQUARES,    /* x */
    LINALG_QR,               /* r, and q or NULL */
    LINALG_EIGH,             /* the values, and the vectors or NULL */
    LINALG_SVD               /* the values, and u and vh or two NULLs */
} linalg_algorithm;

enum { LINALG_RESULTS = 3 };

typedef struct {
    bool upper, unit_diagonal;
    bool nan_if_singular; /* in place of an error */
    bool square_q;        /* QR gives q [m, m] */
    bool for_rank;        /* singular values may be scaled, and infinities and NaNs are refused */
    double tolerance;     /* for singular values, relative to the largest */
} linalg_options;

typedef struct {
    linalg_algorithm algorithm;
    linalg_options options;
    tn_tensor *a, *b;                   /* not empty, and with one shape of batch; b may be NULL */
    tn_tensor *results[LINALG_RESULTS]; /* contiguous */
} linalg_job;

/* An error names the first matrix that fails. */
tn_status run_linalg(thread_state *thread, const linalg_job *job, const char *function);

#endif
