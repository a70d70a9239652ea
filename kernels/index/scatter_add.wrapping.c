#include "kernels/index/slots.h"
#include "kernels/simd/vector.h"

static void scatter_add(const indexed_rows *rows, int64_t first, int64_t last) {
    const indexed_rows local = *rows;
    for (size_t i = 0; i < local.count; i++) {
        if (local.indices[i] < first || local.indices[i] >= last) continue;
        lane *to = (lane *)local.to + local.indices[i] * local.picked_stride;
        const lane *from = (const lane *)local.from + i * local.width;
        size_t j = 0;
        for (; j + LANES <= local.width; j += LANES) store(to + j, load(to + j) + load(from + j));
        for (; j < local.width; j++) to[j] += from[j];
    }
}

PROVIDE_KERNELS(dtype) { index_slots[dtype].scatter_add = scatter_add; }
