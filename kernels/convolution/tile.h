/* The register tiles of convolution's products, and how they read weights that lie in panels. */
#ifndef KERNELS_CONVOLUTION_TILE_H
#define KERNELS_CONVOLUTION_TILE_H

#include "kernels/convolution/slots.h"
#include "kernels/simd/vector.h"

enum {
    TALL = 6, /* rows of a tile */
    SHORT = 4,
    USUAL_VECTORS = VECTOR_REGISTERS / 8, /* of a row */
    /* With AVX2, a last vector joins the two before it in short tiles, as alone it would wait on
     * its own sums. */
    MOST_VECTORS = VECTOR_BYTES == 32 ? 3 : USUAL_VECTORS,
    BLOCK_DEPTH = 256, /* sums restart with each, or a long one would drift */
};

typedef vec tile[TALL][MOST_VECTORS];

/* The rest go in short tiles: none, one or two. */
INLINE size_t rows_in_tall_tiles(size_t rows, size_t vectors) {
    const size_t rest = rows % TALL;
    if (vectors > USUAL_VECTORS) return 0;
    return rows - rest - (rest && rest <= 2 * SHORT - TALL && rows > TALL ? TALL : 0);
}

INLINE void load_panels(vec *row, const lane *b, ptrdiff_t panel_stride, int vectors) {
    UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) row[j] =
        load(b + j * LANES / WEIGHT_PANEL * panel_stride + j * LANES % WEIGHT_PANEL);
}

/* Packed weights may come from main memory, so the tiles of one panel share out the prefetching of
 * the next: each step of the depth moves on by a part of a cache line. */
typedef struct {
    uintptr_t address, step;
} prefetcher;

INLINE prefetcher start_prefetching(const void *next_panel, size_t rows, size_t vectors) {
    const uint32_t tiles = (uint32_t)(rows + TALL - 1) / TALL;
    return (prefetcher){(uintptr_t)next_panel,
                        ((uint32_t)vectors * VECTOR_BYTES + tiles - 1) / tiles};
}

INLINE void prefetch_next(prefetcher *p) {
    __builtin_prefetch((const void *)p->address, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
    p->address += p->step;
}

#endif
