/* How a reduction is cut up. One kept axis and one reduced axis span the blocks that the reducer
 * sees; the others are looped over. Outputs are worked on in groups. Where groups are few, the
 * reduced length is split as well. */
#ifndef RUNTIME_ENGINES_REDUCTION_PLAN_H
#define RUNTIME_ENGINES_REDUCTION_PLAN_H

#include <stdlib.h>

#include "runtime/engines/reduction.h"

enum { WIDEST_GROUP = 1024, STAGING_BYTES = 16 << 10 };

typedef struct {
    int64_t size, stride, out_stride;
} loop_axis;

typedef struct {
    loop_axis inner;                  /* spans a block */
    loop_axis outer[TN_MAX_RANK + 1]; /* the fastest first */
    int outer_count;
    int64_t total;
} axis_list;

typedef struct {
    const reduction *job;
    staging input;
    axis_list kept, reduced;
    int64_t least_row;      /* that the reducer takes where it lies, unless it is flat */
    stack_kernel *condense; /* of halves that are not staged, or NULL */
    bool likes_thin_blocks, by_rows, staged;
    int64_t width, groups_across, groups, groups_per_task, splits, split_length, merge_step;
    size_t capacity;
    char *partials; /* a state for each split of each group, if there are splits */
} plan;

static inline uint64_t distance(const loop_axis *axis) {
    return axis->stride ? (uint64_t)llabs(axis->stride) : UINT64_MAX;
}

/* The steps of planning, in order. The first lists the kept and the reduced axes, and the second
 * describes the reduction as a stack if it is one. */
void sort_reduction_axes(plan *p);
bool reduction_as_stack(const plan *p, reduce_stack *stack);
void choose_reduction_axes(plan *p);
void choose_reduction_blocks(plan *p);
void choose_reduction_cuts(plan *p);

#endif
