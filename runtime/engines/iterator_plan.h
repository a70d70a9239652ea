/* How the iterator cuts a pass into tiles, and moves them. */
#ifndef RUNTIME_ENGINES_ITERATOR_PLAN_H
#define RUNTIME_ENGINES_ITERATOR_PLAN_H

#include "kernels/tuning.h"
#include "runtime/engines/iterator.h"

enum { SHORT_ROW = 64, FEW_ROWS = 8 };
enum { MOST_STAGING_BYTES = 64 << 10, MOST_SPACING_BYTES = 12 << 10, MOST_LOOPS = TN_MAX_RANK + 3 };

typedef struct {
    int64_t size;
    int64_t strides[MAX_OPERANDS];
} loop_axis;

/* A loop over tiles. Its steps, in bytes, also go back to the start of the loops inside it. */
typedef struct {
    int64_t count;
    int64_t steps[MAX_OPERANDS];
} tile_loop;

/* A tile is a stack of matrices, its layers. It has several only if they are whole. */
typedef struct {
    const iteration *job;
    loop_axis outer[TN_MAX_RANK], layers, rows, columns;
    int outer_count;
    int skipped; /* the first outer axes, which are looped over before the rows */
    int64_t tile_layers, tile_rows, tile_columns;
    int64_t margin;              /* columns that a tile shares with the next: see drained_rows */
    tile_loop loops[MOST_LOOPS]; /* the innermost first */
    int loop_count;
    int across, down, deep; /* the loops over columns, rows and layers */
    int64_t tiles, tasks;
    int64_t staged_rows;      /* a layer's, or fewer if they repeat */
    unsigned staged, scalars; /* a bit for each operand */
    bool transposes;          /* some operand is contiguous down the rows */
    bool woven;               /* a copy gathers its layers' columns, and transposes them */
    bool looks_ahead;         /* the next tile is prefetched */
    bool tall;                /* or else the rows of this one, each just before its turn */
    bool spaced;              /* the staged rows of an input lie a line apart */
    bool flat;                /* one kernel call takes all the staged rows */
    bool copies_tiles;        /* straight from the input to the output, with no kernel */
    int64_t widest;           /* the bytes of an element, as the kernel sees it */
    int64_t streams;          /* of each input */
    int64_t turn;             /* the elements by which short runs advance in turn, or 0 */
    bool stream, fetch_ahead, fetch_result, fetch_first;
    _Atomic(const char *) refusal;
} iterator_plan;

/* Whether rows so many bytes apart fall into a few sets of the cache. */
static inline bool is_crowded(int64_t stride) { return stride % 512 == 0; }

static inline bool is_copy(const iteration *job) {
    const staging *to = &job->operands[0].staging;
    return job->kernel == copy_slots[to->stored].run && !to->convert &&
           !job->operands[1].staging.convert;
}

static inline bool is_costly(const iteration *job) { return job->cost >= (int64_t)tuned_costly_op; }

static inline int64_t stored_size(const iterator_plan *p, int operand) {
    return (int64_t)dtype_size(p->job->operands[operand].staging.stored);
}

/* Removes an outer axis. Past the last, it gives one of size 1. */
loop_axis take_axis(iterator_plan *p, int index);

/* Sizes tiles for at least so many `tasks`, once the rows and columns are chosen. */
void choose_tiles(iterator_plan *p, int64_t count, int64_t tasks);

/* Whether the job has at most two axes once they are merged. It then fills in `rows` and `columns`.
 */
bool plan_one_matrix(iterator_plan *p);

/* Fills in all but `job` and `widest`, for a result of `count` elements. */
void plan_iteration(iterator_plan *p, int64_t count, int workers);

/* A task of the pool, whose context is a plan. */
void run_tiles(void *context, int64_t task, int worker);

#endif
