/* Listing rows segment by segment: segment s gets the positions [starts[s], starts[s + 1]). The
 * `count` ids are below `segments`. */
#ifndef RUNTIME_SEGMENTS_STARTS_H
#define RUNTIME_SEGMENTS_STARTS_H

#include <stdint.h>

/* For ids that are sorted and not negative. */
void find_starts(int64_t *starts, int64_t segments, const int64_t *ids, int64_t count);

/* For any ids: a stable counting sort. `order` gets the row at each of `count` positions: picks[i]
 * for id i, or i if `picks` is NULL. Negative ids come after the last segment. */
void sort_rows(int64_t *starts, int64_t *order, int64_t segments, const int64_t *ids,
               const int64_t *picks, int64_t count);

#endif
