/* Minimizing a smooth function by L-BFGS, with a line search for the strong Wolfe conditions. */
#ifndef TENON_LBFGS_H
#define TENON_LBFGS_H

#include "custom.h"
#include "error.h"

TN_BEGIN_API

typedef enum {
    TN_LBFGS_RUNNING = 0,   /* as the progress callback sees it, and after a failure */
    TN_LBFGS_CONVERGED = 1, /* a tolerance was met */
    /* Even straight downhill, no step does better. That is a minimum to working precision, unless
     * the loss is noisy or has a kink there, or its gradient is wrong. */
    TN_LBFGS_STALLED = 2,
    TN_LBFGS_OUT_OF_STEPS = 3, /* of iterations or evaluations */
    TN_LBFGS_STOPPED = 4       /* by the progress callback */
} tn_lbfgs_outcome;

typedef struct {
    tn_lbfgs_outcome outcome;
    int64_t iterations, evaluations;
    double loss;
    double largest_gradient; /* in magnitude, among all elements, real and imaginary parts apart */
    void *reserved[4];
} tn_lbfgs_result;

/* All zeros gives the defaults. No tolerance suits every scale, so by default there is none. */
typedef struct {
    int64_t max_iterations;    /* 0: 1000 */
    int64_t max_evaluations;   /* 0: no limit */
    int64_t history;           /* how many steps it remembers, up to 1000; 0: 10 */
    double gradient_tolerance; /* it ends once the largest gradient is no more than this */
    double loss_tolerance;     /* or once an iteration takes less than this share off the loss */
    bool (*progress)(const tn_lbfgs_result *so_far, void *user); /* after each; false stops it */
    void *reserved[4];
} tn_lbfgs_options;

/* Moves the parameters, from where they are, to a local minimum of `loss`. They are dense, of any
 * mix of f32, f64, c64 and c128, and their address ranges do not overlap. They are written once, at
 * the end, with the best point found; a failure leaves them alone. `result` may be NULL.
 *
 * `loss` is a callback as in custom.h. It gets stand-ins for the parameters, and computes from
 * those one real number, the same each time; a tape finds its gradient. If at a trial point it
 * fails with TN_ERROR_RANGE, or it or its gradient is not finite, a shorter step is tried. At the
 * start, that is TN_ERROR_RANGE. The state is in f64, and takes 16 bytes a real number for each
 * remembered step. */
tn_status tn_lbfgs(tn_tensor *const *parameters, size_t count, tn_tensor_fn loss, void *user,
                   tn_lbfgs_options options, tn_lbfgs_result *result);

TN_END_API

#endif
