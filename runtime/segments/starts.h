/* Listing rows segment by segment: segment s gets the positions [starts[s], starts[s + 1]). The
 * `count` ids are below `segments`. */
#ifndef RUNTIME_SEGMENTS_STARTS_H
#define RUNTIME_SEGMENTS_STARTS_H

#include <stdint.h>

/* For ids that are sorted and not negative. */
void find_starts(int64_t *starts, int64_t segments, const int64_t *ids, int64_t count);

/* For any ids: a stable counting sort, which leaves out the negative ones. `order` gets the row at
 * each position: picks[i] for id i, or i if `picks` is NULL. */
void sort_rows(int64_t *starts, int64_t *order, int64_t segments, const int64_t *ids,
               const int64_t *picks, int64_t count);

#endif
