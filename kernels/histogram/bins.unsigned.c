/* Adding into bins by id. The lane is the id. */
#include "kernels/histogram/slots.h"
#include "kernels/loops/ahead.h"

/* This loop and the next are plain, because only the vectorizer picks the integer minimum and
 * maximum instructions. */
static uint64_t largest(const void *ids, size_t count) {
    const lane *from = ids;
    lane top = 0;
    GCC_UNROLLS(4) for (size_t i = 0; i < count; i++) top = from[i] > top ? from[i] : top;
    return top;
}

static void cap(void *to, const void *ids, size_t count, uint64_t highest) {
    const lane *restrict from = ids;
    lane *restrict capped = to;
    const lane top = (lane)smaller(highest, LANE_HIGHEST);
    for (size_t i = 0; i < count; i++) capped[i] = from[i] < top ? from[i] : top;
}

/* Neighbours go to different tables, so that equal ids do not wait for each other's stores.
 * Memory accesses are the limit, so ids are read a word at a time. */
static bool count_ids(const binning *job, uint64_t refused) {
    enum { STEP = 4 * LANES, WORD_LANES = 64 / LANE_BITS };
    const lane *ids = job->ids;
    const size_t count = job->count;
    u32 *tables[COUNT_TABLES];
    UNROLLED for (size_t j = 0; j < COUNT_TABLES; j++) tables[j] =
        (u32 *)job->tables + j * job->stride;
    size_t i = 0;
    for (; i + STEP <= count; i += STEP) {
        vec bits = {0};
        UNROLLED for (size_t j = 0; j < STEP; j += LANES) bits |= load(ids + i + j);
        if (RARELY(any((mask)((bits & (lane)refused) != 0)))) return false;
        prefetch_span(ids + i, LOOK_AHEAD, STEP);
        UNROLLED for (size_t j = 0; j < STEP; j += WORD_LANES) {
            u64 word;
            memcpy(&word, ids + i + j, sizeof word);
            UNROLLED for (size_t k = 0; k < WORD_LANES; k++)
                tables[(j + k) % COUNT_TABLES][(lane)(word >> k * LANE_BITS)]++;
        }
    }
    for (; i < count && !(ids[i] & refused); i++) tables[0][ids[i]]++;
    return i == count;
}

static void merge_counts(u32 *restrict counts, const binning *job) {
    const u32 *restrict tables = job->tables;
    for (size_t i = 0, stride = job->stride; i < stride; i++) {
        u32 sum = 0;
        UNROLLED for (size_t j = 0; j < COUNT_TABLES; j++) sum += tables[j * stride + i];
        counts[i] = sum;
    }
}

static void add_integers(const binning *job, const void *weights) {
    const lane *ids = job->ids;
    u64 *sums = job->tables;
    for (size_t i = 0, count = job->count; i < count; i++)
        sums[ids[i]] += ((const u64 *)weights)[i];
}

static void add_doubles(const binning *job, const void *weights) {
    const lane *ids = job->ids;
    f64 *sums = job->tables;
    for (size_t i = 0, count = job->count; i < count; i++)
        sums[ids[i]] += ((const f64 *)weights)[i];
}

/* Knuth's two-sum. A sum that is not finite has no error to keep. */
static void add_compensated(const binning *job, const void *weights) {
    const lane *ids = job->ids;
    f64 *sums = job->tables;
    f64 *errors = sums + job->stride;
    for (size_t i = 0, count = job->count; i < count; i++) {
        const lane id = ids[i];
        const f64 weight = ((const f64 *)weights)[i];
        const f64 before = sums[id];
        const f64 sum = before + weight;
        const f64 taken = sum - before;
        const f64 error = (before - (sum - taken)) + (weight - taken);
        sums[id] = sum;
        if (isfinite(error)) errors[id] += error;
    }
}

PROVIDE_KERNELS(dtype) {
    if (LANE_BITS < 32) return;
    histogram_slots[dtype].largest = largest;
    histogram_slots[dtype].cap = cap;
    histogram_slots[dtype].count = count_ids;
    histogram_slots[dtype].merge_counts = merge_counts;
    histogram_slots[dtype].add_integers = add_integers;
    histogram_slots[dtype].add_doubles = add_doubles;
    histogram_slots[dtype].add_compensated = add_compensated;
}
