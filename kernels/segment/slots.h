/* Segment kernels reduce the rows that share an id, as np.add.at and np.add.reduceat do. */
#ifndef KERNELS_SEGMENT_SLOTS_H
#define KERNELS_SEGMENT_SLOTS_H

#include "kernels/signatures.h"

/* A float sum may round 30 times, by eps / 2 each, before it needs a wider accumulator. So up to a
 * block of rows is added one by one, and then up to 8 such blocks. */
enum { SEGMENT_BLOCK = 24, LONGEST_FOLDED = 8 * SEGMENT_BLOCK };

enum {
    SEGMENT_ROW_BYTES = 4096, /* the widest row that a kernel takes */
    TOTAL_GROWTH = 8,         /* a total has at most so many times the bytes of an element */
    SCATTERED_WIDTH = 4       /* the most elements in a row that `scatter` takes */
};

/* A list of rows, each of `width` contiguous elements: data[picks], or `data` without picks. */
typedef struct {
    const void *data;
    ptrdiff_t stride;
    size_t width;
    const int64_t *picks;
    size_t pick_count; /* prefetching may read so many, which can be more than the call reduces */
    size_t prefetch_distance; /* in rows; 0 for none */
    uint64_t flip;            /* the reducer's */
} segment_rows;

/* What a segment's result is divided by. */
typedef enum { SEGMENT_UNSCALED, SEGMENT_BY_LENGTH, SEGMENT_BY_ROOT } segment_scaling;

/* A row for each segment. */
typedef struct {
    void *data;
    ptrdiff_t stride;
    segment_scaling scaling;
    const void *empty; /* the element that fills an empty segment, unless there is `initial` */
    /* Rows with the same stride that the reductions start from, or NULL. They may be `data`. */
    const void *initial;
    bool *overflowed; /* set, by any thread, if a scaled result is not finite */
    uint64_t flip;    /* the reducer's */
} segment_results;

/* There are three ways to use a reducer:
 * - Rows that are grouped by segment take `fold`.
 * - Rows in any order go straight into the results: `clear`, `stream`, `settle`.
 * - Segments too long for those keep a running total for each element, in a type that does not
 *   drift: `start`, any number of `add`, `scatter` and `merge`, then `finish`. */
typedef struct {
    size_t total_size;
    /* Segment s has rows [starts[s] - starts[0], starts[s + 1] - starts[0]), like a row of a CSR
     * matrix, and at most LONGEST_FOLDED of them. */
    void (*fold)(const segment_results *results, const segment_rows *rows, const int64_t *starts,
                 size_t segments);

    /* The next three may be NULL. This sets the results to the reduction's identity. */
    void (*clear)(const segment_results *results, size_t segments, size_t width);
    /* Combines row i into result ids[i], unless that is negative. */
    void (*stream)(const segment_results *results, const segment_rows *rows, const int64_t *ids,
                   size_t count);
    /* Scales the results, and fills the empty ones. */
    void (*settle)(const segment_results *results, const uint8_t *lengths, size_t segments,
                   size_t width);

    void (*start)(void *totals, size_t count);
    /* The first `count` rows into one row of totals. */
    void (*add)(void *totals, const segment_rows *rows, size_t count);
    /* Row i into row ids[i] of the totals, unless that is negative. Counts in `lengths`, if any. */
    void (*scatter)(void *totals, int64_t *lengths, const segment_rows *rows, const int64_t *ids,
                    size_t count);
    void (*merge)(void *totals, const void *later, size_t count);
    /* Clobbers the totals. `lengths` may be NULL if the results do not depend on them. */
    void (*finish)(const segment_results *results, void *totals, const int64_t *lengths,
                   size_t segments, size_t width);

    /* Minima and maxima share their code, which reduces keys: elements with these bits inverted. */
    uint64_t flip;
} segment_reducer;

typedef struct {
    const segment_reducer *sum, *mean, *prod, *min, *max;
    const segment_reducer
        *overflowed_mean; /* starts from the results, and replaces those that are not finite */
} segment_kernels;

extern segment_kernels segment_slots[DTYPE_COUNT];

#endif
