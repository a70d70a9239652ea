/* Drawing classes, such as a language model's next token, from floating-point logits. */
#ifndef TENON_SAMPLE_H
#define TENON_SAMPLE_H

#include "random.h"

TN_BEGIN_API

/* For logits [..., classes], draws an i64 class for each row from softmax(logits / temperature).
 * A temperature of 0 takes the likeliest, and -inf rules a class out.
 *
 * A `top_k` above 0 keeps only that many of the likeliest classes. Of those, a `top_p` in (0, 1)
 * keeps the fewest that hold that share of their probability; 1 keeps all. Among equals, the lower
 * class counts as likelier.
 *
 * TN_ERROR_RANGE for a row with NaN or +inf, or with only -inf. Success advances the stream. */
tn_tensor *tn_sample(tn_rng *rng, tn_tensor *logits, double temperature, int64_t top_k,
                     double top_p);

TN_END_API

#endif
