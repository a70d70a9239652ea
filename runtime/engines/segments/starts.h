/* Listing rows segment by segment: segment s gets the positions [starts[s], starts[s + 1]). */
#ifndef RUNTIME_ENGINES_SEGMENTS_STARTS_H
#define RUNTIME_ENGINES_SEGMENTS_STARTS_H

#include <stdbool.h>
#include <stdint.h>

/* For `count` ids that are sorted, and in [0, segments). */
void find_starts(int64_t *starts, int64_t segments, const int64_t *ids, int64_t count);

/* For any ids: a stable counting sort. `groups` gets the segments + 1 starts, and then the row at
 * each of `count` positions: picks[i] for id i, or i if `picks` is NULL. Negative ids come after
 * the last segment. Returns false if an id reaches `segments`, or a row is outside [0, rows). */
bool group_rows(int64_t *groups, int64_t segments, const int64_t *ids, const int64_t *picks,
                int64_t count, int64_t rows);

#endif
