/* Reductions of a stack: matrices of a few rows, each of which is reduced to one row
 * (reduce_stack). That is done in registers, with no reduce_state. */
#ifndef RUNTIME_ENGINES_REDUCTION_STACKS_H
#define RUNTIME_ENGINES_REDUCTION_STACKS_H

#include "runtime/engines/reduction.h"

/* Whether a stack_kernel is better for this stack than a reducer. */
bool suits_stack_kernel(const reduce_stack *stack);

/* Reduces it into the job's result. Returns whether all sums are finite. */
bool run_stack(const reduction *job, stack_kernel *kernel, const reduce_stack *stack);

#endif
