/* Wide rows in any order are read once, as they lie, and combined straight into their results. Each
 * task takes the rows of a share of the segments, in order, so the shares change no bit. Segments
 * too long for that are then reduced in groups. */
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/segments/plan.h"

enum {
    MOST_SHARES = 64,
    NO_SHARE = MOST_SHARES,
    /* With narrower rows in two shares, the processor prefetches every row for both. */
    LEAST_HALVED_ROW_BYTES = 256,
    /* Below these, gathering the rows costs less than revisiting the results. */
    LEAST_MEAN_LENGTH = 3,
    LEAST_ROW_BYTES = 64,
    LEAST_SOURCE_BYTES = 6 << 20,
    IDS_AT_ONCE = 1024,
    ROWS_PER_RARE_ROW = 32
};

typedef struct {
    const segment_plan *plan;
    int64_t *lengths;
    uint8_t *owners; /* each segment's share, or NO_SHARE for a long one */
    int64_t shares;
    int64_t unowned;                 /* the rows that no share takes */
    int64_t bounds[MOST_SHARES + 1]; /* share k has the segments [bounds[k], bounds[k + 1]) */
} streaming;

static int64_t row_bytes(const segment_plan *plan) {
    return plan->panels.width * (int64_t)dtype_size(plan->call->dtype);
}

static bool results_fit_l2(const segment_plan *plan) {
    return plan->panels.result_rows <= L2_BYTES / row_bytes(plan);
}

/* Up to SHORT_SEGMENT, groups combine their rows in the same order, so that choosing between the
 * two changes no number. Where a total is no wider than a result, the balance of the shares is the
 * limit. */
static int64_t longest_streamed(const segment_plan *plan) {
    const size_t size = dtype_size(plan->call->dtype) / (size_t)plan->parts;
    if (plan->reducer->total_size > size || !results_fit_l2(plan)) return SHORT_SEGMENT;
    return most(SHORT_SEGMENT, plan->positions / MOST_SHARES);
}

bool suits_streaming(const segment_plan *plan) {
    if (!plan->reducer->stream || plan->stages_rows) return false;
    if (store_misses_stall && !results_fit_l2(plan)) return false; /* each row would wait */
    const panel_set *panels = &plan->panels;
    const int64_t size = (int64_t)dtype_size(plan->call->dtype);
    const int64_t mean_length = plan->positions / panels->result_rows;
    return row_bytes(plan) >= LEAST_ROW_BYTES &&
           panels->source->count >= LEAST_SOURCE_BYTES / size && mean_length >= LEAST_MEAN_LENGTH &&
           mean_length < longest_streamed(plan);
}

/* Cuts the segments into shares of about as many rows. */
static void share_out(streaming *s) {
    const int64_t segments = s->plan->panels.result_rows;
    const int64_t longest = longest_streamed(s->plan);
    const int64_t *ids = s->plan->ids;
    int64_t *lengths = s->lengths;
    memset(lengths, 0, (size_t)segments * sizeof(int64_t));
    for (int64_t i = 0, count = s->plan->positions; i < count; i++)
        if (ids[i] >= 0) lengths[ids[i]]++;
    int64_t taken = 0;
    int64_t left = 0;
    for (int64_t id = 0; id < segments; id++) {
        taken += lengths[id] <= longest ? lengths[id] : 0;
        left += lengths[id] <= longest ? 0 : lengths[id];
    }
    s->unowned = left;
    for (int64_t share = 0, id = 0, rows = 0; share < s->shares; share++) {
        const int64_t enough = (taken / s->shares + 1) * (share + 1);
        for (; id < segments && rows < enough; id++) {
            s->owners[id] = lengths[id] <= longest ? (uint8_t)share : NO_SHARE;
            rows += lengths[id] <= longest ? lengths[id] : 0;
        }
        s->bounds[share + 1] = id;
    }
}

static bool unowned_are_rare(const streaming *s) {
    return s->unowned <= s->plan->positions / ROWS_PER_RARE_ROW;
}

/* Lists the rows and ids that `owner` has among the positions [first, last), and returns how many.
 * Only rare rows are worth a branch, so the entry after the last may be written too. */
static int64_t list_owned(const streaming *s, int64_t owner, int64_t first, int64_t last,
                          int64_t *picks, int64_t *ids) {
    const int64_t *all_ids = s->plan->ids;
    const int64_t *all_picks = s->plan->picks;
    const uint8_t *owners = s->owners;
    const bool are_rare = owner == NO_SHARE && unowned_are_rare(s);
    int64_t count = 0;
    for (int64_t i = first; i < last; i++) {
        const int64_t id = all_ids[i];
        if (id < 0 || (are_rare && owners[id] != owner)) continue;
        picks[count] = all_picks ? all_picks[i] : i;
        ids[count] = id;
        count += owners[id] == owner;
    }
    return count;
}

static void stream_owned(const streaming *s, int64_t share, const segment_results *results,
                         segment_rows rows) {
    int64_t picks[IDS_AT_ONCE];
    int64_t ids[IDS_AT_ONCE];
    rows.picks = picks;
    for (int64_t first = 0; first < s->plan->positions; first += IDS_AT_ONCE) {
        const int64_t last = least(first + IDS_AT_ONCE, s->plan->positions);
        rows.reach = (size_t)list_owned(s, share, first, last, picks, ids);
        s->plan->reducer->stream(results, &rows, ids, rows.reach);
    }
}

/* A lone share needs no list if it can stream a few unowned rows too, and clear their results
 * again. That would lose what is there when the job reduces onto it. */
static bool can_stream_all(const streaming *s) {
    return s->shares == 1 && (!s->unowned || (s->plan->job->empty && unowned_are_rare(s)));
}

static void stream_all(const streaming *s, const segment_results *results, segment_rows rows) {
    const segment_plan *plan = s->plan;
    plan->reducer->stream(results, &rows, plan->ids, (size_t)plan->positions);
    for (int64_t id = 0; s->unowned && id < plan->panels.result_rows; id++)
        if (s->owners[id] == NO_SHARE) plan->reducer->clear(results, &(int64_t){id}, 1, rows.width);
}

static void share_task(void *context, int64_t task, int worker) {
    (void)worker;
    const streaming *s = context;
    const segment_plan *plan = s->plan;
    const panel at = panel_at(&plan->panels, task / s->shares);
    const int64_t share = task % s->shares;
    const int64_t low = s->bounds[share];
    const size_t segments = (size_t)(s->bounds[share + 1] - low);
    if (!segments) return;
    const segment_results all = open_results(plan, &at, 0, 0, NULL);
    const segment_results own = open_results(plan, &at, low, 0, NULL);
    const segment_rows rows = rows_at(plan, &at, 0, plan->positions, NULL);
    if (own.empty) plan->reducer->clear(&own, NULL, segments, rows.width);
    if (can_stream_all(s))
        stream_all(s, &all, rows);
    else
        stream_owned(s, share, &all, rows);
    plan->reducer->settle(&own, s->lengths + low, segments, rows.width);
}

/* The shares have left these segments' results as they were, or cleared, which scaling keeps. */
static tn_status reduce_unowned(const streaming *s) {
    const op_call *call = s->plan->call;
    int64_t *picks = memory_allocate_array(call->thread, (size_t)s->unowned + 1,
                                           2 * sizeof(int64_t), call->name);
    if (!picks) return call->thread->error;
    int64_t *ids = picks + s->unowned + 1;
    segment_job onto = *s->plan->job;
    onto.empty = NULL;
    segment_plan rest = *s->plan;
    rest.job = &onto;
    rest.ids = ids;
    rest.picks = picks;
    rest.positions = list_owned(s, NO_SHARE, 0, s->plan->positions, picks, ids);
    const tn_status status = reduce_grouped(&rest);
    memory_free(call->thread, picks);
    return status;
}

tn_status reduce_streamed(const segment_plan *plan) {
    const op_call *call = plan->call;
    const panel_set *panels = &plan->panels;
    streaming s = {.plan = plan};
    const int64_t wanted = divide_up(plan->workers, panels->count);
    const bool stays_whole = wanted == 2 && row_bytes(plan) < LEAST_HALVED_ROW_BYTES;
    s.shares = stays_whole ? 1 : least(wanted, MOST_SHARES);
    s.lengths = memory_allocate_array(call->thread, (size_t)panels->result_rows,
                                      sizeof(int64_t) + sizeof(uint8_t), call->name);
    if (!s.lengths) return call->thread->error;
    s.owners = (uint8_t *)(s.lengths + panels->result_rows);
    share_out(&s);
    pool_run(plan->workers, panels->count * s.shares, share_task, &s);
    const tn_status status = s.unowned ? reduce_unowned(&s) : TN_OK;
    memory_free(call->thread, s.lengths);
    return status;
}
