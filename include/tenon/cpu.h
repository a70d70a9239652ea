/* Threads and instruction sets. These settings hold for the whole process. */
#ifndef TENON_CPU_H
#define TENON_CPU_H

#include "error.h"

TN_BEGIN_API

#define TN_MAX_THREADS 256

/* Sets how many threads share one op, the caller included. 0 gives the default: the TN_THREADS
 * environment variable, or else what the affinity mask and the cgroup quota allow. The count never
 * changes a bit of any result, even of a NaN. */
tn_status tn_set_threads(int count);

/* That count; 1 on a thread in real time, and the cores asked for on one that is predicting. */
int tn_threads(void);

/* The kernels in use: "avx512", "avx2", "neon" or "portable". At first it is the best that the
 * processor runs, capped by the TN_ISA environment variable if that holds one of these names. */
const char *tn_isa(void);

/* Switches to the kernels of that name; NULL restores the first choice. TN_ERROR_ARGUMENT if the
 * processor does not run them or TN_ISA caps them. No other thread may be inside an op. */
tn_status tn_set_isa(const char *name);

TN_END_API

#endif
