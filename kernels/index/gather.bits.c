#include "kernels/index/slots.h"
#include "kernels/simd/vector.h"

/* Rows ahead whose cache misses are started early. */
enum { LOOK_AHEAD = 8 };

static void gather(const indexed_rows *rows) {
    const indexed_rows local = *rows;
    lane *to = local.to;
    const lane *from = local.from;
    if (local.width == 1) {
        _Pragma("GCC unroll 4") for (size_t i = 0; i < local.count; i++) to[i] =
            from[local.indices[i] * local.picked_stride];
        return;
    }
    for (size_t i = 0; i < local.count; i++, to += local.width) {
        const lane *row = from + local.indices[i] * local.picked_stride;
        const lane *ahead =
            from + local.indices[smaller(i + LOOK_AHEAD, local.count - 1)] * local.picked_stride;
        for (size_t j = 0; j < local.width; j += LANES) {
            size_t count = smaller(LANES, local.width - j);
            __builtin_prefetch(ahead + j);
            store_first(to + j, load_first(row + j, count, 0), count);
        }
    }
}

PROVIDE_KERNELS(dtype) { index_slots[dtype].gather = gather; }
