/* Reductions of f16 and bf16 that are not staged. */
#ifndef RUNTIME_ENGINES_REDUCTION_HALVES_H
#define RUNTIME_ENGINES_REDUCTION_HALVES_H

#include "runtime/engines/reduction.h"

/* Passes a block of f16 or bf16 to the job's reducer, after a pre-reduction: as `kernel` widens the
 * elements to f32, it combines PREREDUCED_PARTS rows, or parts of a row, into one. A block
 * `by_rows` has at most MOST_PREREDUCED elements, unless it is a single row. */
enum { PREREDUCED_PARTS = 8, MOST_PREREDUCED = PREREDUCED_PARTS * 4096 };
void reduce_half_block(const reduction *job, stack_kernel *kernel, reduce_state state,
                       const reduce_block *block, bool by_rows);

#endif
