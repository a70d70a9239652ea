/* Reductions of a stack: matrices of a few rows, each of which is reduced to one row
 * (reduce_stack). That is done in registers, with no reduce_state. */
#ifndef RUNTIME_ENGINES_REDUCTION_STACKS_H
#define RUNTIME_ENGINES_REDUCTION_STACKS_H

#include "runtime/engines/reduction.h"

/* Whether a stack_kernel is better for this stack than a reducer. */
bool suits_stack_kernel(const reduce_stack *stack);

/* Reduces it into the job's result. Returns whether all sums are finite. */
bool run_stack(const reduction *job, stack_kernel *kernel, const reduce_stack *stack);

/* Passes a block of f16 or bf16 to the job's reducer, after a pre-reduction: as `kernel` widens the
 * elements to f32, it combines PREREDUCED_PARTS rows, or parts of a row, into one. A block
 * `by_rows` has at most MOST_PREREDUCED elements, unless it is a single row. */
enum { PREREDUCED_PARTS = 8, MOST_PREREDUCED = PREREDUCED_PARTS * 4096 };
void reduce_half_block(const reduction *job, stack_kernel *kernel, reduce_state state,
                       const reduce_block *block, bool by_rows);

#endif
