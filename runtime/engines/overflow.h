/* A sum or a mean may fit its dtype though a partial sum does not. Its result shows that, so the
 * ordinary pass takes no care, and a second one at a smaller scale mends what it spoiled. */
#ifndef RUNTIME_ENGINES_OVERFLOW_H
#define RUNTIME_ENGINES_OVERFLOW_H

#include "runtime/engines/reduction.h"

/* For a contiguous tensor. Only bf16, f32, f64 and complex ones can give true: a sum of f16 is
 * taken in f32, where it has room. */
bool may_have_overflowed(const tn_tensor *result);

/* After the linear reduction `job` has filled `result`. */
tn_status mend_overflow(thread_state *thread, const reduction *job, tn_tensor *result,
                        const char *function);

#endif
