#ifndef KERNELS_SEGMENT_SLOTS_H
#define KERNELS_SEGMENT_SLOTS_H

#include "kernels/signatures.h"

enum {
    SHORT_SEGMENT = 24,       /* rows whose float sum stays within 12 eps without a wider total */
    SEGMENT_ROW_BYTES = 1024, /* the widest row that a kernel takes */
    SEGMENT_TOTAL_BYTES = 16, /* the largest running total */
    SCATTERED_WIDTH = 4       /* the most elements in a row that `scatter` takes */
};

/* Rows of `width` contiguous elements. Position i holds row picks[i], or row i without picks. */
typedef struct {
    const void *data;
    ptrdiff_t stride;
    size_t width;
    const int64_t *picks;
    size_t reach; /* how many positions may be read; at least those in use */
} segment_rows;

/* What a segment's result is divided by. */
typedef enum { SEGMENT_UNSCALED, SEGMENT_BY_LENGTH, SEGMENT_BY_ROOT } segment_scaling;

/* A row for each segment. */
typedef struct {
    void *data;
    ptrdiff_t stride;
    segment_scaling scaling;
    const void *empty; /* the element of an empty segment; NULL to reduce onto what is there */
} segment_results;

/* Short segments take `fold` alone, or in any order `clear`, `stream` and `settle`. Anything else
 * keeps a running total for each element: `start`, then any number of `add` or `scatter` and
 * `merge`, then `finish`, which uses them up. Their lengths may be NULL if the results do not
 * depend on them. */
typedef struct {
    size_t total_size;
    /* Segment s has the positions from starts[s] - starts[0] to starts[s + 1] - starts[0], at most
     * SHORT_SEGMENT of them. NULL where even short segments need totals. */
    void (*fold)(const segment_results *results, const segment_rows *rows, const int64_t *starts,
                 size_t segments);
    /* These three are NULL where `fold` is. The first `count` results, or those listed, become the
     * identity; position i joins result ids[i], unless that is negative; results are scaled, and
     * the empty ones filled. */
    void (*clear)(const segment_results *results, const int64_t *listed, size_t count,
                  size_t width);
    void (*stream)(const segment_results *results, const segment_rows *rows, const int64_t *ids,
                   size_t count);
    void (*settle)(const segment_results *results, const int64_t *lengths, size_t segments,
                   size_t width);
    void (*start)(void *totals, size_t count);
    /* The first `count` positions into one row of totals. */
    void (*add)(void *totals, const segment_rows *rows, size_t count);
    /* Position i into row ids[i] of the totals, and its length; a negative id drops it. */
    void (*scatter)(void *totals, int64_t *lengths, const segment_rows *rows, const int64_t *ids,
                    size_t count);
    void (*merge)(void *totals, const void *later, size_t count);
    void (*finish)(const segment_results *results, void *totals, const int64_t *lengths,
                   size_t segments, size_t width);
} segment_reducer;

typedef struct {
    const segment_reducer *sum, *mean, *prod, *min, *max;
} segment_kernels;

extern segment_kernels segment_slots[DTYPE_COUNT];

#endif
