/* Prefetching for loops that walk through memory. The hardware's own falls behind a loop that does
 * more than read, and starts afresh on each page. */
#ifndef KERNELS_LOOPS_AHEAD_H
#define KERNELS_LOOPS_AHEAD_H

#include "kernels/simd/vector.h"

enum { CACHE_LINE_BYTES = 64, LOOK_AHEAD = 2048 / sizeof(lane) };

/* A constant `count` of elements, `offset` on from `near`. They need not exist. */
INLINE void prefetch_span(const lane *near, ptrdiff_t offset, size_t count) {
    const uintptr_t first = (uintptr_t)near + (uintptr_t)offset * sizeof(lane);
    UNROLLED for (size_t at = 0; at < count * sizeof(lane); at += CACHE_LINE_BYTES)
        __builtin_prefetch((const void *)(first + at)); /* NOLINT(performance-no-int-to-ptr) */
}

#endif
