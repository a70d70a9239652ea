/* The grouped strategy: the entries are put in CSR form, by a counting sort if need be, so that
 * each result is reduced in one go and written once. Tasks take batches of whole segments. A huge
 * segment is first reduced in pieces, whose bounds depend on the ids and the shape alone. */
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/segments/plan.h"

enum { LEAST_ROW_BYTES = 32, LEAST_PIECE = 512, SCANNED = 16 };
enum { ENOUGH_BATCHES = 256, MOST_BATCH_GROWTH = 32, BATCHES_PER_WORKER = 4 };

typedef struct {
    const segment_plan *plan;
    entry_list entries;    /* sorted; the ids are not read */
    const int64_t *starts; /* segment s has the entries [starts[s], starts[s + 1]) */
    int64_t batch, batches;
    /* A segment of two pieces or more is huge, and its last piece takes the remainder. So at most
     * one piece begins in each `piece` entries, which have a slot for its totals. */
    int64_t piece, slots;
    char *piece_totals;
} grouping;

/* The first segment s for which starts[s] + weight * s reaches `bound`, or else their number. */
static int64_t first_reaching(const grouping *g, int64_t weight, int64_t bound) {
    int64_t low = 0;
    for (int64_t high = g->plan->segments; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (g->starts[middle] + weight * middle < bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void total_rows(const grouping *g, const panel *at, char *totals, int64_t first,
                       int64_t last) {
    const segment_plan *plan = g->plan;
    segment_buffer buffer;
    plan->reducer->start(totals, (size_t)(at->width * plan->parts));
    for (int64_t count = 0; first < last; first += count) {
        count = least(last - first, plan->most_rows);
        const segment_rows rows = rows_of(plan, at, g->entries, first, count, &buffer);
        plan->reducer->add(totals, &rows, (size_t)count);
    }
}

static char *slot_totals(const grouping *g, int64_t panel_index, int64_t slot) {
    return g->piece_totals + (size_t)(panel_index * g->slots + slot) * totals_bytes(g->plan);
}

/* A piece that begins in a slot covers the slot's last entry, and so belongs to this segment. */
static int64_t segment_of_slot(const grouping *g, int64_t slot) {
    return first_reaching(g, 0, (slot + 1) * g->piece) - 1;
}

static void piece_task(void *context, int64_t task, int worker) {
    (void)worker;
    const grouping *g = context;
    const int64_t slot = task % g->slots;
    const int64_t segment = segment_of_slot(g, slot);
    const int64_t start = g->starts[segment];
    const int64_t end = g->starts[segment + 1];
    const int64_t first = slot * g->piece + start % g->piece;
    if (end - start < 2 * g->piece || end - first < g->piece) return;
    const panel at = panel_at(&g->plan->panels, task / g->slots);
    _Alignas(MEMORY_ALIGNMENT) char totals[SEGMENT_ROW_BYTES * TOTAL_GROWTH];
    total_rows(g, &at, totals, first, end - first < 2 * g->piece ? end : first + g->piece);
    memcpy(slot_totals(g, task / g->slots, slot), totals,
           (size_t)(at.width * g->plan->parts) * g->plan->reducer->total_size);
}

static void reduce_long(const grouping *g, const panel *at, int64_t panel_index, int64_t segment) {
    const segment_plan *plan = g->plan;
    const int64_t start = g->starts[segment];
    const int64_t length = g->starts[segment + 1] - start;
    _Alignas(MEMORY_ALIGNMENT) char own[SEGMENT_ROW_BYTES * TOTAL_GROWTH];
    char *totals = own;
    if (length < 2 * g->piece) {
        total_rows(g, at, totals, start, start + length);
    } else {
        totals = slot_totals(g, panel_index, start / g->piece);
        for (int64_t k = 1; k < length / g->piece; k++)
            plan->reducer->merge(totals, slot_totals(g, panel_index, start / g->piece + k),
                                 (size_t)(at->width * plan->parts));
    }
    finish_segments(plan, at, segment, 1, totals, &length);
}

/* Whether one kernel call can take the next SCANNED segments too. It has no branch, so as to
 * vectorize: the signs of all the differences are joined. */
static bool all_are_short(const int64_t *starts, int64_t rows_left) {
    int64_t spare = rows_left - (starts[SCANNED] - starts[0]);
    for (int s = 0; s < SCANNED; s++) spare |= LONGEST_FOLDED - (starts[s + 1] - starts[s]);
    return spare >= 0;
}

/* Reduces as many short segments of [first, last) as one kernel call takes; returns how many. */
static int64_t reduce_short(const grouping *g, const panel *at, int64_t first, int64_t last) {
    const segment_plan *plan = g->plan;
    const int64_t *starts = g->starts + first;
    const int64_t limit = least(last - first, plan->most_results);
    int64_t count = 0;
    while (count + SCANNED <= limit &&
           all_are_short(starts + count, plan->most_rows - (starts[count] - starts[0])))
        count += SCANNED;
    while (count < limit && starts[count + 1] - starts[count] <= LONGEST_FOLDED &&
           starts[count + 1] - starts[0] <= plan->most_rows)
        count++;
    if (count == 0) return 0;
    segment_buffer in;
    segment_buffer out;
    const segment_rows rows =
        rows_of(plan, at, g->entries, starts[0], starts[count] - starts[0], &in);
    const segment_results results = open_results(plan, at, first, count, &out);
    plan->reducer->fold(&results, &rows, starts, (size_t)count);
    close_results(plan, at, first, count, &out);
    return count;
}

/* Each batch has about as many rows to read and write. */
static void batch_task(void *context, int64_t task, int worker) {
    (void)worker;
    const grouping *g = context;
    const panel at = panel_at(&g->plan->panels, task / g->batches);
    const int64_t bound = task % g->batches * g->batch;
    const int64_t last = first_reaching(g, 1, bound + g->batch);
    for (int64_t segment = first_reaching(g, 1, bound); segment < last;) {
        const int64_t done = reduce_short(g, &at, segment, last);
        if (!done) reduce_long(g, &at, task / g->batches, segment);
        segment += most(done, 1);
    }
}

/* Among the segments [low, high). */
static bool has_huge_segment(const grouping *g, int64_t low, int64_t high) {
    if (g->starts[high] - g->starts[low] < 2 * g->piece) return false;
    const int64_t middle = low + (high - low) / 2;
    return middle == low || has_huge_segment(g, low, middle) || has_huge_segment(g, middle, high);
}

static tn_status reduce_by_starts(const segment_plan *plan, const int64_t *starts,
                                  const int64_t *picks) {
    const op_call *call = plan->call;
    const panel_set *panels = &plan->panels;
    grouping g = {.plan = plan, .entries = {NULL, picks, starts[plan->segments]}, .starts = starts};
    const int64_t rows = g.entries.count + plan->segments;
    const int64_t least_batch = tuned_segment_batch_bytes / most(plan->row_bytes, LEAST_ROW_BYTES);
    /* A batch starts with two searches and with nothing prefetched, so it grows while there are
     * enough. For rows of one element, its bounds can decide which of two NaNs wins, so the workers
     * have no say. */
    const int64_t growth = rows / least_batch / divide_up(ENOUGH_BATCHES, panels->count);
    g.batch = least_batch * least(most(growth, 1), MOST_BATCH_GROWTH);
    if (panels->count == 1 && panels->width > 1)
        g.batch = pool_task_items(rows, plan->workers > 1 ? BATCHES_PER_WORKER * plan->workers : 1,
                                  least_batch * MOST_BATCH_GROWTH);
    g.batches = divide_up(rows, g.batch);
    g.piece = most(2 * least_batch, LEAST_PIECE);
    g.slots = g.entries.count / g.piece;
    if (has_huge_segment(&g, 0, plan->segments)) {
        g.piece_totals = memory_allocate_array(
            call->thread, (size_t)g.slots, (size_t)panels->count * totals_bytes(plan), call->name);
        if (!g.piece_totals) return call->thread->error;
        pool_run(plan->workers, panels->count * g.slots, piece_task, &g);
    }
    pool_run(plan->workers, panels->count * g.batches, batch_task, &g);
    memory_free(call->thread, g.piece_totals);
    return TN_OK;
}

tn_status reduce_grouped(const segment_plan *plan) {
    const op_call *call = plan->call;
    const entry_list entries = plan->entries;
    const bool sorted = plan->job.sorted;
    int64_t *starts = memory_allocate_array(
        call->thread, (size_t)(plan->segments + 1 + (sorted ? 0 : entries.count)), sizeof(int64_t),
        call->name);
    if (!starts) return TN_ERROR_MEMORY;
    int64_t *rows = starts + plan->segments + 1;
    if (sorted) find_starts(starts, plan->segments, entries);
    tn_status status =
        sorted ? TN_OK : sort_by_segment(call, starts, rows, plan->segments, entries);
    if (!status) status = reduce_by_starts(plan, starts, sorted ? entries.picks : rows);
    memory_free(call->thread, starts);
    return status;
}
