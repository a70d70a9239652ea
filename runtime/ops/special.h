/* Internal primitives of the special functions: their derivatives. */
#ifndef RUNTIME_OPS_SPECIAL_H
#define RUNTIME_OPS_SPECIAL_H

#include "runtime/base/dims.h"

/* 2 exp(-x^2) / sqrt(pi) */
tn_tensor *erf_slope(tn_tensor *x);

/* polygamma(1, x), on a vector kernel. */
tn_tensor *trigamma(tn_tensor *x);

/* The derivatives of igamma in a and in x. */
tn_tensor *igamma_slope(tn_tensor *a, tn_tensor *x);
tn_tensor *gamma_density(tn_tensor *a, tn_tensor *x);

/* The derivative of incomplete_beta in x. */
tn_tensor *beta_density(tn_tensor *a, tn_tensor *b, tn_tensor *x);

#endif
