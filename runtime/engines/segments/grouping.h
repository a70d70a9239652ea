/* Sorting rows by their segment ids. */
#ifndef RUNTIME_ENGINES_SEGMENTS_GROUPING_H
#define RUNTIME_ENGINES_SEGMENTS_GROUPING_H

#include "runtime/core/dispatch.h"

/* Entry i sends row picks[i], or row i without picks, to segment ids[i]. A negative id drops it. */
typedef struct {
    const int64_t *ids, *picks;
    int64_t count;
} entry_list;

/* The entries of segments [low, high), in their given order. */
typedef struct {
    entry_list entries;
    int64_t low, high;
    int64_t offset; /* the entries of earlier buckets */
} bucket;

enum { MOST_BUCKETS = 256 };

/* Entries partitioned by the leading bits of their ids, so that tasks can own ranges of segments.
 */
typedef struct {
    entry_list entries;
    int64_t segments, count;
    int shift;
    int64_t bounds[MOST_BUCKETS + 1];
    int64_t *memory; /* for the caller to free */
} bucket_set;

/* Rows of 4 or 8 bytes. A bucket would fetch a cache line for each that it picked. */
typedef struct {
    const char *data;
    int64_t stride, bytes;
} carried_rows;

/* Makes several buckets for each worker. For one worker, a single bucket is `entries` itself.
 * Otherwise any `carried` rows are copied, each into the place of its pick. */
tn_status fill_buckets(const op_call *call, bucket_set *buckets, entry_list entries,
                       int64_t segments, int workers, const carried_rows *carried);

bucket bucket_at(const bucket_set *buckets, int64_t index);

/* The row pointers of CSR form: segment s gets entries [starts[s], starts[s + 1]). This takes ids
 * that are sorted and not negative. */
void find_starts(int64_t *starts, int64_t segments, entry_list entries);

/* The same for any ids, by a stable counting sort. `rows` gets the row of each sorted entry. */
tn_status sort_by_segment(const op_call *call, int64_t *starts, int64_t *rows, int64_t segments,
                          entry_list entries);

#endif
