/* Optimizers, with PyTorch's formulas and defaults. */
#ifndef TENON_OPTIMIZER_H
#define TENON_OPTIMIZER_H

#include "error.h"

TN_BEGIN_API

typedef struct tn_optimizer tn_optimizer;

/* Adam with betas of 0.9 and 0.999 and an epsilon of 1e-8. The parameters are dense decimal tensors
 * whose address ranges do not overlap. The learning rate is from 0 to 1e30. The optimizer holds its
 * own references, belongs to no scope, and keeps the moments of f16 and bf16 parameters in f32.
 * Such a parameter itself rounds at every step, so an update below half its last place is lost. */
tn_optimizer *tn_adam(tn_tensor *const *parameters, size_t count, double learning_rate);

/* Updates the parameters in place, given one gradient of the same shape and dtype for each. It is
 * all or nothing: a NULL, misshapen or non-finite (TN_ERROR_RANGE) gradient changes nothing. */
tn_status tn_optimizer_step(tn_optimizer *optimizer, tn_tensor *const *gradients, size_t count);

/* NULL is allowed. */
void tn_optimizer_free(tn_optimizer *optimizer);

TN_END_API

#endif
