/* The plan of an elementwise pass: how it is cut into tiles, and how their operands reach the
 * kernel.
 *
 * One axis of the pass becomes the columns and another the rows. A tile is a block of that matrix,
 * or several whole matrices along a third axis. A kernel takes only runs, which are contiguous
 * elements, so an operand of any other layout is staged: copied through a buffer, a tile at a time
 * (staging.h). Operand 0 is the output.
 *
 *   iterator_plan.c   chooses the axes, the order of the loops, and the use of the cache
 *   iterator_sizes.c  chooses what is staged, and the size of a tile
 *   iterator_tiles.c  runs the tiles */
#ifndef RUNTIME_ENGINES_ITERATOR_PLAN_H
#define RUNTIME_ENGINES_ITERATOR_PLAN_H

#include "kernels/tuning.h"
#include "runtime/engines/iterator.h"

enum { SHORT_ROW = 64, FEW_ROWS = 8 };
/* A task's buffers have room for the staged elements, and for the padding of their rows. */
enum { MOST_STAGING_BYTES = 64 << 10, MOST_PADDING_BYTES = 12 << 10, MOST_LOOPS = TN_MAX_RANK + 3 };

typedef struct {
    int64_t size;
    int64_t strides[MAX_OPERANDS]; /* in elements */
} loop_axis;

/* A loop over tiles. `steps` are the bytes that take each operand from the last tile of one
 * iteration to the first of the next, so they include rewinding the loops inside this one. */
typedef struct {
    int64_t count;
    int64_t steps[MAX_OPERANDS];
} tile_loop;

typedef struct {
    const iteration *job;

    /* The axes. A tile spans the last three. */
    loop_axis outer[TN_MAX_RANK], matrices, rows, columns;
    int outer_count;
    int inner_axes; /* the first so many outer axes are looped over inside the loop over rows */

    /* The tiles, and the loops over them. */
    int64_t tile_matrices, tile_rows, tile_columns;
    int64_t overlap;             /* further columns, shared with the next tile: see drained_rows */
    tile_loop loops[MOST_LOOPS]; /* the innermost first */
    int loop_count;
    int column_loop, row_loop, matrix_loop; /* indices into `loops` */
    int64_t tiles, tasks;

    /* How a tile is run. */
    int64_t staged_rows;      /* of a matrix in a buffer: tile_rows, or fewer if they repeat */
    unsigned staged, scalars; /* bit k: operand k is staged, or is passed as one element */
    bool transposes;          /* some operand is denser along `rows` than along `columns` */
    bool gathers_columns;     /* a copy gathers a tile's columns, and then transposes them */
    bool prefetches_next_tile;
    bool tall;         /* a transposing tile has more rows; unless flat, they are prefetched */
    bool pads_rows;    /* each staged row of an input is followed by a spare cache line */
    bool flat;         /* the rows lie end to end, so one kernel call takes many */
    bool copies_tiles; /* the tile copy of copy_slots does the work, not the job's kernel */
    int64_t widest;    /* the bytes of an element, as the kernel sees it */

    /* How memory is accessed. The flags are passed on in map_run, the first as `stream`. */
    int64_t streams;       /* how many parts of each input are read at once: see MEMORY_STREAMS */
    int64_t turn_elements; /* interleaved runs advance by so many in turn; 0 for no interleaving */
    bool non_temporal, fetch_ahead, fetch_result, fetch_first;

    _Atomic(const char *) refusal; /* a kernel's reason for refusing a value, or NULL */
} iterator_plan;

/* Whether rows that are `stride` bytes apart map to only a few cache sets, and evict each other. */
static inline bool conflicts_in_cache(int64_t stride) { return stride % 512 == 0; }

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

/* Chooses the staging and the tile size, once the rows and columns are chosen. The pass has `count`
 * elements, and should have about `tasks` tiles or more. */
void choose_tiles(iterator_plan *p, int64_t count, int64_t tasks);

/* Merges the axes. If at most two remain, sets `rows` and `columns` and returns true. */
bool plan_one_matrix(iterator_plan *p);

/* Fills in all but `job` and `widest`, for a result of `count` elements. */
void plan_iteration(iterator_plan *p, int64_t count, int workers);

/* A task of the pool, whose context is a plan. */
void run_tiles(void *context, int64_t task, int worker);

#endif
