/* The lines of a slab lie side by side already. If it has too few, the same line of many slabs is
 * transposed into a buffer. */
#include "runtime/engines/short_sorts.h"

#include "kernels/tuning.h"
#include "runtime/base/pool.h"

enum { STAGED_BYTES = 32 << 10, LEAST_LINES = 16, SHORT_LINE = 128, TASK_ELEMENTS = 1 << 14 };
enum { LINE_STEP_BYTES = 128, LEAST_TASK_LINE_BYTES = 512 };

typedef struct {
    sort_columns_kernel *kernel;
    sort_columns_block all; /* the first group's lines */
    bool stages;
    /* In elements: from line to line, from group to group, and the same in the result. */
    int64_t from_line, from_group, to_group;
    int64_t lines_per_task, tasks_per_group;
} column_job;

static void sort_task(void *context, int64_t task, int worker) {
    (void)worker;
    const column_job *job = context;
    const int64_t group = task / job->tasks_per_group;
    const int64_t first = task % job->tasks_per_group * job->lines_per_task;
    sort_columns_block b = job->all;
    const int64_t size = (int64_t)dtype_size(b.dtype);
    b.lines = (size_t)least(job->lines_per_task, (int64_t)b.lines - first);
    b.from = (const char *)b.from + (group * job->from_group + first * job->from_line) * size;
    b.to = (char *)b.to + (group * job->to_group + first * (int64_t)b.to_line) *
                              (b.gives_positions ? (int64_t)sizeof(int64_t) : size);
    _Alignas(MEMORY_ALIGNMENT) char staged[STAGED_BYTES];
    if (job->stages) {
        copy_slots[b.dtype].tile(&(matrix){staged, (ptrdiff_t)b.lines, 1},
                                 &(matrix){(void *)b.from, (ptrdiff_t)b.from_step, job->from_line},
                                 b.length, b.lines);
        b.from = staged;
        b.from_step = b.lines;
    }
    job->kernel(&b);
}

/* Ranking compares each element with all of its line, and inserting with those that are kept. The
 * sort of rows has a fast network for values, but must pair positions with their keys. */
static sort_columns_kernel *kernel_for(const sort_block *line, bool gives_positions) {
    const int64_t size = (int64_t)dtype_size(line->dtype);
    const int64_t length = (int64_t)line->length, kept = (int64_t)line->kept;
    const bool positions_fit = size == 8 || length < (int64_t)1 << (8 * size - 1);
    const int64_t inserted = tuned_sort_inserted_bytes * (length <= SHORT_LINE ? 2 : 1) / size;
    if (kept * 3 <= length && positions_fit && kept <= least(MOST_INSERTED, inserted))
        return sort_slots[line->dtype].by_insertion;
    const int64_t ranked = gives_positions ? tuned_argsort_ranked_length : tuned_sort_ranked_length;
    return length <= least(MOST_RANKED, ranked) ? sort_slots[line->dtype].by_ranks : NULL;
}

bool sort_side_by_side(const sort_block *first, int64_t slabs, int64_t inner,
                       bool gives_positions) {
    const int64_t length = (int64_t)first->length, kept = (int64_t)first->kept;
    const int64_t size = (int64_t)dtype_size(first->dtype);
    const bool stages = inner < most(LEAST_LINES, LINE_BYTES / 2 / size);
    const int64_t lines = stages ? slabs : inner, groups = stages ? inner : slabs;
    column_job job = {.kernel = kernel_for(first, gives_positions),
                      .all = {first->to, first->from, (size_t)inner, (size_t)inner,
                              (size_t)(stages ? kept * inner : 1), (size_t)lines, first->length,
                              first->kept, first->dtype, first->descending, gives_positions},
                      .stages = stages,
                      .from_line = stages ? length * inner : 1,
                      .from_group = stages ? 1 : length * inner,
                      .to_group = stages ? 1 : kept * inner};
    if (!job.kernel || lines < LEAST_LINES || (stages && length > SHORT_LINE)) return false;

    const int64_t step = LINE_STEP_BYTES / size;
    const int workers = pool_workers((double)(slabs * length * inner) * (double)size *
                                     (double)least(kept + 1, 8) / 2);
    const int64_t longest = stages ? STAGED_BYTES / size / length / step * step
                                   : most(TASK_ELEMENTS / length, LEAST_TASK_LINE_BYTES / size);
    job.lines_per_task =
        round_up(pool_task_items(lines, (int)divide_up(workers, groups), longest), step);
    job.tasks_per_group = divide_up(lines, job.lines_per_task);
    pool_run(workers, groups * job.tasks_per_group, sort_task, &job);
    return true;
}
