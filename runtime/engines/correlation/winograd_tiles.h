/* Winograd's algorithm makes results in tiles of 2 by 2, counted row by row through the batch. The
 * transform of a tile or a filter has 16 elements, and a plane is the matrix of one such element
 * for all tiles, or all filters. In each plane the correlation is a matrix product.
 *
 * To spread is to transform into the planes, and to collect is to transform back out of them. */
#ifndef RUNTIME_ENGINES_CORRELATION_WINOGRAD_TILES_H
#define RUNTIME_ENGINES_CORRELATION_WINOGRAD_TILES_H

#include "runtime/engines/correlation/blocks.h"

enum { TILE_STEP = 6 }; /* the rows of the product's microkernel */

static inline int64_t tile_count(const correlation *c) {
    return c->images * divide_up(c->down.count, 2) * divide_up(c->across.count, 2);
}

/* A stride for so many floats that is an odd number of cache lines, so that rows or planes fall in
 * different sets of the cache. */
static inline int64_t conflict_free_stride(int64_t floats) {
    return round_up(floats, WEIGHT_PANEL) | WEIGHT_PANEL;
}

/* The layout of planes for so many tiles. The caller sets the addresses. */
static inline winograd_block lay_out_planes(int64_t tiles, int64_t channels, int64_t row_stride) {
    return (winograd_block){.count = tiles,
                            .channels = channels,
                            .row_stride = row_stride,
                            .plane_stride =
                                conflict_free_stride((tiles + WINOGRAD_SPARE_ROWS) * row_stride)};
}

static inline size_t planes_bytes(const winograd_block *b) {
    return (size_t)(WINOGRAD_PLANES * b->plane_stride) * sizeof(float);
}

/* A view of some tiles and channels, in planes that hold all of them. */
static inline winograd_block part_of_planes(winograd_block all, interval tiles, interval channels) {
    return (winograd_block){all.tiles + tiles.first,
                            tiles.end - tiles.first,
                            channels.first,
                            channels.end - channels.first,
                            all.planes + tiles.first * all.row_stride + channels.first,
                            all.row_stride,
                            all.plane_stride};
}

/* Zeroes the rows past the last tile. The forward product reads them, and subnormals there would
 * slow it. */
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
