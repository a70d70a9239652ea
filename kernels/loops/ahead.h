/* Prefetching for loops that walk through memory. The hardware's own falls behind a loop that does
 * more than read, and starts afresh on each page. */
#ifndef KERNELS_LOOPS_AHEAD_H
#define KERNELS_LOOPS_AHEAD_H

#include "kernels/signatures.h"
#include "kernels/simd/processor.h"
#include "kernels/simd/vector.h"

enum { LINE_LANES = LINE_BYTES / sizeof(lane), LOOK_AHEAD = 2048 / sizeof(lane) };

/* The loop over a run's whole steps is
 *
 *   for (size_t first = 0; first < gap; first += step)
 *       for (size_t i = first; i < whole; i += gap)
 *
 * in which the streams take turns. With a gap of one step, it is the plain loop. */
INLINE size_t gap_of(const map_run *run, size_t step) { return run->gap ? run->gap : step; }

/* A line that is stored partly past the cache and partly into it is very slow. */
INLINE bool may_stream(const map_run *run) {
    return run->stream && (uintptr_t)run->out % LINE_BYTES == 0;
}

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

/* The same for a loop that only reads in order, unless the hardware does better alone. */
INLINE void prefetch_stream(const lane *near, ptrdiff_t offset, size_t count) {
    if (streams_need_prefetch) prefetch_span(near, offset, count);
}

/* For an elementwise loop that writes a constant `count` at `near`. */
INLINE void prefetch_result(const map_run *run, const lane *near, size_t count) {
    if (HAS_WIDE_VECTORS && run->fetch_result) prefetch_span(near, LOOK_AHEAD / 2, count);
}

/* For a loop that reads `lines` lines a step, a power of two: a line from each of as many pages
 * ahead. Main memory serves those faster than lines in a row. */
INLINE void prefetch_across_pages(const lane *near, size_t lines) {
    const size_t page = 4096 / sizeof(lane), block = lines * page;
    const size_t within = (uintptr_t)near / sizeof(lane) % block;
    UNROLLED for (size_t i = 0; i < lines; i++)
        prefetch(near, (ptrdiff_t)(block - within + within / lines + i * page));
}

#endif
