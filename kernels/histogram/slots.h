#ifndef KERNELS_HISTOGRAM_SLOTS_H
#define KERNELS_HISTOGRAM_SLOTS_H

#include "kernels/signatures.h"

enum { COUNT_TABLES = 4, SEARCH_TREE_PADDING = 64 };

/* Ids that are not negative, and tables of bins that lie `stride` apart. */
typedef struct {
    const void *ids;
    size_t count;
    void *tables;
    size_t stride;
} binning;

/* Boundaries in the searched dtype, as a full binary tree: level i starts at node 2^i. Zeros follow
 * for SEARCH_TREE_PADDING bytes. An even grid over the boundaries may spare the search: x lies in
 * cell (x - origin) scale, and each cell takes two elements. */
typedef struct {
    void *nodes;
    int depth;
    size_t count; /* of the boundaries that the dtype can reach; below 2^depth */
    void *cells;
    size_t cell_count; /* 0 for no grid */
    float origin, scale;
} search_tree;

typedef struct {
    /* Of i32 and i64 ids, which are read as unsigned. */
    uint64_t (*largest)(const void *ids, size_t count);
    void (*cap)(void *to, const void *ids, size_t count, uint64_t highest);
    /* Spreads u32 counts over COUNT_TABLES tables, which are one and the same if the stride is 0.
     * It gives up at an id, negative or not, that has any of the `refused` bits. */
    bool (*count)(const binning *job, uint64_t refused);
    /* Sets `stride` counts to the sums of the tables. */
    void (*merge_counts)(uint32_t *counts, const binning *job);
    void (*add_integers)(const binning *job, const void *u64_weights);
    void (*add_doubles)(const binning *job, const void *f64_weights);
    /* The second table collects the rounding errors of the first. */
    void (*add_compensated)(const binning *job, const void *f64_weights);

    /* Of real dtypes of 32 bits or more. `plant` fills a zeroed tree from `count` sorted
     * boundaries, lowers that count, and may decline the grid; `search` has the tree as its
     * attributes, and gives i32. */
    void (*plant)(search_tree *tree, const double *boundaries);
    map_kernel *search;
} histogram_kernels;

extern histogram_kernels histogram_slots[DTYPE_COUNT];

#endif
