/* The ways to compute a correlation, or with `for_weights`, the gradient of its weights. Each
 * `suits` says whether one applies, and pays. */
#ifndef RUNTIME_ENGINES_CORRELATION_METHODS_H
#define RUNTIME_ENGINES_CORRELATION_METHODS_H

#include "runtime/engines/correlation/correlation.h"

/* Of a group. So few would leave most of a vector's lanes idle. */
enum { FEW_OUTPUTS = 4 };

/* Whether each channel is convolved alone, into one channel. */
static inline bool is_depthwise(const correlation *c) {
    return c->groups > 1 && c->groups == c->inputs && c->groups == c->outputs;
}

/* Any shape, as a matrix product through tables of offsets. */
tn_status correlate_directly(thread_state *thread, const correlation *c, bool for_weights,
                             const char *function);

/* 1 by 1 windows at stride 1, as an ordinary matrix product. */
bool suits_product(const correlation *c);
tn_status correlate_as_product(thread_state *thread, const correlation *c, bool for_weights,
                               const char *function);

/* The usual depthwise layers. */
bool suits_depthwise(const correlation *c, bool for_weights);
tn_status correlate_depthwise(thread_state *thread, const correlation *c, bool for_weights,
                              const char *function);

/* Images of a few channels. */
bool suits_planes(const correlation *c);
tn_status correlate_by_planes(thread_state *thread, const correlation *c, bool for_weights,
                              const char *function);

/* 3 by 3 windows at stride 1, with 4 in 9 of the multiplications. Results that the transforms may
 * have spoilt get their direct sums. The gradient gives up, with `is_done` false, if those are
 * many. */
bool suits_winograd(const correlation *c, bool for_weights);
tn_status correlate_by_winograd(thread_state *thread, const correlation *c, const char *function);
tn_status find_gradient_by_winograd(thread_state *thread, const correlation *c, bool *is_done,
                                    const char *function);

#endif
