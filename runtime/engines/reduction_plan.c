#include "runtime/engines/reduction_plan.h"

#include "kernels/tuning.h"
#include "runtime/engines/reduction_halves.h"

enum {
    WIDEST_SPLIT_GROUP = 8192,
    SHORTEST_SPLIT = 64,
    LEAST_TASKS = 16,
    LEAST_PREREDUCED_ROW = 256
};

static void append_axis(axis_list *list, loop_axis axis) {
    list->total *= axis.size;
    if (axis.size != 1) list->outer[list->outer_count++] = axis;
}

/* Orders the axes by stride, and merges neighbours that one stride describes. */
static void join_axes(axis_list *list) {
    loop_axis *axes = list->outer;
    for (int i = 1; i < list->outer_count; i++) {
        for (int j = i; j > 0 && distance(&axes[j]) < distance(&axes[j - 1]); j--) {
            loop_axis moved = axes[j];
            axes[j] = axes[j - 1];
            axes[j - 1] = moved;
        }
    }
    int count = 0;
    for (int i = 0; i < list->outer_count; i++) {
        loop_axis *last = count ? &axes[count - 1] : NULL;
        if (last && axes[i].stride == last->stride * last->size &&
            axes[i].out_stride == last->out_stride * last->size)
            last->size *= axes[i].size;
        else
            axes[count++] = axes[i];
    }
    list->outer_count = count;
}

/* Makes `inner` the fastest axis that has `wanted` elements, or else the longest. */
static void take_inner(axis_list *list, int64_t wanted) {
    loop_axis *axes = list->outer;
    const int count = list->outer_count;
    int inner = 0;
    for (int i = 1; i < count && axes[inner].size < wanted; i++)
        if (axes[i].size > axes[inner].size) inner = i;
    list->inner = count ? axes[inner] : (loop_axis){1, 1, 1};
    list->outer_count = count ? count - 1 : 0;
    for (int i = inner; i < list->outer_count; i++) axes[i] = axes[i + 1];
}

/* Whether the two axes span one contiguous block, in which `fast` is the faster. */
static bool are_contiguous(const loop_axis *fast, const loop_axis *slow) {
    return fast->stride == 1 && fast->size > 1 && slow->stride == fast->size;
}

void sort_reduction_axes(plan *p) {
    const tn_tensor *x = p->job->x;
    const int64_t parts = p->job->by_parts ? 2 : 1;
    p->kept.outer_count = p->reduced.outer_count = 0;
    p->kept.total = p->reduced.total = 1;
    append_axis(&p->kept, (loop_axis){parts, 1, 1});
    for (int64_t i = x->shape.rank - 1; i >= 0; i--) {
        bool reduced = has_axis(p->job->axes, i);
        append_axis(
            reduced ? &p->reduced : &p->kept,
            (loop_axis){x->shape.dims[i], x->strides[i] * parts, reduced ? 0 : p->kept.total});
    }
    join_axes(&p->kept);
    join_axes(&p->reduced);
}

bool reduction_as_stack(const plan *p, reduce_stack *stack) {
    const axis_list *kept = &p->kept, *reduced = &p->reduced;
    if (reduced->outer_count > 1 || kept->outer_count == 0 || kept->outer_count > 2 ||
        kept->outer[0].stride != 1 || kept->outer[0].out_stride != 1)
        return false;
    *stack = (reduce_stack){.data = p->job->x->data,
                            .stored = p->input.stored,
                            .count = (size_t)(kept->total / kept->outer[0].size),
                            .length = (size_t)reduced->total,
                            .width = (size_t)kept->outer[0].size,
                            .matrix_stride = kept->outer_count > 1 ? kept->outer[1].stride : 0,
                            .row_stride = reduced->outer_count ? reduced->outer[0].stride : 0};
    return true;
}

void choose_reduction_axes(plan *p) {
    take_inner(&p->reduced, tuned_reduced_wide_columns);
    const bool tall = p->likes_thin_blocks && p->kept.outer_count &&
                      p->reduced.inner.size >= (int64_t)tuned_reduced_long_row &&
                      are_contiguous(&p->kept.outer[0], &p->reduced.inner);
    take_inner(&p->kept, tall ? 1 : tuned_reduced_wide_columns);
}

/* Whether groups may be wider than WIDEST_GROUP, which gives a cheap reducer longer streams. Their
 * states are too large for the call stack, so they must be split, which keeps them in `partials`.
 * They must also finish straight into the result. */
static bool suits_wide_groups(const plan *p) {
    return !p->by_rows && !p->staged && !p->prereduce && p->job->cost < (int64_t)tuned_costly_op &&
           p->kept.inner.size > WIDEST_GROUP && p->kept.inner.out_stride == 1 &&
           !p->job->result.convert && p->reduced.inner.size >= 4 * (int64_t)SHORTEST_SPLIT &&
           p->kept.total * p->reduced.total > LEAST_TASKS * tuned_reduction_task_elements;
}

/* Short rows and narrow columns are staged transposed, so that the reducer sees the long side. */
void choose_reduction_blocks(plan *p) {
    const loop_axis kept = p->kept.inner;
    const loop_axis reduced = p->reduced.inner;
    /* Every other element is cheap to stage. */
    const bool good_rows =
        (reduced.stride == 1 && reduced.size >= p->least_row) ||
        (reduced.stride == 2 && reduced.size >= most(p->least_row, 8) && distance(&kept) > 2) ||
        (p->likes_thin_blocks && are_contiguous(&reduced, &kept));
    const bool good_columns = (kept.stride == 1 && kept.size >= tuned_reduced_wide_columns) ||
                              (p->likes_thin_blocks && are_contiguous(&kept, &reduced));
    /* Otherwise a block runs along the denser axis, unless that is the short one. */
    const bool are_both_long = least(kept.size, reduced.size) >= (int64_t)tuned_reduced_long_row;
    const bool prefers_rows =
        are_both_long ? distance(&reduced) < distance(&kept) : reduced.size > kept.size;
    p->by_rows = good_rows || (!good_columns && prefers_rows);
    const loop_axis along = p->by_rows ? reduced : kept;
    if (along.stride != 1 ||
        along.size < (p->by_rows ? LEAST_PREREDUCED_ROW : LEAST_HALF_STACK_WIDTH))
        p->prereduce = NULL;
    p->staged = (p->input.convert && !p->prereduce) || along.stride != 1;
}

void choose_reduction_cuts(plan *p) {
    const loop_axis kept = p->kept.inner;
    const loop_axis reduced = p->reduced.inner;
    const loop_axis along = p->by_rows ? reduced : kept;
    const int64_t length = most(p->reduced.total, 1);
    const int64_t task_elements =
        least(most(p->kept.total * length / LEAST_TASKS, tuned_reduction_least_task_elements),
              tuned_reduction_task_elements);
    const int64_t room = p->staged
                             ? STAGING_BYTES / (int64_t)p->input.staged_size
                             : least(task_elements, p->prereduce ? MOST_PREREDUCED : INT64_MAX);
    if (p->by_rows)
        p->width = most(room / most(reduced.size, 1), along.stride == 1 ? 1 : 16);
    else
        p->width =
            p->staged
                ? room /
                      least(length,
                            along.stride == 1 && p->job->cost < (int64_t)tuned_costly_op ? 8 : 16) /
                      16 * 16
                : WIDEST_GROUP;
    /* Whole vectors of outputs, for any lane. */
    if (p->by_rows && p->width > REDUCE_CAPACITY_STEP) p->width -= p->width % REDUCE_CAPACITY_STEP;
    p->width = least(least(p->width, WIDEST_GROUP), kept.size);
    if (suits_wide_groups(p))
        p->width = round_up(divide_up(kept.size, divide_up(kept.size, WIDEST_SPLIT_GROUP)),
                            REDUCE_CAPACITY_STEP);
    p->width = least(p->width, kept.size);
    p->capacity = (size_t)round_up(p->width, REDUCE_CAPACITY_STEP);
    p->groups_across = kept.size == p->width ? 1 : divide_up(kept.size, p->width);
    p->groups = p->groups_across;
    for (int i = 0; i < p->kept.outer_count; i++) p->groups *= p->kept.outer[i].size;

    p->splits = 1;
    p->split_length = length;
    p->groups_per_task = p->groups;
    if (p->kept.total * length <= tuned_reduction_task_elements) return;
    int64_t shortest = most(task_elements / p->width,
                            divide_up(length, most((int64_t)tuned_reduction_tasks / p->groups, 1)));
    if (p->width > WIDEST_GROUP) shortest = least(shortest, length / 2);
    p->split_length = round_up(shortest, p->by_rows ? 16 * SHORTEST_SPLIT : SHORTEST_SPLIT);
    p->splits = divide_up(length, p->split_length);
    p->groups_per_task = most(task_elements / (p->width * length), 1);
}
