/* Attributes and internal primitives of the segment family. */
#ifndef RUNTIME_OPS_SEGMENT_H
#define RUNTIME_OPS_SEGMENT_H

#include "runtime/base/dims.h"
#include "runtime/base/dtype.h"

/* What an empty segment holds. The first two are the identities of their reductions. */
typedef enum { EMPTY_SUM, EMPTY_PRODUCT, EMPTY_ZERO, EMPTY_LOWEST, EMPTY_HIGHEST } empty_segment;

typedef struct {
    int64_t count;
    segment_scaling scaling;
    empty_segment empty;
} segment_attributes;

/* tn_sparse_segment_sum with ids in any order. Swapping indices and ids gives its adjoint. */
tn_tensor *unsorted_sparse_segment_sum(tn_tensor *data, tn_tensor *indices, tn_tensor *ids,
                                       int64_t count);

/* The rows of each segment, taken two by two; an odd one out is a pair by itself. The tensors are
 * i64 vectors in the current scope. */
typedef struct {
    tn_tensor *partner; /* of each row, or -1 */
    tn_tensor *pair;    /* of each row, or -1 for a dropped one */
    tn_tensor *segment; /* of each pair */
    bool are_whole_segments;
} row_pairs;

/* `ids` is a vector, below `count`. */
tn_status pair_rows(tn_tensor *ids, int64_t count, row_pairs *pairs);

#endif
