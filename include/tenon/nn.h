/* Layers and losses, for decimal dtypes. */
#ifndef TENON_NN_H
#define TENON_NN_H

#include "base.h"

TN_BEGIN_API

/* max(x, 0), keeping NaN. Its derivative at 0 is 0. */
tn_tensor *tn_relu(tn_tensor *x);

/* x @ weights + bias in one pass, for x [..., in], weights [in, out] and bias [out]. */
tn_tensor *tn_linear(tn_tensor *x, tn_tensor *weights, tn_tensor *bias);

/* The mean of -log softmax(logits)[label], for logits [..., classes] and i32 or i64 labels [...].
 * A label outside [0, classes) is TN_ERROR_RANGE. */
tn_tensor *tn_cross_entropy(tn_tensor *logits, tn_tensor *labels);

/* The mean of (predictions - targets)^2. The shapes must be equal, since broadcasting [n, 1]
 * against [n] is rarely meant; `targets` may also be a scalar. */
tn_tensor *tn_mean_squared_error(tn_tensor *predictions, tn_tensor *targets);

TN_END_API

#endif
