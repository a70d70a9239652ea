/* Attributes and internal primitives of the normalize family. The operands are x, the gain, the
 * bias if there is one, and for a batch its statistics: the means and the inverse deviations, as
 * [2, channels] of the computing dtype. */
#ifndef RUNTIME_OPS_NORMALIZE_H
#define RUNTIME_OPS_NORMALIZE_H

#include "runtime/base/dims.h"

typedef struct {
    double epsilon;
    bool centred; /* it takes the mean off, and has a bias */
} normalize_attributes;

/* The joint gradients of x, the gain and any bias. `statistics` is NULL unless they are a batch's.
 */
tn_tensor *normalize_backward(tn_tensor *x, tn_tensor *gain, tn_tensor *gradient,
                              tn_tensor *statistics, const normalize_attributes *how);

#endif
