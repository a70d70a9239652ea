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
    int64_t least_row;       /* the shortest row that the reducer takes untransposed */
    stack_kernel *prereduce; /* for halves that are not staged, or NULL: see reduce_half_block */
    /* With `by_rows`, each row of a block goes to one output, and otherwise each column. */
    bool likes_thin_blocks, by_rows, staged;
    /* A group is `width` outputs, and `groups_across` of them span the inner kept axis. Each group
     * is reduced in `splits` parts of `split_length` terms. */
    int64_t width, groups_across, groups, groups_per_task, splits, split_length, merge_step;
    size_t capacity; /* of a group's reduce_state */
    char *partials;  /* a state for each split of each group, if there are splits */
} plan;

/* The size of the stride, by which axes are ordered. A broadcast axis comes last. */
static inline uint64_t distance(const loop_axis *axis) {
    return axis->stride ? (uint64_t)llabs(axis->stride) : UINT64_MAX;
}

/* The steps of planning, in order. The first lists the kept and the reduced axes. The second
 * describes the reduction as a reduce_stack, if its layout allows. The others choose the axes of a
 * block, its orientation and staging, and the groups and splits. */
void sort_reduction_axes(plan *p);
bool reduction_as_stack(const plan *p, reduce_stack *stack);
void choose_reduction_axes(plan *p);
void choose_reduction_blocks(plan *p);
void choose_reduction_cuts(plan *p);

#endif
