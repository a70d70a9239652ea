/* The user's loss as a function of one f64 vector: all parameters end to end, a complex one as its
 * real parts and then its imaginary parts. Everything here runs in a composite. */
#ifndef AUTODIFF_LBFGS_OBJECTIVE_H
#define AUTODIFF_LBFGS_OBJECTIVE_H

#include "autodiff/derivative.h"

typedef struct {
    user_function function;
    tn_tensor *const *parameters; /* for their dtypes and shapes */
    int64_t evaluations;
    double precision; /* the relative size of a rounding error in the loss */
} objective;

/* No scope owns its tensors. */
typedef struct {
    tn_tensor *x; /* as the parameters' dtypes round it */
    tn_tensor *gradient;
    double loss, largest_gradient;
} point;

/* The vector of a list like the parameters. */
tn_tensor *flatten(const objective *f, tn_tensor *const *tensors);

/* The reverse, into the function's inputs. False after an error. */
bool unflatten(const objective *f, tn_tensor *x);

/* Fills in `p`, which is empty. After the first time, a point outside the function's domain is no
 * error, but has an infinite loss and no tensors. */
tn_status evaluate_at(objective *f, tn_tensor *x, point *p);

/* Releases its tensors, and leaves it empty. */
void forget_point(point *p);

tn_status dot_product(tn_tensor *a, tn_tensor *b, double *product);

#endif
