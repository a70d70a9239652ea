/* Correlations of 3 by 3 windows at stride 1, with 4 in 9 of the multiplications. */
#ifndef RUNTIME_ENGINES_CORRELATION_WINOGRAD_H
#define RUNTIME_ENGINES_CORRELATION_WINOGRAD_H

#include "runtime/engines/correlation/correlation.h"

/* Whether it applies, and pays. */
bool suits_winograd(const correlation *c);

/* As correlate. Results that the transforms may have spoilt get their direct sums. */
tn_status correlate_by_winograd(thread_state *thread, const correlation *c, const char *function);

/* As correlate_for_weights. It gives up, with `is_done` false, if too many need direct sums. */
tn_status find_gradient_by_winograd(thread_state *thread, const correlation *c, bool *is_done,
                                    const char *function);

#endif
