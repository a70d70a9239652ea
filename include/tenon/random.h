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

/* Floats, uniform in [low, high). The bounds are finite in `dtype`, and low < high there. */
tn_tensor *tn_random_uniform(tn_rng *rng, tn_dtype dtype, tn_shape shape, double low, double high);

/* Normally distributed floats. `mean` and `deviation` are finite, and the second not negative. */
tn_tensor *tn_random_normal(tn_rng *rng, tn_dtype dtype, tn_shape shape, double mean,
                            double deviation);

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
