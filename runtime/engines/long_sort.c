#include "runtime/engines/long_sort.h"

#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/cursors.h"
#include "runtime/engines/staging.h"

enum { MOST_BUCKETS = MOST_SPLITTERS + 1, SAMPLES_PER_BUCKET = 32 };

typedef struct {
    sort_block line;
    const sort_kernels *kernels;
    int64_t size; /* of an element */
    int64_t chunks;
    /* The elements that are dealt out or selected, and for an argsort where each came from. */
    char *values;
    int64_t *positions;
    char *scratch;
    /* For a whole sort, which has as many buckets as chunks. */
    uint8_t *buckets;
    int64_t *cursors; /* for each chunk and bucket */
    int64_t bounds[MOST_BUCKETS + 1];
    uint8_t by_size[MOST_BUCKETS]; /* the largest first */
    uint64_t splitters[MOST_SPLITTERS];
} long_sort;

static int64_t chunks_for(const sort_block *line, int workers) {
    const int64_t room = line->kept < line->length ? 4 * (int64_t)candidate_room(line->kept) : 0;
    return least(least(2 * (int64_t)workers, MOST_BUCKETS),
                 (int64_t)line->length / most(tuned_sort_least_chunk, room));
}

bool is_long_sort(const sort_block *line, int64_t lines, int workers) {
    return lines <= workers / 2 && chunks_for(line, workers) > 2 * lines;
}

static int64_t chunk_start(const long_sort *s, int64_t chunk) {
    return chunk == s->chunks ? (int64_t)s->line.length
                              : (int64_t)s->line.length / s->chunks * chunk;
}

static sort_block chunk_at(const long_sort *s, int64_t chunk) {
    sort_block part = s->line;
    part.from = (const char *)part.from + chunk_start(s, chunk) * s->size;
    part.length = (size_t)(chunk_start(s, chunk + 1) - chunk_start(s, chunk));
    return part;
}

static void pick(const long_sort *s, void *to, const void *from, const int64_t *indices,
                 int64_t count) {
    index_slots[TN_U8].gather(
        &(moved_rows){to, from, s->size, s->size, indices, (size_t)count, (size_t)s->size, false});
}

/* Turns indices into `values` from `first` on into positions in the line. */
static void trace_back(const long_sort *s, int64_t *indices, size_t count, int64_t first) {
    for (size_t i = 0; i < count; i++) indices[i] = s->positions[first + indices[i]];
}

/* The first k of the line are among the first k of its chunks. */

static void select_from_chunk(void *context, int64_t task, int worker) {
    (void)worker;
    const long_sort *s = context;
    const int64_t kept = (int64_t)s->line.kept;
    int64_t *positions = s->positions + task * kept;
    sort_block part = chunk_at(s, task);
    part.to = positions;
    part.scratch = s->scratch + (size_t)task * candidate_room(part.kept) * sizeof(int64_t);
    s->kernels->argsort(&part);
    pick(s, s->values + task * kept * s->size, part.from, positions, kept);
    for (int64_t i = 0; i < kept; i++) positions[i] += chunk_start(s, task);
}

static void select_first(long_sort *s, int workers) {
    pool_run(workers, s->chunks, select_from_chunk, s);
    sort_block finalists = s->line;
    finalists.from = s->values;
    finalists.length = (size_t)s->chunks * finalists.kept;
    finalists.scratch = s->scratch;
    s->kernels->argsort(&finalists);
    trace_back(s, finalists.to, finalists.kept, 0);
}

/* A sample sort: splitters from a sample cut the values into ranges. The elements are dealt out to
 * a bucket for each range, in order, and the buckets are sorted apart. */

static void choose_splitters(long_sort *s) {
    const int64_t count = s->chunks * SAMPLES_PER_BUCKET;
    const uint64_t gap = s->line.length / (size_t)count;
    int64_t *picks = (int64_t *)s->scratch;
    /* A hash moves each sample within its gap, so that periodic data do not fool it. */
    for (int64_t i = 0; i < count; i++)
        picks[i] = (int64_t)((uint64_t)i * gap + ((uint64_t)i * 0x9E3779B97F4A7C15 >> 32) % gap);
    pick(s, s->values, s->line.from, picks, count);
    s->kernels->argsort(&(sort_block){picks, s->values, NULL, 1, (size_t)count, (size_t)count,
                                      s->line.dtype, s->line.descending});
    for (int64_t k = 1; k < s->chunks; k++) picks[k - 1] = picks[k * SAMPLES_PER_BUCKET];
    pick(s, s->splitters, s->values, picks, s->chunks - 1);
}

static void classify_chunk(void *context, int64_t task, int worker) {
    (void)worker;
    const long_sort *s = context;
    const sort_block part = chunk_at(s, task);
    uint8_t *buckets = s->buckets + chunk_start(s, task);
    s->kernels->classify(&part, s->splitters, (size_t)s->chunks - 1, buckets);
    /* With several tables, an increment seldom waits for the one before. */
    int64_t counts[4][MOST_BUCKETS] = {{0}};
    for (size_t i = 0; i < part.length; i++) counts[i % 4][buckets[i]]++;
    for (int64_t k = 0; k < s->chunks; k++)
        s->cursors[task * MOST_BUCKETS + k] =
            counts[0][k] + counts[1][k] + counts[2][k] + counts[3][k];
}

static void deal_chunk(void *context, int64_t task, int worker) {
    (void)worker;
    const long_sort *s = context;
    const int64_t first = chunk_start(s, task);
    sort_block part = chunk_at(s, task);
    part.to = s->values;
    for (int64_t k = 0; k < s->chunks; k++) s->cursors[task * MOST_BUCKETS + k] += s->bounds[k];
    s->kernels->deal(&part, s->buckets + first, s->cursors + task * MOST_BUCKETS, s->positions,
                     first);
}

static int64_t size_of(const long_sort *s, int64_t bucket) {
    return s->bounds[bucket + 1] - s->bounds[bucket];
}

static void order_buckets(long_sort *s) {
    for (int64_t k = 0; k < s->chunks; k++) {
        int64_t at = k;
        for (; at > 0 && size_of(s, s->by_size[at - 1]) < size_of(s, k); at--)
            s->by_size[at] = s->by_size[at - 1];
        s->by_size[at] = (uint8_t)k;
    }
}

/* Tasks alternate between large and small buckets, so that each worker's two even out. */
static void sort_bucket(void *context, int64_t task, int worker) {
    (void)worker;
    const long_sort *s = context;
    const int64_t bucket = s->by_size[task % 2 ? s->chunks - 1 - task / 2 : task / 2];
    const int64_t first = s->bounds[bucket];
    sort_block part = s->line;
    part.length = part.kept = (size_t)size_of(s, bucket);
    if (!part.length) return;
    part.from = s->values + first * s->size;
    part.to = (char *)part.to + first * (s->positions ? (int64_t)sizeof(int64_t) : s->size);
    if (!s->positions && s->size < 4) part.scratch = s->scratch + first * (int64_t)sizeof(int32_t);
    (s->positions ? s->kernels->argsort : s->kernels->sort)(&part);
    if (s->positions) trace_back(s, part.to, part.length, first);
}

static void sort_all(long_sort *s, int workers) {
    choose_splitters(s);
    pool_run(workers, s->chunks, classify_chunk, s);
    counts_to_cursors(s->cursors, s->chunks, MOST_BUCKETS, s->bounds, s->chunks);
    pool_run(workers, s->chunks, deal_chunk, s);
    order_buckets(s);
    pool_run(workers, s->chunks, sort_bucket, s);
}

tn_status sort_long_line(const op_call *call, const sort_block *line, bool gives_positions,
                         int workers) {
    long_sort s = {.line = *line,
                   .kernels = &sort_slots[line->dtype],
                   .size = (int64_t)dtype_size(line->dtype),
                   .chunks = chunks_for(line, workers)};
    const bool selects = line->kept < line->length;
    const int64_t held = selects ? s.chunks * (int64_t)line->kept : (int64_t)line->length;
    /* The parts of one block, in words. */
    const int64_t values = divide_up(held * s.size, 8);
    const int64_t positions = gives_positions ? held : 0;
    const int64_t cursors = s.chunks * MOST_BUCKETS;
    const int64_t buckets = selects ? 0 : divide_up(held, 8);
    const int64_t scratch = selects ? s.chunks * (int64_t)candidate_room(line->kept)
                            : !gives_positions && s.size < 4 ? divide_up(held, 2)
                                                             : s.chunks * SAMPLES_PER_BUCKET;
    int64_t *memory = memory_allocate_array(
        call->thread, (size_t)(cursors + values + positions + buckets + scratch), sizeof(int64_t),
        call->name);
    if (!memory) return TN_ERROR_MEMORY;
    s.cursors = memory;
    s.values = (char *)(memory + cursors);
    s.positions = gives_positions ? memory + cursors + values : NULL;
    s.buckets = (uint8_t *)(memory + cursors + values + positions);
    s.scratch = (char *)(memory + cursors + values + positions + buckets);
    (selects ? select_first : sort_all)(&s, workers);
    memory_free(call->thread, memory);
    return TN_OK;
}
