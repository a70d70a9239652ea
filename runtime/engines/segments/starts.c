#include "runtime/engines/segments/starts.h"

#include <string.h>

#include "runtime/base/dims.h"
#include "runtime/base/pool.h"
#include "runtime/base/thread.h"

enum { TASK_IDS = 1 << 14, ID_COST = 4, STORES_BEHIND = 32 };

typedef struct {
    int64_t *starts;
    int64_t segments;
    const int64_t *ids;
    int64_t count;
} sorted_ids;

/* A task owns the ends of the segments from that of its first id to before that of the next task's.
 * Every id stores an end and the last store stands, so no branch depends on the lengths. */
static void find_ends(void *context, int64_t task, int worker) {
    (void)worker;
    const sorted_ids s = *(const sorted_ids *)context;
    const int64_t first = task * TASK_IDS;
    int64_t last = least(first + TASK_IDS, s.count);
    const int64_t low = task ? s.ids[first] : 0;
    const int64_t high = last < s.count ? s.ids[last] : s.segments;
    if (low == high) return;
    while (last > first && s.ids[last - 1] == high) last--;

    int64_t *ends = s.starts + 1;
    memset(ends + low, 0, (size_t)(high - low) * sizeof(int64_t));
    _Pragma("GCC unroll 4") for (int64_t i = first; i < last; i++) ends[s.ids[i]] = i + 1;
    for (int64_t id = low, end = first; id < high; id++) ends[id] = end = most(ends[id], end);
}

void find_starts(int64_t *starts, int64_t segments, const int64_t *ids, int64_t count) {
    starts[0] = 0;
    pool_run(pool_workers((double)count * ID_COST), most(divide_up(count, TASK_IDS), 1), find_ends,
             &(sorted_ids){starts, segments, ids, count});
}

/* Negative ids all count as segment -1, which comes last. */
static bool find_first_positions(int64_t *next, int64_t segments, const int64_t *ids,
                                 int64_t count) {
    memset(next - 1, 0, (size_t)(segments + 1) * sizeof(int64_t));
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) {
        if (UNLIKELY(ids[i] >= segments)) return false;
        next[most(ids[i], -1)]++;
    }
    next[-1] = count - next[-1];
    for (int64_t s = 0, start = 0; s < segments; s++) {
        const int64_t length = next[s];
        next[s] = start;
        start += length;
    }
    return true;
}

bool group_rows(int64_t *groups, int64_t segments, const int64_t *ids, const int64_t *picks,
                int64_t count, int64_t rows) {
    int64_t *next = groups + 1; /* a segment's next position ends up as its successor's start */
    int64_t *order = next + segments;
    if (!find_first_positions(next, segments, ids, count)) return false;
    /* Stores leave in order, so each miss would wait for the one before. They follow their
     * prefetches at a distance. */
    int64_t *places[STORES_BEHIND];
    const int64_t lead = least(count, STORES_BEHIND);
    for (int64_t i = 0; i < lead; i++) places[i] = order + next[most(ids[i], -1)]++;
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count - lead; i++) {
        int64_t **place = &places[(size_t)i % STORES_BEHIND];
        const int64_t row = picks ? picks[i] : i;
        if (UNLIKELY((uint64_t)row >= (uint64_t)rows)) return false;
        **place = row;
        *place = order + next[most(ids[i + STORES_BEHIND], -1)]++;
        __builtin_prefetch(*place);
    }
    for (int64_t i = count - lead; i < count; i++) {
        const int64_t row = picks ? picks[i] : i;
        if ((uint64_t)row >= (uint64_t)rows) return false;
        *places[i % STORES_BEHIND] = row;
    }
    groups[0] = 0;
    return true;
}
