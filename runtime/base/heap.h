/* Cuts regions of memory into pieces of any size, and merges free neighbours again: segregated free
 * lists with boundary tags. It takes no lock and calls nothing. All zeros is an empty heap. */
#ifndef RUNTIME_BASE_HEAP_H
#define RUNTIME_BASE_HEAP_H

#include <stdint.h>

#include "runtime/base/block.h"

enum { HEAP_LISTS = 256 };

typedef struct heap {
    memory_block *lists[HEAP_LISTS];    /* of free pieces, by size class */
    uint64_t occupied[HEAP_LISTS / 64]; /* a bit for each list that is not empty */
} heap;

/* Sizes here are those of blocks: they include the header, and are multiples of it. */
void heap_add_region(heap *h, void *start, size_t bytes);

/* NULL if no free piece is large enough. The end of a region is used last, so where pieces lie does
 * not depend on how long the region is. */
memory_block *heap_take(heap *h, size_t bytes);

/* Frees a piece, and returns the free piece that it is now part of. */
memory_block *heap_give_back(memory_block *piece);

/* Takes a region out of its heap, if this free piece is the whole of it. */
bool heap_remove_if_whole(memory_block *piece);

#endif
