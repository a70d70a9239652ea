/* Activation functions and dropout, for floating-point dtypes. They follow PyTorch's definitions.
 */
#ifndef TENON_ACTIVATION_H
#define TENON_ACTIVATION_H

#include "random.h"

TN_BEGIN_API

/* max(x, 0), keeping NaN. Its derivative at 0 is 0. */
tn_tensor *tn_relu(tn_tensor *x);

/* min(max(x, 0), 6), keeping NaN. Its derivative at 0 and at 6 is 0. */
tn_tensor *tn_relu6(tn_tensor *x);

/* x where it is positive, and slope * x elsewhere. `slope` is finite in f32, and is the derivative
 * at 0. */
tn_tensor *tn_leaky_relu(tn_tensor *x, double slope);

/* x (1 + erf(x / sqrt(2))) / 2, within 8 ULP. This and the next three are 0 at -inf. */
tn_tensor *tn_gelu(tn_tensor *x);

/* x (1 + tanh(u)) / 2 with u = sqrt(2 / pi) (x + 0.044715 x^3). It is within 8 ULP from -1 up, and
 * within 8 |u| ULP in the vanishing tail below. */
tn_tensor *tn_gelu_tanh(tn_tensor *x);

/* x sigmoid(x), and log(1 + exp(x)), within 4 ULP. */
tn_tensor *tn_silu(tn_tensor *x);
tn_tensor *tn_softplus(tn_tensor *x);

/* exp(x) / sum(exp(x)) along `axis`, and its logarithm, without overflow. -inf masks an element.
 * A line that holds NaN or +inf, or only -inf, gives NaN. A probability below e^-87 times the
 * greatest (e^-708 in f64) is 0. A dominant logit keeps its tiny log-probability and gradients.
 */
tn_tensor *tn_softmax(tn_tensor *x, int axis);
tn_tensor *tn_log_softmax(tn_tensor *x, int axis);

/* Sets each element to 0 with a `probability` in [0, 1], and divides the others by 1 - probability.
 * The choice depends on the stream and the element's row-major position alone. Success advances
 * the stream. */
tn_tensor *tn_dropout(tn_tensor *x, double probability, tn_rng *rng);

TN_END_API

#endif
