/* Timing a repeated step. */
#ifndef RUNTIME_BENCHMARK_TIMING_H
#define RUNTIME_BENCHMARK_TIMING_H

#include "tenon.h"

/* Takes `count` steps. */
typedef tn_status batch_fn(void *context, int64_t count);

/* Warms up, and then measures for about `seconds`, or for five steps if that is longer. Sets all of
 * `timing`, with no roofline, unless a batch fails. */
tn_status time_batches(batch_fn *run, void *context, double seconds, tn_timing *timing);

#endif
