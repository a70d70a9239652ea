/* Winograd's algorithm makes results in tiles of 2 by 2, counted row by row through the batch.
 * Tiles and filters are each spread over 16 planes, and in each plane the correlation is a matrix
 * product. */
#ifndef RUNTIME_ENGINES_CORRELATION_WINOGRAD_TILES_H
#define RUNTIME_ENGINES_CORRELATION_WINOGRAD_TILES_H

#include "runtime/engines/correlation/blocks.h"

static inline int64_t tile_count(const correlation *c) {
    return c->images * divide_up(c->down.count, 2) * divide_up(c->across.count, 2);
}

/* A stride for so many floats that is an odd number of cache lines, so that rows or planes fall in
 * different sets of the cache. */
static inline int64_t uncrowded(int64_t floats) {
    return round_up(floats, WEIGHT_PANEL) | WEIGHT_PANEL;
}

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
