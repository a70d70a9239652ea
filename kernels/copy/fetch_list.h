/* Software prefetching for work that goes through a buffer. Nothing is read while the buffer is
 * written out, which would leave memory idle. So the cache lines of the next block are listed, and
 * are prefetched a few at a time between the stores. The processor would drop a burst of them. */
#ifndef KERNELS_COPY_FETCH_LIST_H
#define KERNELS_COPY_FETCH_LIST_H

#include "kernels/copy/slots.h"

/* A list's `pace` is the lines to prefetch for each PACED_BYTES that are written. */
enum { MOST_FETCH_REGIONS = 8, PACED_BYTES = 256, LINES_IN_FLIGHT = 16 };

/* `runs` runs of bytes, `stride` apart. Each is prefetched at offsets 0, LINE_BYTES and so on, and
 * finally at `last`. */
typedef struct {
    uintptr_t start;
    ptrdiff_t last, stride, runs;
} fetch_region;

struct fetch_list {
    fetch_region regions[MOST_FETCH_REGIONS];
    int count, current; /* of the regions; the one in progress */
    ptrdiff_t at;       /* the next offset in the current run */
    ptrdiff_t lines, pace;
};

static inline void clear_fetch_list(fetch_list *ahead) {
    ahead->count = ahead->current = 0;
    ahead->at = ahead->lines = ahead->pace = 0;
}

/* Adds `runs` runs of `bytes` each, unless the list is full. The addresses need not be valid. If
 * each `continues` a run that was just read, the cache line that they share is left out. */
static inline void add_to_fetch_list(fetch_list *ahead, uintptr_t start, ptrdiff_t bytes,
                                     ptrdiff_t runs, ptrdiff_t stride, bool continues) {
    const bool is_aligned = (start | (uintptr_t)stride) % LINE_BYTES == 0;
    const ptrdiff_t skipped = (continues || is_aligned) && bytes >= LINE_BYTES ? LINE_BYTES - 1 : 0;
    const ptrdiff_t last = bytes - 1 - skipped;
    if (ahead->count == MOST_FETCH_REGIONS) return;
    ahead->regions[ahead->count++] = (fetch_region){start + (uintptr_t)skipped, last, stride, runs};
    ahead->lines += runs * ((last + LINE_BYTES - 1) / LINE_BYTES + 1);
}

/* Spreads the prefetches over the writing of so many `bytes`. */
static inline void set_pace(fetch_list *ahead, ptrdiff_t bytes) {
    ahead->pace = (ahead->lines * PACED_BYTES + bytes - 1) / bytes;
}

/* Rows to drain: to copy from a buffer, where they lie end to end, with non-temporal stores. A
 * cache line that gets both ordinary and non-temporal stores is very slow. So blocks that lie side
 * by side overlap, and each writes the whole lines that start within its first `own_bytes`. */
struct drained_rows {
    void *to;
    const void *from;
    ptrdiff_t to_stride; /* in bytes */
    size_t count, bytes, own_bytes;
    bool follows; /* a block to its left, which writes what precedes the first whole line */
};

/* Prefetches the next so many `lines` of the list. Unless this is inlined, GCC drops the prefetches
 * as having no effect. */
static inline __attribute__((always_inline)) void fetch_lines(fetch_list *ahead, ptrdiff_t lines) {
    while (lines > 0 && ahead->current < ahead->count) {
        fetch_region r = ahead->regions[ahead->current];
        ptrdiff_t at = ahead->at;
        for (; lines > 0 && r.runs; lines--) {
            const bool is_last = at >= r.last;
            /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            __builtin_prefetch((const void *)(r.start + (uintptr_t)(is_last ? r.last : at)));
            at += LINE_BYTES;
            if (!is_last) continue;
            at = 0;
            r.start += (uintptr_t)r.stride;
            r.runs--;
        }
        ahead->at = at;
        ahead->regions[ahead->current].start = r.start;
        ahead->regions[ahead->current].runs = r.runs;
        ahead->current += !r.runs;
    }
}

#endif
