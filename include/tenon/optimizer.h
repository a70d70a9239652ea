/* Optimizers, with PyTorch's formulas and defaults, and learning-rate schedules. An optimizer is
 * for one thread at a time. A NULL one, like a NULL tensor, fails the call and keeps the pending
 * error. */
#ifndef TENON_OPTIMIZER_H
#define TENON_OPTIMIZER_H

#include "error.h"

TN_BEGIN_API

typedef struct tn_optimizer tn_optimizer;

/* The parameters are one or more dense floating-point tensors whose address ranges do not overlap.
 * The optimizer holds its own references, and belongs to no scope.
 *
 * For an f16 or bf16 parameter, it keeps the moments and a master copy in f32. Steps move the
 * master, so small ones add up, and the parameter is the master rounded. An element that the caller
 * changes between steps, by any means, replaces its master.
 *
 * A moment that decays below 2^-100 (f64: 2^-960), or a mean square that is subnormal, becomes 0.
 * Adam and RMSprop take a gradient beyond 2^63 (f64: 2^511) as that large, so its square fits. */
tn_optimizer *tn_sgd(tn_tensor *const *parameters, size_t count, double learning_rate);
tn_optimizer *tn_adam(tn_tensor *const *parameters, size_t count, double learning_rate);
tn_optimizer *tn_adamw(tn_tensor *const *parameters, size_t count, double learning_rate);
tn_optimizer *tn_rmsprop(tn_tensor *const *parameters, size_t count, double learning_rate);

/* Updates the parameters in place, given one gradient of the same shape and dtype for each. It is
 * all or nothing: a NULL, misshapen or non-finite (TN_ERROR_RANGE) gradient changes nothing.
 *
 * A gradient may be indexed slices, whose repeats add. The rows that it lists then take the step
 * that a dense gradient would give them. The others, and their moments, are neither read nor
 * written: they do not decay or coast. So only SGD without momentum and weight decay equals its
 * dense step. Adam does as PyTorch's SparseAdam does, with one step count for all rows, except that
 * epsilon stays where the dense formula has it, after the bias correction. */
tn_status tn_optimizer_step(tn_optimizer *optimizer, tn_tensor *const *gradients, size_t count);

/* NULL is allowed. */
void tn_optimizer_free(tn_optimizer *optimizer);

/*                      range           defaults:  SGD   Adam   AdamW  RMSprop
 * TN_LEARNING_RATE     0 to 1e30                  as given
 * TN_WEIGHT_DECAY      0 to 1e30                  0     0      0.01   0
 * TN_MOMENTUM          0 to below 1               0     -      -      0
 * TN_NESTEROV          0 or 1                     0     -      -      -
 * TN_BETA1             0 to below 1               -     0.9    0.9    -
 * TN_BETA2             0 to below 1               -     0.999  0.999  -
 * TN_EPSILON           1e-16 to 1e30              -     1e-8   1e-8   1e-8
 * TN_ALPHA             0 to below 1               -     -      -      0.99
 *
 * AdamW takes learning rate * weight decay * parameter off the parameter. The others add weight
 * decay * parameter to the gradient. A momentum of 0 forgets the velocity. */
typedef enum {
    TN_LEARNING_RATE = 0,
    TN_WEIGHT_DECAY = 1,
    TN_MOMENTUM = 2,
    TN_NESTEROV = 3,
    TN_BETA1 = 4,
    TN_BETA2 = 5,
    TN_EPSILON = 6,
    TN_ALPHA = 7
} tn_optimizer_setting;

/* Changes a setting for the steps to come. One that does not apply is TN_ERROR_ARGUMENT, and a
 * value outside its range TN_ERROR_RANGE. NaN fails too, and keeps a pending error. */
tn_status tn_optimizer_set(tn_optimizer *optimizer, tn_optimizer_setting setting, double value);

/* A setting, or NaN with an error. */
double tn_optimizer_get(const tn_optimizer *optimizer, tn_optimizer_setting setting);

/* Gives the parameter at `index` its own multiple of TN_LEARNING_RATE or TN_WEIGHT_DECAY, whatever
 * that is set to later. Factors are from 0 to 1e30, and start at 1. */
tn_status tn_optimizer_set_factor(tn_optimizer *optimizer, size_t index,
                                  tn_optimizer_setting setting, double factor);

/* Learning rates for a step, counted from 0. A negative argument, or a rate that is not finite,
 * gives NaN with an error. */

/* peak * (step + 1) / warmup_steps, until that reaches `peak`; then `peak`. */
double tn_warmup_rate(int64_t step, int64_t warmup_steps, double peak);

/* The same warm-up, which may have no steps. Then half a cosine, from `peak` at step `warmup_steps`
 * to `last` at step `total_steps`, which is not smaller; then `last`. */
double tn_cosine_rate(int64_t step, int64_t warmup_steps, int64_t total_steps, double peak,
                      double last);

/* The rest is for saving and restoring; tn_checkpoint_save in io.h does that in one call. After a
 * failure, counts are 0. An index past its count is TN_ERROR_RANGE. */

/* "sgd", "adam", "adamw" or "rmsprop". */
const char *tn_optimizer_kind(const tn_optimizer *optimizer);

/* The parameters, each as a view. */
size_t tn_optimizer_parameter_count(const tn_optimizer *optimizer);
tn_tensor *tn_optimizer_parameter(const tn_optimizer *optimizer, size_t index);

/* Everything else that later steps depend on, as a list of named tensors: the step count, the
 * settings, the factors, the moments and last the masters. docs/files.md has the names, which
 * depend on the kind and the parameters' count and dtypes alone, and last as long as the optimizer.
 * Moments and masters are views, which change with each step: take a tn_copy to keep one. */
size_t tn_optimizer_state_count(const tn_optimizer *optimizer);
const char *tn_optimizer_state_name(const tn_optimizer *optimizer, size_t index);
tn_tensor *tn_optimizer_state(const tn_optimizer *optimizer, size_t index);

/* Copies such a list in, settings included. It is all or nothing. The list may end before the
 * masters, or have an empty vector for one, which then starts again from its parameter. */
tn_status tn_optimizer_restore(tn_optimizer *optimizer, tn_tensor *const *state, size_t count);

/* Fails as tn_optimizer_restore would, but restores nothing. If it succeeds, so will that call. */
tn_status tn_optimizer_check_state(tn_optimizer *optimizer, tn_tensor *const *state, size_t count);

TN_END_API

#endif
