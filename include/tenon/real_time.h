/* Real time, for audio callbacks and control loops. Between tn_real_time_begin and its end, a
 * thread takes all memory from a reserve and keeps off the pool. No op, scope, tape or optimizer
 * then allocates, locks or makes a system call, from the first call on. One that does not fit fails
 * with TN_ERROR_MEMORY as cleanly as any other. Files, printing, memory.h and your own callbacks
 * are not covered. */
#ifndef TENON_REAL_TIME_H
#define TENON_REAL_TIME_H

#include "error.h"

TN_BEGIN_API

typedef struct tn_reserve tn_reserve;

/* Allocates `bytes` and touches every page. Call it beforehand, on any thread. The whole of it
 * counts against the memory limit. The caller frees it. */
tn_reserve *tn_reserve_create(size_t bytes);

/* How much of it has been needed so far: a reserve of that size would have done as well. */
size_t tn_reserve_peak_bytes(const tn_reserve *reserve);

/* Ends the handle; NULL is allowed. Tensors in the reserve stay valid, and any thread may release
 * them. The memory goes with the last. */
void tn_reserve_free(tn_reserve *reserve);

/* These two are real-time safe too, so they may bracket each callback, on whichever thread runs it.
 * TN_ERROR_STATE if this thread is in real time already, or another is using the reserve. */
tn_status tn_real_time_begin(tn_reserve *reserve);

/* TN_ERROR_STATE unless this thread is in real time. A thread's exit ends it too. */
tn_status tn_real_time_end(void);

TN_END_API

#endif
