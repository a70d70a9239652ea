#ifndef KERNELS_ATTENTION_SLOTS_H
#define KERNELS_ATTENTION_SLOTS_H

#include "kernels/signatures.h"

enum {
    KEY_BLOCK = 96,    /* keys that are staged at a time */
    QUERY_BLOCK = 128, /* the most rows in a task */
    FEW_QUERIES = 8,   /* up to this many rows take dot products, and stage no keys */
    MOST_TASKS_TOGETHER = 16,
    ATTENTION_PADDING = 16 /* rows of scratch memory hold a multiple of this many elements */
};

/* [heads, rows, columns], with any strides. */
typedef struct {
    void *data;
    ptrdiff_t head_stride, row_stride, column_stride;
} head_stack;

/* One head of keys and values, and the query heads that share it. Row r of the group is query
 * r / heads of head r % heads, so that neighbouring rows see nearly the same keys. No size is 0. */
typedef struct {
    tn_dtype dtype, mask_dtype; /* as stored */
    size_t heads, key_count, depth, width;
    double scale, soft_cap;
    int64_t reach, window; /* query i sees the last `window` keys below i + reach */
    matrix keys, values;
    head_stack queries, mask; /* the mask's data may be NULL */
    head_stack gradient;      /* of the result; backward only */
    head_stack out;           /* the result, or the queries' gradient; its rows are contiguous */
    bool exceeds_l2;          /* all groups together are far more than L2 holds */
} attention_group;

typedef struct {
    size_t first, end;
} index_range;

/* Rows to prefetch, of so many `bytes` each. The addresses need not be valid. */
typedef struct {
    uintptr_t at, stride;
    size_t rows, bytes;
} upcoming_rows;

enum { MOST_UPCOMING = 7 };

typedef struct {
    const attention_group *group;
    index_range rows, keys;
    const upcoming_rows *upcoming; /* for the blocked kernels to prefetch, in this order */
    size_t upcoming_count;
    /* Forward: NULL, or where the rows' partial results go if other tasks take other keys. */
    void *partials;
    /* Backward: what the gradients are added to, with a padded row for each key. */
    void *key_gradient, *value_gradient;
    void *scratch;
    /* Few queries: so many tasks follow this one in an array, for the same rows and keys of other
     * groups, and run with it. */
    size_t followers;
} attention_task;

static inline size_t padded_row(size_t count) {
    return (count + ATTENTION_PADDING - 1) / ATTENTION_PADDING * ATTENTION_PADDING;
}

/* A row's partial result has its weighted sum of values, padded, then its peak score and its total
 * weight. The weights are exp(score - peak). */
static inline size_t partial_elements(size_t width) {
    return padded_row(width) + ATTENTION_PADDING;
}

typedef struct {
    void (*run)(const attention_task *task);
    /* For any task with this many rows and keys. */
    size_t (*scratch_bytes)(const attention_group *group, size_t rows, size_t keys);
} attention_kernel;

/* One row of a task in wider arithmetic, where no intermediate overflows. */
typedef void careful_row_kernel(const attention_task *task, size_t row);

typedef struct {
    attention_kernel forward, backward;
    size_t
        strip_rows; /* forward: tasks that start on a multiple of this give a row the same bits */
    attention_kernel few_queries; /* for contiguous keys and values of ATTENTION_PADDING or more */
    /* Finishes the task's rows from `count` sets of partial results, which lie end to end. */
    void (*merge)(const attention_task *task, size_t count);
    careful_row_kernel *careful_forward, *careful_backward;
} attention_kernels;

extern attention_kernels attention_slots[DTYPE_COUNT];

#endif
