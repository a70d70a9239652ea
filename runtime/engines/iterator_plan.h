/* How the iterator cuts a pass into tiles, and moves them. */
#ifndef RUNTIME_ENGINES_ITERATOR_PLAN_H
#define RUNTIME_ENGINES_ITERATOR_PLAN_H

#include "runtime/engines/iterator.h"

/* A transposed operand comes slowly from beyond L2 unless it is read several lines at a time. Such
 * tall tiles only fit L2. */
enum { TALL_STAGING_BYTES = 80 << 10 };

typedef struct {
    int64_t size;
    int64_t strides[MAX_OPERANDS];
} loop_axis;

/* A tile is a stack of matrices, its layers. It has several only if they are whole. */
typedef struct {
    const iteration *job;
    loop_axis outer[TN_MAX_RANK], layers, rows, columns;
    int outer_count;
    int skipped; /* the first outer axes, which are looped over before the rows */
    int64_t tile_layers, tile_rows, tile_columns;
    int64_t tiles_deep, tiles_down, tiles_across, tiles, tiles_per_task;
    int64_t staged_rows;      /* a layer's, or fewer if they repeat */
    unsigned staged, scalars; /* a bit for each operand */
    bool flat;                /* one kernel call takes all the staged rows */
    bool copies_tiles;        /* straight from the input to the output, with no kernel */
    int64_t widest;           /* the bytes of an element, as the kernel sees it */
    int64_t streams;          /* of each input */
    int64_t turn;             /* the elements by which short runs advance in turn, or 0 */
    bool tall, stream, fetch_ahead, fetch_result, fetch_first;
    _Atomic(const char *) refusal;
} iterator_plan;

/* Whether the job has at most two axes once they are merged. It then fills in `rows` and `columns`.
 */
bool plan_one_matrix(iterator_plan *p);

/* Fills in all but `job` and `widest`, for a result of `count` elements. */
void plan_iteration(iterator_plan *p, int64_t count, int workers);

#endif
