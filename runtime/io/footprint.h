/* Where dense tensors lie in memory, and which of them holds another. */
#ifndef RUNTIME_IO_FOOTPRINT_H
#define RUNTIME_IO_FOOTPRINT_H

#include "runtime/io/report.h"

/* How a tensor lies in one that holds it, whatever the strides of either. Counting the holder's
 * elements in row-major order: its first element, and then the step along each of its axes. */
typedef struct {
    int64_t count, at[1 + TN_MAX_RANK];
} placement;

/* Whether every byte of `part`, which is not empty, belongs to an element of `holder`. */
bool holds(tn_tensor *holder, tn_tensor *part, placement *where);

typedef struct {
    uintptr_t first, end; /* addresses */
    size_t index;         /* in the caller's list */
    ptrdiff_t longer;     /* the last one before this one that ends later, or -1 */
} footprint;

/* The tensors of a list that are not empty, by their lowest address. */
typedef struct {
    tn_tensor *const *tensors;
    footprint *sorted; /* to `free` */
    size_t count;
} memory_map;

tn_status map_memory(const place *at, tn_tensor *const *tensors, size_t count, memory_map *map);

/* The index of a tensor that holds `part`, or SIZE_MAX. */
size_t find_holder(const memory_map *map, tn_tensor *part, placement *where);

#endif
