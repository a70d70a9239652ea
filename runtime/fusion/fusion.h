/* Fusion: calls wait in a graph, and run in as few passes over memory as their shapes allow.
 *
 *   defer.c, graph.c   decide what waits, and hold it
 *   force.c            decides what must run, and when
 *   partition.c        groups those calls into loop nests
 *   lower.c            turns a nest's calls into operations between ports of memory
 *   schedule.c         orders the nests, and joins neighbours into passes
 *   pass.c             cuts a pass into blocks for the pool
 *   overlapping.c, epilogue.c   are the passes of a write, and of a product with more work after it
 *   tiling.c           chooses the order of a nest's loops
 *   select.c, assemble.c   choose its instructions, and write them
 *   loops.c            runs it
 *
 * A loop nest is a set of calls of one shape that run as one loop. Its ports are the memory that it
 * reads and writes. A pass is one or more nests that take turns on each block of rows.
 *
 * This header is all that the layers above see. */
#ifndef RUNTIME_FUSION_FUSION_H
#define RUNTIME_FUSION_FUSION_H

#include "runtime/core/deferral.h"

extern const deferrer fusion;

/* A composite whose ops fuse in any scope. Outside a fused one, what outlives it is computed by its
 * end, or else lost. */
static inline void composite_begin_fused(composite *c, const char *function) {
    composite_begin(c, function);
    c->thread->deferring = &fusion;
}

/* Whether a valid write goes through defer_write, and not through the gate. */
bool should_defer_write(const thread_state *thread, const tn_tensor *destination,
                        const tn_tensor *source);

/* destination = source for OP_copy, and otherwise destination = destination op source. */
tn_status defer_write(thread_state *thread, op_id id, tn_tensor *destination, tn_tensor *source,
                      const char *function);

#endif
