/* Prefetching for loops that walk through memory. The hardware's own falls behind a loop that does
 * more than read, and starts afresh on each page. */
#ifndef KERNELS_LOOPS_AHEAD_H
#define KERNELS_LOOPS_AHEAD_H

#include "kernels/signatures.h"
#include "kernels/simd/vector.h"

enum { LINE_LANES = LINE_BYTES / sizeof(lane), LOOK_AHEAD = 2048 / sizeof(lane) };

/* The cache line of the element `offset` on from `near`, which need not exist. */
INLINE void prefetch(const lane *near, ptrdiff_t offset) {
    const uintptr_t address = (uintptr_t)near + (uintptr_t)offset * sizeof(lane);
    __builtin_prefetch((const void *)address); /* NOLINT(performance-no-int-to-ptr) */
}

/* The same for a constant `count` of elements. */
INLINE void prefetch_span(const lane *near, ptrdiff_t offset, size_t count) {
    UNROLLED for (size_t at = 0; at < count; at += LINE_LANES)
        prefetch(near, offset + (ptrdiff_t)at);
}

#endif
