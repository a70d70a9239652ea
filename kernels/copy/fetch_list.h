/* Work that goes through a buffer would leave memory idle half of the time: nothing is read while
 * the buffer is written out. So the cache lines of the next block are listed, and then prefetched a
 * few at a time. Many at once would be dropped. */
#ifndef KERNELS_COPY_FETCH_LIST_H
#define KERNELS_COPY_FETCH_LIST_H

#include "kernels/copy/slots.h"

/* A pace is the lines to fetch for each PACED_BYTES that are written. */
enum { MOST_FETCHED_REGIONS = 8, PACED_BYTES = 256, LINES_IN_FLIGHT = 16 };

/* Runs of bytes, `stride` apart. Of each, a byte of every line is fetched, up to the `last`. */
typedef struct {
    uintptr_t start;
    ptrdiff_t last, stride, runs;
} fetched_region;

struct fetch_list {
    fetched_region regions[MOST_FETCHED_REGIONS];
    int count, current;
    ptrdiff_t at; /* in the current run */
    ptrdiff_t lines, pace;
};

static inline void clear_fetch_list(fetch_list *ahead) {
    ahead->count = ahead->current = 0;
    ahead->at = ahead->lines = ahead->pace = 0;
}

/* Lists runs, which need not exist. If they `continue` runs that were just read, the lines that
 * they share with those are left out. */
static inline void expect_runs(fetch_list *ahead, uintptr_t start, ptrdiff_t bytes, ptrdiff_t runs,
                               ptrdiff_t stride, bool continues) {
    const bool is_aligned = (start | (uintptr_t)stride) % LINE_BYTES == 0;
    const ptrdiff_t skipped = (continues || is_aligned) && bytes >= LINE_BYTES ? LINE_BYTES - 1 : 0;
    const ptrdiff_t last = bytes - 1 - skipped;
    if (ahead->count == MOST_FETCHED_REGIONS) return;
    ahead->regions[ahead->count++] =
        (fetched_region){start + (uintptr_t)skipped, last, stride, runs};
    ahead->lines += runs * ((last + LINE_BYTES - 1) / LINE_BYTES + 1);
}

/* Spreads the lines over so many `bytes`. */
static inline void set_pace(fetch_list *ahead, ptrdiff_t bytes) {
    ahead->pace = (ahead->lines * PACED_BYTES + bytes - 1) / bytes;
}

/* Rows that lie end to end in a buffer, on their way past the cache. A line that is stored partly
 * past the cache and partly into it is very slow, so blocks that lie side by side overlap: each
 * writes the lines that start within its `own_bytes`. */
struct drained_rows {
    void *to;
    const void *from;
    ptrdiff_t to_stride; /* in bytes */
    size_t count, bytes, own_bytes;
    bool follows; /* another block, which writes what comes before the first whole line */
};

/* Unless this is inlined, GCC drops the prefetches as having no effect. */
static inline __attribute__((always_inline)) void fetch_lines(fetch_list *ahead, ptrdiff_t lines) {
    while (lines > 0 && ahead->current < ahead->count) {
        fetched_region r = ahead->regions[ahead->current];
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
