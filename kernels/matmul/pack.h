/* Copies blocks of a product's operands into the order in which its tiles read them. */
#ifndef KERNELS_MATMUL_PACK_H
#define KERNELS_MATMUL_PACK_H

#include "kernels/copy/slots.h"
#include "kernels/matmul/parts.h"
#include "kernels/matmul/tile.h"

enum {
    PACKED_LANES = 3 * LINE_LANES, /* of each column of a */
    PACKED_STRIPS = PACKED_LANES / TILE_ROWS,
};

/* Lays b into panels of contiguous rows, padded with zeros. */
static void pack_panels(lane *panels, matrix b, size_t depth, size_t width) {
    size_t whole = 0;
    if (b.column_stride == 1) {
        whole = width - width % PANEL_WIDTH;
        for (size_t row = 0; row < depth; row++) {
            for (size_t left = 0; left < whole; left += PANEL_WIDTH) {
                lane *to = panels + left * depth + row * PANEL_WIDTH;
                UNROLLED for (size_t j = 0; j < PANEL_WIDTH; j += LANES)
                    store(to + j, load(at(b, row, 0) + left + j));
            }
        }
    }
    for (size_t left = whole; left < width; left += PANEL_WIDTH) {
        matrix panel = {panels + left * depth, PANEL_WIDTH, 1};
        matrix source = from_corner(b, 0, left);
        if (width - left < PANEL_WIDTH) memset(panel.data, 0, depth * PANEL_WIDTH * sizeof(lane));
        copy_slots[LANE_DTYPE].tile(&panel, &source, depth, smaller(PANEL_WIDTH, width - left));
    }
}

/* A strip's part of a column is read as a span, the next power of two. */
enum { SPAN = 8 };
_Static_assert(4 * TILE_ROWS == 3 * SPAN, "three quarters of a span are wanted");

/* Four vectors of spans close up into three. Lane i of the nth comes from the nth or the next. */
#define IN_SPANS(place) ((place) / TILE_ROWS * SPAN + (place) % TILE_ROWS)
#define CLOSED_UP(i, n) ((IN_SPANS((n)*LANES + (i)) - (n)*LANES) % (2 * LANES))
#define CLOSED_UP_0(i) CLOSED_UP(i, 0)
#define CLOSED_UP_1(i) CLOSED_UP(i, 1)
#define CLOSED_UP_2(i) CLOSED_UP(i, 2)

/* One strip's part of PACKED_STRIPS columns. A wide vector holds one span of f64, or two of f32. */
INLINE void pack_wide_spans(lane *to, const lane *from, ptrdiff_t stride) {
    vec spans[4];
    UNROLLED for (ptrdiff_t i = 0; i < 4; i++) spans[i] =
        LANES > SPAN ? load_halves(from + 2 * i * stride, from + (2 * i + 1) * stride)
                     : load(from + i * stride);
    store(to, SHUFFLE(spans[0], spans[1], CLOSED_UP_0));
    store(to + LANES, SHUFFLE(spans[1], spans[2], CLOSED_UP_1));
    store(to + 2 * LANES, SHUFFLE(spans[2], spans[3], CLOSED_UP_2));
}

/* As many columns as there are strips, so that neighbouring stores share a line. What a span has
 * too much may be written over; so another column must follow. Without the opaque pointers, GCC
 * keeps one for each move, and spills most of them. */
INLINE void pack_columns(lane *packed, const lane *from, ptrdiff_t stride, size_t depth) {
    UNROLLED for (ptrdiff_t j = 0; j < PACKED_STRIPS; j++, packed += depth * TILE_ROWS) {
        const size_t moved = j + 1 < PACKED_STRIPS ? SPAN : TILE_ROWS;
        const lane *part = opaque_pointer(from + j * TILE_ROWS);
        packed = (lane *)opaque_pointer(packed);
        /* Each strip also fetches one of the columns to come. */
        prefetch_span(from + j * stride, AHEAD_ROWS * stride, PACKED_LANES);
        if (HAS_WIDE_VECTORS && moved == SPAN) {
            pack_wide_spans(packed, part, stride);
            continue;
        }
        UNROLLED for (ptrdiff_t i = 0; i < PACKED_STRIPS; i++)
            memcpy(packed + i * TILE_ROWS, part + i * stride, moved * sizeof(lane));
    }
}

/* Gathers whole strips of a transposed a, whose columns would each take a cache line. Several go at
 * once, so that each of those lines is fetched about once. */
static __attribute__((noinline)) void pack_strips(lane *packed, matrix a, size_t strips,
                                                  size_t depth) {
    size_t i = 0;
    a.row_stride = 1; /* as a constant */
    for (; LANE_IS_FLOAT && strips == PACKED_STRIPS && i + PACKED_STRIPS < depth;
         i += PACKED_STRIPS)
        pack_columns(packed + i * TILE_ROWS, opaque_pointer(at(a, 0, i)), a.column_stride, depth);
    for (; i < depth; i++) {
        const lane *column = at(a, 0, i);
        prefetch_span(column, AHEAD_ROWS * a.column_stride, PACKED_LANES);
        for (size_t j = 0; j < strips; j++)
            memcpy(packed + (j * depth + i) * TILE_ROWS, column + j * TILE_ROWS,
                   TILE_ROWS * sizeof(lane));
    }
}

#endif
