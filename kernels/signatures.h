/* The kinds of kernel that several families share. A kernel works on raw pointers. It never
 * allocates, starts a thread, or touches a byte outside what it is given. Strides count elements.
 */
#ifndef KERNELS_SIGNATURES_H
#define KERNELS_SIGNATURES_H

#include "kernels/dtypes.h"

enum { MAP_MAX_INPUTS = 4, LINE_BYTES = 64 /* of the cache */ };

/* Cutting a run at a multiple of this leaves each element its place in the unrolled loop. */
enum { MAP_LONGEST_STEP = 256 };

/* A Zen 3 core gets half as much again from main memory, and a little more from L3, if it reads so
 * many distant parts of a long run in turn: while one stream waits at the start of a page, the
 * others go on. More would need more prefetchers and write buffers than processors have. */
enum { MEMORY_STREAMS = 4 };

/* `count` contiguous elements of an elementwise op, at least one. `out` may equal an input. */
typedef struct {
    void *out;
    const void *in[MAP_MAX_INPUTS];
    size_t count;
    /* If not 0, a kernel may read the run as streams that start so many elements apart. A multiple
     * of MAP_LONGEST_STEP, or of half that for elements of 8 bytes or more. */
    size_t gap;
    unsigned scalars;  /* bit i: in[i] is one element, repeated; never set for an only input */
    bool stream;       /* the result will not fit in the cache */
    bool fetch_ahead;  /* the inputs come from main memory, and loads would ask too late */
    bool fetch_first;  /* with fetch_result: the first input comes from beyond L2 */
    bool fetch_result; /* its lines are not in L1, and stores would ask for them too late */
    const void *attributes;
} map_run;

/* Returns NULL, or why a value is refused. Equal inputs give equal bits at every position. */
typedef const char *map_kernel(const map_run *run);

/* A matrix anywhere in memory. */
typedef struct {
    void *data;
    ptrdiff_t row_stride, column_stride;
} matrix;

static inline matrix transposed(matrix m) {
    return (matrix){m.data, m.column_stride, m.row_stride};
}

/* The running results of a reduction: REDUCE_STATE_BYTES for each of `capacity` outputs, aligned
 * to 64 and laid out as the reducer likes. `capacity` is a multiple of REDUCE_CAPACITY_STEP, so a
 * reducer may access whole vectors of state. */
enum { REDUCE_STATE_BYTES = 32, REDUCE_CAPACITY_STEP = 64 };
typedef struct {
    void *data;
    size_t capacity;
} reduce_state;

/* Rows of contiguous elements; neither count is 0. */
typedef struct {
    const void *data;
    size_t rows, columns;
    ptrdiff_t row_stride;
    int64_t position; /* of the first element along the reduced axis */
} reduce_block;

/* A reduction is `start`, any number of `rows` or `columns` and `merge`, then `finish`. Blocks and
 * merges come in the order of the reduced axis. */
typedef struct {
    void (*start)(reduce_state state, size_t count);
    void (*rows)(reduce_state state, const reduce_block *block);    /* row i into output i */
    void (*columns)(reduce_state state, const reduce_block *block); /* column i into output i */
    void (*merge)(reduce_state state, reduce_state later, size_t count);
    /* `length` is how many elements went into each output. */
    void (*finish)(void *out, reduce_state state, size_t count, int64_t length);
} reducer;

#endif
