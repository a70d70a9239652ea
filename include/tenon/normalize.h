/* Normalizing layers, for floating-point dtypes. They follow PyTorch's definitions. `epsilon` is
 * added to the variance; it is not negative, and is finite in f32. Neither a large mean nor
 * squares beyond the range of the dtype cost any accuracy. */
#ifndef TENON_NORMALIZE_H
#define TENON_NORMALIZE_H

#include "base.h"

TN_BEGIN_API

/* (x - mean) / sqrt(variance + epsilon) * gain + bias. The mean and the population variance are
 * taken over the last axes of x, whose shape `gain` and `bias` have: one axis or more. */
tn_tensor *tn_layer_norm(tn_tensor *x, tn_tensor *gain, tn_tensor *bias, double epsilon);

/* x / sqrt(mean(x^2) + epsilon) * gain, over the same axes. */
tn_tensor *tn_rms_norm(tn_tensor *x, tn_tensor *gain, double epsilon);

/* For training: as tn_layer_norm, but over every axis of x [..., channels] except the last, which
 * must leave two values or more for each channel. The other tensors are [channels].
 *
 * It moves each running tensor, in place, by the fraction `momentum` in [0, 1] of the way to the
 * batch's mean or sample variance. A failed call changes neither. They are no tape's sources. */
tn_tensor *tn_batch_norm(tn_tensor *x, tn_tensor *gain, tn_tensor *bias, tn_tensor *running_mean,
                         tn_tensor *running_variance, double momentum, double epsilon);

/* The same with a given mean and variance, for any number of values. It writes nothing. */
tn_tensor *tn_batch_norm_inference(tn_tensor *x, tn_tensor *gain, tn_tensor *bias, tn_tensor *mean,
                                   tn_tensor *variance, double epsilon);

/* For x [images, ..., channels]: as tn_layer_norm, but over each of `groups` runs of channels in
 * each image. `groups` divides the channels, and `gain` and `bias` are [channels]. With a group for
 * each channel, it is instance normalization. */
tn_tensor *tn_group_norm(tn_tensor *x, int64_t groups, tn_tensor *gain, tn_tensor *bias,
                         double epsilon);

TN_END_API

#endif
