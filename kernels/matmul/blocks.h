/* A block of b stays in L2, packed into panels where that pays, while a few rows of a at a time
 * stay in L1 and sweep across it. */
#ifndef KERNELS_MATMUL_BLOCKS_H
#define KERNELS_MATMUL_BLOCKS_H

#include "kernels/matmul/narrow.h"
#include "kernels/matmul/pack.h"
#include "kernels/matmul/resident.h"
#include "kernels/matmul/tile.h"

enum {
    BLOCK_WIDTH = 1024 / sizeof(lane),
    MOST_NEAR_ROWS = 32 * TILE_ROWS,
};
_Static_assert(BLOCK_DEPTH *(BLOCK_WIDTH + PACKED_LANES) * sizeof(lane) <= PRODUCT_SCRATCH_BYTES,
               "scratch");

typedef struct {
    const lane *start;
    size_t count;
} span;

/* Where the next block lies in b and in a, so that it is fetched while this one runs. */
typedef struct {
    span parts[2];
    matrix rows; /* of a b that is not compact */
    size_t row_count;
} next_block;

/* `count` rows from `first` on, or nothing unless at least half of what they span is theirs. */
INLINE span span_of_rows(matrix m, size_t first, size_t count, size_t width) {
    if (!count || m.column_stride != 1 || (size_t)m.row_stride > 2 * width) return (span){NULL, 0};
    return (span){at(m, first, 0), count * (size_t)m.row_stride};
}

/* Takes as much of the next block as one strip fetches, if any is left. */
INLINE const lane *take_share(next_block *next, const matrix_product *p) {
    span *part = &next->parts[next->parts[0].count ? 0 : 1];
    if (!part->count) return NULL;
    const lane *start = part->start;
    const size_t share = smaller(part->count, p->n / PANEL_WIDTH * p->k * FETCHED_LANES);
    part->start += share;
    part->count -= share;
    return start;
}

/* A product whose b is one block, in panels `panel_stride` apart. `next` is NULL unless they are
 * near, and `unpacked` unless the first strip is to pack them from there. */
static void multiply_strips(const matrix_product *p, ptrdiff_t panel_stride, next_block *next,
                            const matrix *unpacked, lane *packed_a) {
    const bool pack_a =
        p->a.row_stride == 1 && p->a.column_stride > 2 * TILE_ROWS && p->n >= 4 * PANEL_WIDTH;
    strip s = {.depth = p->k,
               .columns = p->n,
               .b = p->b.data,
               .addend = p->bias,
               .b_stride = p->b.row_stride,
               .panel_stride = panel_stride,
               .c_stride = p->c.row_stride,
               .addend_stride = p->accumulate ? p->c.row_stride : 0,
               .b_ahead = (next ? AHEAD_ROWS : (ptrdiff_t)p->k) * p->b.row_stride,
               .is_near = next != NULL};
    for (size_t top = 0, rows = 0; top < p->m; top += rows) {
        size_t remaining = p->m - top;
        rows = strip_rows(remaining);
        matrix a = from_corner(p->a, top, 0);
        if (pack_a && rows == TILE_ROWS && top % TILE_ROWS == 0) {
            const size_t place = top / TILE_ROWS % PACKED_STRIPS;
            if (place == 0)
                pack_strips(packed_a, a, smaller(PACKED_STRIPS, remaining / TILE_ROWS), p->k);
            a = (matrix){packed_a + place * TILE_ROWS * p->k, 1, TILE_ROWS};
        }
        s.a = a.data;
        s.a_row_stride = a.row_stride;
        s.a_column_stride = a.column_stride;
        s.next_a = a.column_stride == 1 && rows < remaining ? at(a, rows, 0) : NULL;
        s.c = at(p->c, top, 0);
        if (p->accumulate) s.addend = s.c;
        if (LANE_IS_FLOAT && unpacked && top == 0) {
            multiply_and_pack(s, *unpacked, p->b.data);
            continue;
        }
        if (next && runs_steadily(&s, rows)) {
            /* The last strips fetch the rows, so that they are still in L2 when they are packed. */
            const size_t row = (remaining - 1) / TILE_ROWS * FETCHED_ROWS;
            s.next_block = take_share(next, p);
            s.next_rows = row < next->row_count ? at(next->rows, row, 0) : NULL;
            s.next_stride = next->rows.row_stride;
        }
        strip_of_rows[rows](&s);
    }
}

/* Whether too few strips read a compact block to pay for packing it. */
INLINE bool is_better_unpacked(const matrix_product *p) {
    return LANE_IS_FLOAT && p->m <= MOST_NEAR_ROWS && p->n % PANEL_WIDTH == 0 &&
           p->b.column_stride == 1 && (size_t)p->b.row_stride <= 2 * BLOCK_WIDTH;
}

/* A block whose b is read as it lies. */
static void multiply_in_place(const matrix_product *block, bool is_shallow, lane *scratch) {
    if (suits_resident_tiles(block) && (is_shallow || block->a.column_stride == 1))
        multiply_resident(block, 0, 0);
    else
        multiply_strips(block, PANEL_WIDTH, NULL, NULL, scratch);
}

static void multiply_packed(matrix_product block, next_block next, lane *scratch) {
    lane *panels = scratch + block.k * PACKED_LANES;
    const matrix given = block.b;
    if (HAS_WIDE_VECTORS && is_better_unpacked(&block)) {
        multiply_strips(&block, PANEL_WIDTH, &next, NULL, scratch);
        return;
    }
    if (suits_resident_tiles(&block) && block.a.column_stride == 1 && is_small(&block)) {
        block.b = (matrix){panels, (ptrdiff_t)block.n, 1};
        copy_slots[LANE_DTYPE].tile(&block.b, &given, block.k, block.n);
        multiply_resident(&block, 0, 0);
        return;
    }
    /* A strip reads down the columns, which is slow unless the block has been prefetched. */
    const bool strip_packs = LANE_IS_FLOAT && block.m >= 2 * TILE_ROWS &&
                             block.n % PANEL_WIDTH == 0 &&
                             (HAS_WIDE_VECTORS && block.k >= DEEP_TILE
                                  ? given.column_stride == 1
                                  : span_of_rows(given, 0, block.k, block.n).count > 0);
    if (!strip_packs) pack_panels(panels, given, block.k, block.n);
    block.b = (matrix){panels, PANEL_WIDTH, 1};
    if (HAS_MASKED_ACCESS && is_narrow(&block))
        multiply_narrow(&block, 1, 0, 0);
    else
        multiply_strips(&block, (ptrdiff_t)block.k * PANEL_WIDTH, &next,
                        strip_packs ? &given : NULL, scratch);
}

/* Even blocks, so that the last is no sliver. */
INLINE size_t depth_of_blocks(size_t k) {
    if (k <= BLOCK_DEPTH) return k;
    const size_t blocks = (k + BLOCK_DEPTH - 1) / BLOCK_DEPTH;
    return (k + blocks - 1) / blocks;
}

/* The block from depth `deep` on, or past the end the first one further right. */
INLINE next_block block_after(const matrix_product *p, size_t deep, size_t depth, size_t left,
                              size_t width) {
    const size_t later = smaller(depth, p->k - deep);
    next_block next = {.parts = {span_of_rows(from_corner(p->b, 0, left), deep, later, width),
                                 span_of_rows(turned(p->a), deep, later, p->m)}};
    if (!next.parts[0].count && p->b.column_stride == 1 && (later || left + width < p->n)) {
        next.rows = later ? from_corner(p->b, deep, left) : from_corner(p->b, 0, left + width);
        next.row_count = later ? later : depth;
    }
    return next;
}

static void multiply_in_blocks(const matrix_product *p, lane *scratch) {
    const bool is_shallow = suits_shallow_blocks(p);
    const size_t depth = is_shallow ? SHALLOW_DEPTH : depth_of_blocks(p->k);
    if (HAS_MASKED_ACCESS && is_narrow(p) && (size_t)p->b.row_stride <= PANEL_WIDTH) {
        for (size_t deep = 0; deep < p->k; deep += depth) {
            const matrix_product block = block_of(p, deep, smaller(depth, p->k - deep), 0, p->n);
            multiply_narrow(&block, 1, 0, 0);
        }
        return;
    }
    const bool in_place = is_shallow || (p->b.column_stride == 1 && is_small(p));
    for (size_t left = 0; left < p->n; left += BLOCK_WIDTH) {
        const size_t width = smaller(BLOCK_WIDTH, p->n - left);
        /* A last panel of part of a vector cannot be read in place. */
        const size_t direct = !in_place ? 0 : width % LANES ? width - width % PANEL_WIDTH : width;
        for (size_t deep = 0; deep < p->k; deep += depth) {
            const size_t rows = smaller(depth, p->k - deep);
            const matrix_product block = block_of(p, deep, rows, left, direct);
            if (direct) multiply_in_place(&block, is_shallow, scratch);
            if (direct == width) continue;
            multiply_packed(block_of(p, deep, rows, left + direct, width - direct),
                            block_after(p, deep + rows, depth, left, width), scratch);
        }
    }
}

#endif
