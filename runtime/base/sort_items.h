#ifndef RUNTIME_BASE_SORT_ITEMS_H
#define RUNTIME_BASE_SORT_ITEMS_H

#include <stddef.h>

/* As qsort, which may call malloc: that would escape the allocator hook, and break real time. */
void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

#endif
