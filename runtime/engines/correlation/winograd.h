/* Correlations of 3 by 3 windows at stride 1, with 4 in 9 of the multiplications. */
#ifndef RUNTIME_ENGINES_CORRELATION_WINOGRAD_H
#define RUNTIME_ENGINES_CORRELATION_WINOGRAD_H

#include "runtime/engines/correlation/correlation.h"

/* Whether it applies, and pays. */
bool suits_winograd(const correlation *c);

/* Sets `finite` to whether all results are. If not, they are void: the transforms subtract, so they
 * turn an infinity into NaN, and may overflow where the result does not. */
tn_status correlate_by_winograd(thread_state *thread, const correlation *c, bool for_weights,
                                bool *finite, const char *function);

#endif
