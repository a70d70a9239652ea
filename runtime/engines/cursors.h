/* The serial step of a parallel counting sort, between counting and dealing out. */
#ifndef RUNTIME_ENGINES_CURSORS_H
#define RUNTIME_ENGINES_CURSORS_H

#include <stdint.h>

/* The table has a row for each chunk of the items, with its count for each bucket. Each count
 * becomes the place within that bucket where the chunk starts. Bucket k is then to take the places
 * [bounds[k], bounds[k + 1]). */
static inline void counts_to_cursors(int64_t *restrict table, int64_t chunks, int64_t stride,
                                     int64_t *restrict bounds, int64_t buckets) {
    for (int64_t k = 0; k <= buckets; k++) bounds[k] = 0;
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        for (int64_t k = 0; k < buckets; k++) {
            const int64_t before = bounds[k + 1];
            bounds[k + 1] += table[chunk * stride + k];
            table[chunk * stride + k] = before;
        }
    }
    for (int64_t k = 0; k < buckets; k++) bounds[k + 1] += bounds[k];
}

#endif
