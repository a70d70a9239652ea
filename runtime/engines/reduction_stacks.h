/* Reductions over a few rows, which need no running state. */
#ifndef RUNTIME_ENGINES_REDUCTION_STACKS_H
#define RUNTIME_ENGINES_REDUCTION_STACKS_H

#include "runtime/engines/reduction.h"

/* Whether the stack is better reduced as one than through a reducer's state. */
bool suits_stack_kernel(const reduce_stack *stack);

/* Reduces it into the job's result. Returns whether all sums are finite. */
bool run_stack(const reduction *job, stack_kernel *kernel, const reduce_stack *stack);

/* Hands a block of halves to the job's reducer. As they are widened, so many rows or parts of a row
 * are combined into one. Rows together have at most MOST_CONDENSED elements, unless there is only
 * one. */
enum { CONDENSED_PARTS = 8, MOST_CONDENSED = CONDENSED_PARTS * 4096 };
void absorb_halves(const reduction *job, stack_kernel *kernel, reduce_state state,
                   const reduce_block *block, bool by_rows);

#endif
