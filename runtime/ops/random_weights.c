/* Initial weights, with the variance that keeps signals at one scale from layer to layer. */
#include <math.h>

#include "runtime/core/scope.h"

typedef enum { GLOROT, HE } scheme;
typedef enum { UNIFORM, NORMAL } distribution;

static tn_tensor *draw_weights(const char *name, tn_rng *rng, tn_dtype dtype, const tn_shape *shape,
                               scheme by, distribution from) {
    STANDARD_FLOAT_MODE;
    if (count_elements(name, shape, 1) < 0) return NULL;
    if (shape->rank < 2)
        return REFUSE(name, TN_ERROR_SHAPE, "%s is not [..., in, out]", SHAPE_TEXT(*shape));
    const double window = (double)dims_product(shape, 0, shape->rank - 2);
    const double fan_in = window * (double)shape->dims[shape->rank - 2];
    const double fan_out = window * (double)shape->dims[shape->rank - 1];
    const double variance = 2 / fmax(by == HE ? fan_in : fan_in + fan_out, 1);
    const double bound = sqrt(3 * variance);
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, from == NORMAL
                                 ? tn_random_normal(rng, dtype, *shape, 0, sqrt(variance))
                                 : tn_random_uniform(rng, dtype, *shape, -bound, bound));
}

tn_tensor *tn_glorot_uniform(tn_rng *rng, tn_dtype dtype, tn_shape shape) {
    return draw_weights("glorot_uniform", rng, dtype, &shape, GLOROT, UNIFORM);
}

tn_tensor *tn_glorot_normal(tn_rng *rng, tn_dtype dtype, tn_shape shape) {
    return draw_weights("glorot_normal", rng, dtype, &shape, GLOROT, NORMAL);
}

tn_tensor *tn_he_uniform(tn_rng *rng, tn_dtype dtype, tn_shape shape) {
    return draw_weights("he_uniform", rng, dtype, &shape, HE, UNIFORM);
}

tn_tensor *tn_he_normal(tn_rng *rng, tn_dtype dtype, tn_shape shape) {
    return draw_weights("he_normal", rng, dtype, &shape, HE, NORMAL);
}
