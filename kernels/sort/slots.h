#ifndef KERNELS_SORT_SLOTS_H
#define KERNELS_SORT_SLOTS_H

#include "kernels/signatures.h"

/* Rows without gaps, each of `length` elements in `from` and `kept` in `to`. No count is 0. */
typedef struct {
    void *to;
    const void *from;
    void *scratch;
    size_t rows, length, kept;
    tn_dtype dtype;
    bool descending;
} sort_block;

typedef void sort_kernel(const sort_block *block);

/* How many positions `argsort` holds at once while it looks for the first `kept`. */
static inline size_t candidate_room(size_t kept) { return 4 * kept + 64; }

/* Slabs of (length, inner) elements on the picked side, and of (kept, inner) on the other and in
 * `indices`. An index says from where in its column an element is picked. */
typedef struct {
    void *to;
    const void *from;
    const int64_t *indices;
    size_t slabs, length, kept, inner;
} picked_slabs;

typedef void pick_kernel(const picked_slabs *block);

/* Lines that lie side by side: element i of line j is from[i * from_step + j], and its place r in
 * the result is to[r * to_step + j * to_line]. */
typedef struct {
    void *to;
    const void *from;
    size_t from_step, to_step, to_line;
    size_t lines, length, kept;
    tn_dtype dtype;
    bool descending, gives_positions;
} sort_columns_block;

typedef void sort_columns_kernel(const sort_columns_block *block);

enum { MOST_SPLITTERS = 127, MOST_RANKED = 48, MOST_INSERTED = 16 };

typedef struct {
    /* Keeps every element. Those narrower than an i32 need that much scratch for each. */
    sort_kernel *sort;
    /* Gives i64 positions. To keep less than all, it needs scratch for an i64 for each candidate or
     * each element of a row, whichever are fewer. */
    sort_kernel *argsort;
    /* These give each line a lane. One takes a length up to MOST_RANKED. The other gives only
     * positions, which must fit a signed element, and keeps at most MOST_INSERTED. */
    sort_columns_kernel *by_ranks, *by_insertion;
    pick_kernel *take, *put; /* from the picked side, and to it */
    /* Sorts each row upward in place. Only i32 and i64 have it, for the kernels above. */
    void (*sort_keys)(void *keys, size_t rows, size_t length);
    /* For a sample sort of one row. buckets[i] becomes the number of splitters before element i. */
    void (*classify)(const sort_block *block, const void *splitters, size_t count,
                     uint8_t *buckets);
    /* Element i goes to place next[buckets[i]]++ of `to`, and first + i to that of any `positions`.
     */
    void (*deal)(const sort_block *block, const uint8_t *buckets, int64_t *next, int64_t *positions,
                 int64_t first);
} sort_kernels;

extern sort_kernels sort_slots[DTYPE_COUNT];

#endif
