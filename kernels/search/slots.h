#ifndef KERNELS_SEARCH_SLOTS_H
#define KERNELS_SEARCH_SLOTS_H

#include "kernels/signatures.h"

/* `count` values to look up in `length` sorted elements. Neither is 0. */
typedef struct {
    int64_t *out;
    const void *sorted, *values;
    size_t length, count;
    bool after_ties;
} search_run;

typedef struct {
    void (*search_sorted)(const search_run *run);

    /* The others are u8's. */
    size_t (*count_true)(const uint8_t *bools, size_t count);
    /* Writes `first` plus the position of each true, and returns how many there were. */
    size_t (*find_true)(int64_t *out, const uint8_t *bools, size_t count, int64_t first);
    /* to[positions[i]] = from[i] in turn, for elements of `size` bytes. */
    void (*put)(void *to, const void *from, const int64_t *positions, size_t count, size_t size);
} search_kernels;

extern search_kernels search_slots[DTYPE_COUNT];

#endif
