/* Random numbers from Philox4x32-10. An element depends on the seed and its position in the stream
 * alone, never on the thread count. */
#ifndef TENON_RANDOM_H
#define TENON_RANDOM_H

#include "dims.h"
#include "dtype.h"

TN_BEGIN_API

/* A stream. It is plain data: a copy replays the same numbers. Each draw advances `counter`; a
 * failed one does not. */
typedef struct {
    uint64_t seed;
    uint64_t counter;
} tn_rng;

tn_rng tn_rng_from_seed(uint64_t seed);

/* The child stream `index` of a stream as it now stands, such as one for each thread, rank or
 * epoch. It is independent of the parent, of the other children, and of their descendants. Unlike
 * seeds 1, 2, 3 and so on, children of different parents do not meet. */
tn_rng tn_rng_substream(tn_rng parent, uint64_t index);

/* Floats, uniform in [low, high). The bounds are finite in `dtype`, and low < high there. */
tn_tensor *tn_random_uniform(tn_rng *rng, tn_dtype dtype, tn_shape shape, double low, double high);

/* Normally distributed floats. `mean` and `deviation` are finite, and the second not negative. */
tn_tensor *tn_random_normal(tn_rng *rng, tn_dtype dtype, tn_shape shape, double mean,
                            double deviation);

/* The same, given that they lie in [low, high], however far out in a tail that is. The deviation is
 * positive. A bound may be infinite, and low < high once they are rounded to `dtype`. */
tn_tensor *tn_random_truncated_normal(tn_rng *rng, tn_dtype dtype, tn_shape shape, double mean,
                                      double deviation, double low, double high);

/* Floats with the densities exp(-x / mean) and x^(concentration - 1) exp(-x / scale), normalized.
 * The parameters are positive and finite, and so are the results: one that `dtype` cannot hold
 * becomes the nearest such value. */
tn_tensor *tn_random_exponential(tn_rng *rng, tn_dtype dtype, tn_shape shape, double mean);
tn_tensor *tn_random_gamma(tn_rng *rng, tn_dtype dtype, tn_shape shape, double concentration,
                           double scale);

/* Integers, exactly uniform in [low, high). That is not empty, and `dtype` holds all of it. */
tn_tensor *tn_random_integers(tn_rng *rng, tn_dtype dtype, tn_shape shape, int64_t low,
                              int64_t high);

/* Bools that are true with a probability in [0, 1]. For a tensor of probabilities, compare
 * tn_random_uniform with it. */
tn_tensor *tn_random_bernoulli(tn_rng *rng, tn_shape shape, double probability);

/* `count` independent classes for each row of `logits` [..., classes], as i64 [..., count], with
 * the probabilities that tn_softmax gives. A logit of -inf rules its class out. TN_ERROR_RANGE for
 * a row with NaN or +inf, or with nothing but -inf. */
tn_tensor *tn_random_categorical(tn_rng *rng, tn_tensor *logits, int64_t count);

/* The numbers from 0 to count - 1 in random order, as an i64 vector. */
tn_tensor *tn_random_permutation(tn_rng *rng, int64_t count);

/* Initial weights of shape [in, out], as for tn_linear, or [..., in, out], as for a convolution.
 * The fan-in and fan-out are `in` and `out` times the product of the leading sizes. The mean is 0.
 * Glorot's variance is 2 / (fan-in + fan-out), and He's, for layers before a ReLU, 2 / fan-in. */
tn_tensor *tn_glorot_uniform(tn_rng *rng, tn_dtype dtype, tn_shape shape);
tn_tensor *tn_glorot_normal(tn_rng *rng, tn_dtype dtype, tn_shape shape);
tn_tensor *tn_he_uniform(tn_rng *rng, tn_dtype dtype, tn_shape shape);
tn_tensor *tn_he_normal(tn_rng *rng, tn_dtype dtype, tn_shape shape);

TN_END_API

#endif
