/* When a result goes past the cache, with non-temporal stores. */
#ifndef RUNTIME_ENGINES_BYPASS_H
#define RUNTIME_ENGINES_BYPASS_H

#include <stdint.h>

#include "kernels/tuning.h"

/* Such stores are slower than those that hit L3, so a pass that mostly writes takes them later. */
static inline bool bypasses_cache(int64_t read_bytes, int64_t written_bytes) {
    return read_bytes + written_bytes >= streamed_pass_bytes &&
           2 * read_bytes + written_bytes >= streamed_pass_bytes / 2 * 3;
}

#endif
