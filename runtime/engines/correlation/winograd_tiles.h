/* Winograd's algorithm makes results in tiles of 2 by 2, counted row by row through the batch.
 * Tiles and filters are each spread over 16 planes, and in each plane the correlation is a matrix
 * product. */
#ifndef RUNTIME_ENGINES_CORRELATION_WINOGRAD_TILES_H
#define RUNTIME_ENGINES_CORRELATION_WINOGRAD_TILES_H

#include "runtime/engines/correlation/blocks.h"

enum { TILE_STEP = 6 }; /* the rows that the product takes at a time */

static inline int64_t tile_count(const correlation *c) {
    return c->images * divide_up(c->down.count, 2) * divide_up(c->across.count, 2);
}

/* A stride for so many floats that is an odd number of cache lines, so that rows or planes fall in
 * different sets of the cache. */
static inline int64_t uncrowded(int64_t floats) {
    return round_up(floats, WEIGHT_PANEL) | WEIGHT_PANEL;
}

/* The strides of planes for so many tiles, without the addresses. */
static inline winograd_block lay_out_planes(int64_t tiles, int64_t channels, int64_t row_stride) {
    return (winograd_block){.count = tiles,
                            .channels = channels,
                            .row_stride = row_stride,
                            .plane_stride = uncrowded((tiles + WINOGRAD_SPARE_ROWS) * row_stride)};
}

static inline size_t planes_bytes(const winograd_block *b) {
    return (size_t)(WINOGRAD_PLANES * b->plane_stride) * sizeof(float);
}

/* Of planes that hold all tiles and channels. */
static inline winograd_block part_of_planes(winograd_block all, interval tiles, interval channels) {
    return (winograd_block){all.tiles + tiles.first,
                            tiles.end - tiles.first,
                            channels.first,
                            channels.end - channels.first,
                            all.planes + tiles.first * all.row_stride + channels.first,
                            all.row_stride,
                            all.plane_stride};
}

/* The forward product reads on into them, and subnormals there would slow it. */
void clear_spare_rows(const winograd_block *x);

/* Makes room for the planes of all pixels and results, for all workers to share. Returns what the
 * caller frees, or NULL after an error. */
void *share_planes(thread_state *thread, const correlation *c, winograd_block *x, winograd_block *y,
                   const char *function);

/* Lists all tiles and spreads their pixels, and their results unless `y` is NULL. */
void spread_shared(const correlation *c, const winograd_block *x, const winograd_block *y,
                   float *zeros, int workers);

/* Finds the pixels of some tiles. `zeros` is as long as any pixel. With `reads_results`, it also
 * stands for the results that hang over an edge. */
void list_tiles(const correlation *c, interval range, float *zeros, bool reads_results,
                winograd_tile *tiles);

/* Hands those tiles' results to the epilogue. */
void finish_tiles(const correlation *c, interval range, interval channels, int worker);

/* Runs spread_weights or collect_weights on all rows. Each worker has its own row of any peaks. */
typedef void filter_kernel(const winograd_weights *weights, int64_t first, int64_t end);
int filter_workers(const winograd_weights *weights);
void for_all_filters(filter_kernel *kernel, winograd_weights weights, int workers);

#endif
