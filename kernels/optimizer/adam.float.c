#include "kernels/optimizer/slots.h"
#include "kernels/simd/vector.h"

/* The moments of a dead weight decay for ever, and subnormals are slow on many processors. Beside
 * epsilon, a moment this small moves no parameter. */
INLINE vec flush_tiny(vec x) {
    return zero_unless((mask)(vabs(x) >= BY_PRECISION(0x1p-100F, 0x1p-960)), x);
}

typedef struct {
    vec beta1, mean_rate, beta2, square_rate, step_size, epsilon;
} constants;

INLINE void adam_step(const adam_run *run, const constants *c, size_t at, size_t count) {
    lane *parameter = (lane *)run->parameter + at;
    lane *mean = (lane *)run->mean + at;
    lane *mean_square = (lane *)run->mean_square + at;
    vec g = load_first((const lane *)run->gradient + at, count, 0);
    vec m = load_first(mean, count, 0);
    m = flush_tiny(vfma(g, c->mean_rate, m * c->beta1));
    vec v = flush_tiny(vfma(g * c->square_rate, g, load_first(mean_square, count, 0) * c->beta2));
    store_first(mean, m, count);
    store_first(mean_square, v, count);
    vec direction = m / (vsqrt(v) + c->epsilon);
    store_first(parameter, vfma(direction, -c->step_size, load_first(parameter, count, 0)), count);
}

static void adam(const adam_run *run, const adam_settings *settings) {
    const adam_run local = *run;
    const constants c = {splat((lane)settings->beta1),     splat((lane)(1 - settings->beta1)),
                         splat((lane)settings->beta2),     splat((lane)(1 - settings->beta2)),
                         splat((lane)settings->step_size), splat((lane)settings->epsilon)};
    size_t i = 0;
    for (; i + LANES <= local.count; i += LANES) adam_step(&local, &c, i, LANES);
    if (i < local.count) adam_step(&local, &c, i, local.count - i);
}

PROVIDE_KERNELS(dtype) { optimizer_slots[dtype].adam = adam; }
