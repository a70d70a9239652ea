/* The matrix product. A block of b stays in L2, packed into panels where that pays, while a few
 * rows of a at a time stay in L1 and sweep across it. Operands may have any strides. */
#include "kernels/copy/slots.h"
#include "kernels/matmul/band.h"
#include "kernels/matmul/narrow.h"
#include "kernels/matmul/slots.h"

enum {

    BLOCK_WIDTH = 1024 / sizeof(lane),
    FEW_ROWS = 20, /* for which b is not worth packing */
    SUM_BYTES = 16 << 10,
    TINY_DEPTH = 8,
    TINY_STEPS = 64,
    PACKED_LANES = 3 * LINE_LANES, /* of each column of a */
    PACKED_STRIPS = PACKED_LANES / TILE_ROWS,
};
_Static_assert(BLOCK_DEPTH *(BLOCK_WIDTH + PACKED_LANES) * sizeof(lane) <= PRODUCT_SCRATCH_BYTES,
               "scratch");
_Static_assert(FEW_ROWS *(FACTOR_STRIDE + SUM_STRIDE) * sizeof(lane) + PAGE_BYTES <=
                   PRODUCT_SCRATCH_BYTES,
               "scratch of bands");

INLINE lane *at(matrix m, size_t row, size_t column) {
    return (lane *)m.data + (ptrdiff_t)row * m.row_stride + (ptrdiff_t)column * m.column_stride;
}

INLINE matrix from_corner(matrix m, size_t row, size_t column) {
    return (matrix){at(m, row, column), m.row_stride, m.column_stride};
}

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

/* Gathers whole strips of a transposed a, whose columns would each take a cache line. Several go at
 * once, so that each of those lines is fetched about once. */
static void pack_strips(lane *packed, matrix a, size_t strips, size_t depth) {
    for (size_t i = 0; i < depth; i++) {
        const lane *column = at(a, 0, i);
        prefetch_span(column, AHEAD_ROWS * a.column_stride, PACKED_LANES);
        size_t j = 0;
        /* A power of two moves at once, and what is too much is written over. */
        if (LANE_IS_FLOAT && strips == PACKED_STRIPS && i + 1 < depth) {
            UNROLLED for (; j < PACKED_STRIPS - 1; j++) memcpy(
                packed + (j * depth + i) * TILE_ROWS, column + j * TILE_ROWS, 8 * sizeof(lane));
        }
        for (; j < strips; j++)
            memcpy(packed + (j * depth + i) * TILE_ROWS, column + j * TILE_ROWS,
                   TILE_ROWS * sizeof(lane));
    }
}

typedef struct {
    const lane *start;
    size_t count;
} span;

/* Where the next block of depth lies in b and in a, so that it is fetched while this one runs. */
typedef struct {
    span parts[2];
} next_block;

/* `count` rows from `first` on, or nothing unless at least half of what they span is theirs. */
INLINE span span_of_rows(matrix m, size_t first, size_t count, size_t width) {
    if (!count || m.column_stride != 1 || (size_t)m.row_stride > 2 * width) return (span){NULL, 0};
    return (span){at(m, first, 0), count * (size_t)m.row_stride};
}

/* A strip's prefetches run through as much memory as its packed panels do. This points them at
 * what is left of the next block, if anything is. */
INLINE ptrdiff_t ahead_of_panels(const matrix_product *p, next_block *next) {
    span *part = &next->parts[next->parts[0].count ? 0 : 1];
    if (!part->count) return AHEAD_ROWS * PANEL_WIDTH;
    const ptrdiff_t ahead = ((intptr_t)part->start - (intptr_t)p->b.data) / (ptrdiff_t)sizeof(lane);
    part->count -= smaller(part->count, p->k * p->n);
    if (part->count) part->start += p->k * p->n;
    return ahead;
}

/* A product whose b is one block, in panels `panel_stride` apart. `next` is NULL unless they are
 * packed, and `unpacked` unless the first strip is to pack them from there. */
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
               .b_ahead = (ptrdiff_t)p->k * p->b.row_stride};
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
        if (next) s.b_ahead = ahead_of_panels(p, next);
        strip_of_rows[rows](&s);
    }
}

INLINE matrix_product block_of(const matrix_product *p, size_t deep, size_t depth, size_t left,
                               size_t width) {
    return (matrix_product){.m = p->m,
                            .n = width,
                            .k = depth,
                            .a = from_corner(p->a, 0, deep),
                            .b = from_corner(p->b, deep, left),
                            .c = from_corner(p->c, 0, left),
                            .bias = p->bias ? (const lane *)p->bias + left : NULL,
                            .accumulate = p->accumulate || deep > 0,
                            .whole_m = p->whole_m,
                            .whole_n = p->whole_n};
}

static void multiply_packed(matrix_product block, next_block next, lane *scratch) {
    lane *panels = scratch + block.k * PACKED_LANES;
    const matrix given = block.b;
    /* A strip reads down the columns, which is slow unless the block is compact and prefetched. */
    const bool strip_packs = LANE_IS_FLOAT && block.m >= 2 * TILE_ROWS &&
                             block.n % PANEL_WIDTH == 0 &&
                             span_of_rows(given, 0, block.k, block.n).count;
    if (!strip_packs) pack_panels(panels, given, block.k, block.n);
    block.b = (matrix){panels, PANEL_WIDTH, 1};
    multiply_strips(&block, (ptrdiff_t)block.k * PANEL_WIDTH, &next, strip_packs ? &given : NULL,
                    scratch);
}

INLINE bool is_small(const matrix_product *p) {
    return p->k * p->whole_n * sizeof(lane) <= SMALL_MATRIX_BYTES;
}

static void deliver_sums(matrix c, matrix sums, matrix addend, size_t rows, size_t columns) {
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < columns; i += LANES) {
            const size_t count = smaller(LANES, columns - i);
            vec sum = load(at(sums, row, 0) + i);
            if (addend.data) sum += load_first(at(addend, row, 0) + i, count, 0);
            store_first(at(c, row, 0) + i, sum, count);
        }
    }
}

/* Lays each row of a out band by band. The depth that is left over comes last. */
static void pack_factors(lane *to, const matrix_product *p, size_t bands, size_t depth) {
    const ptrdiff_t step = p->a.column_stride;
    for (size_t row = 0; row < p->m; row++, to += FACTOR_STRIDE) {
        if (bands)
            copy_slots[LANE_DTYPE].tile(&(matrix){to, (ptrdiff_t)depth, 1},
                                        &(matrix){at(p->a, row, 0), step, step * (ptrdiff_t)bands},
                                        bands, depth);
        for (size_t k = bands * depth; k < p->k; k++) to[k] = *at(p->a, row, k);
    }
}

/* A band takes one row from each of several equal parts of b, so that memory sees long streams. */
static void multiply_in_bands(const matrix_product *p, lane *scratch) {
    const bool is_deep = LANE_IS_FLOAT && p->whole_m > THIN_ROWS;
    const size_t depth = is_deep ? DEEP_BAND : THIN_BAND;
    const size_t bands = p->k / depth;
    const size_t most_width =
        is_deep ? BAND_WIDTH : smaller(BAND_WIDTH, SUM_BYTES / LINE_BYTES / p->m * LINE_LANES);
    /* Half a page from b, since a load waits for any store to the same place in another page. */
    lane *room = scratch + p->m * FACTOR_STRIDE;
    const size_t lines =
        ((uintptr_t)p->b.data + PAGE_BYTES / 2 - (uintptr_t)room) % PAGE_BYTES / LINE_BYTES;
    const matrix sums = {room + lines * LINE_LANES, SUM_STRIDE, 1};
    pack_factors(scratch, p, bands, depth);
    for (size_t left = 0; left < p->n; left += most_width) {
        band s = {.a = scratch,
                  .sums = sums.data,
                  .b_stride = p->b.row_stride * (ptrdiff_t)bands,
                  .columns = smaller(most_width, p->n - left)};
        for (size_t row = 0; row < p->m; row++)
            memset(at(sums, row, 0), 0, (s.columns + LANES) * sizeof(lane));
        for (size_t i = 0; i < bands; i++, s.a += depth) {
            s.b = at(p->b, i, left);
            if (is_deep)
                add_deep_band(s, p->m);
            else
                add_thin_band(s, p->m, s.b + p->b.row_stride);
        }
        for (size_t k = bands * depth; k < p->k; k++, s.a++) {
            s.b = at(p->b, k, left);
            add_single_row(s, p->m);
        }
        const matrix c = from_corner(p->c, 0, left);
        const matrix addend =
            p->accumulate ? c : (matrix){p->bias ? (lane *)p->bias + left : NULL, 0, 1};
        deliver_sums(c, sums, addend, p->m, s.columns);
    }
}

static void multiply_in_blocks(const matrix_product *p, lane *scratch) {
    const bool in_place = p->b.column_stride == 1 && is_small(p);

    size_t depth = p->k;
    if (depth > BLOCK_DEPTH) { /* even blocks, so that the last is no sliver */
        size_t blocks = (p->k + BLOCK_DEPTH - 1) / BLOCK_DEPTH;
        depth = (p->k + blocks - 1) / blocks;
    }
    for (size_t left = 0; left < p->n; left += BLOCK_WIDTH) {
        const size_t width = smaller(BLOCK_WIDTH, p->n - left);
        /* A last panel of part of a vector cannot be read in place. */
        const size_t direct = !in_place ? 0 : width % LANES ? width - width % PANEL_WIDTH : width;
        for (size_t deep = 0; deep < p->k; deep += depth) {
            const size_t rows = smaller(depth, p->k - deep);
            const matrix_product block = block_of(p, deep, rows, left, direct);
            if (direct) multiply_strips(&block, PANEL_WIDTH, NULL, NULL, scratch);
            if (direct == width) continue;
            const size_t later = smaller(depth, p->k - deep - rows);
            const next_block next = {
                {span_of_rows(from_corner(p->b, 0, left), deep + rows, later, width),
                 span_of_rows(turned(p->a), deep + rows, later, p->m)}};
            multiply_packed(block_of(p, deep, rows, left + direct, width - direct), next, scratch);
        }
    }
}

enum { DOT_ROWS = 4, FEW_DOTS = 4 };

/* Dot products of `count` contiguous rows with one contiguous vector. */
INLINE void dot_rows(lane *out, const lane *rows, ptrdiff_t stride, int count, const lane *vector,
                     size_t depth) {
    vec sums[DOT_ROWS][2] = {{{0}}};
    size_t i = 0;
    for (; i + 2 * (size_t)LANES <= depth; i += 2 * (size_t)LANES) {
        UNROLLED for (size_t j = 0; j < 2; j++) {
            vec x = load(vector + i + j * LANES);
            UNROLLED for (ptrdiff_t r = 0; r < count; r++) sums[r][j] =
                multiply_add(load(rows + r * stride + i + j * LANES), x, sums[r][j]);
        }
    }
    for (; i < depth; i += LANES) {
        size_t lanes = smaller(LANES, depth - i);
        vec x = load_first(vector + i, lanes, 0);
        UNROLLED for (ptrdiff_t r = 0; r < count; r++) sums[r][0] =
            multiply_add(load_first(rows + r * stride + i, lanes, 0), x, sums[r][0]);
    }
    UNROLLED for (int r = 0; r < count; r++) out[r] = sum_lanes(sums[r][0] + sums[r][1]);
}

/* c = a b + addend by dot products, for a few columns of b. Both run contiguously in depth. */
static void add_dots(const matrix_product *p, matrix addend) {
    for (size_t top = 0, rows = 0; top < p->m; top += rows) {
        rows = p->m - top >= DOT_ROWS ? DOT_ROWS : 1;
        for (size_t column = 0; column < p->n; column++) {
            lane dots[DOT_ROWS];
            if (rows == DOT_ROWS)
                dot_rows(dots, at(p->a, top, 0), p->a.row_stride, DOT_ROWS, at(p->b, 0, column),
                         p->k);
            else
                dot_rows(dots, at(p->a, top, 0), 0, 1, at(p->b, 0, column), p->k);
            for (size_t i = 0; i < rows; i++)
                *at(p->c, top + i, column) =
                    addend.data ? dots[i] + *at(addend, top + i, column) : dots[i];
        }
    }
}

static void multiply_by_dots(const matrix_product *p, matrix addend) {
    enum { DOT_DEPTH = BLOCK_DEPTH * LANES };
    for (size_t deep = 0; deep < p->k; deep += DOT_DEPTH) {
        const matrix_product block = block_of(p, deep, smaller(DOT_DEPTH, p->k - deep), 0, p->n);
        add_dots(&block, deep ? p->c : addend);
    }
}

static void multiply_by_rows(const matrix_product *p, lane *scratch) {
    if (p->whole_m > FEW_ROWS || p->b.column_stride != 1 || p->whole_n < 4 * PANEL_WIDTH ||
        is_small(p)) {
        multiply_in_blocks(p, scratch);
        return;
    }

    for (size_t deep = 0; deep < p->k; deep += BLOCK_DEPTH) {
        const matrix_product block = block_of(p, deep, smaller(BLOCK_DEPTH, p->k - deep), 0, p->n);
        multiply_in_bands(&block, scratch);
    }
}

static __attribute__((noinline)) void multiply_any(const matrix_product *p, void *scratch) {
    const bool dots_fit = p->a.column_stride == 1 && p->b.row_stride == 1 && p->k >= LANES;
    const matrix addend = p->accumulate ? p->c : (matrix){(void *)p->bias, 0, 1};
    /* c' = b' a' */
    const matrix_product flipped = {p->n,         p->m, p->k,          turned(p->b), turned(p->a),
                                    turned(p->c), NULL, p->accumulate, p->whole_n,   p->whole_m};
    if (dots_fit && p->whole_n <= FEW_DOTS)
        multiply_by_dots(p, addend);
    else if (dots_fit && p->whole_m <= FEW_DOTS)
        multiply_by_dots(&flipped, turned(addend));
    else if (p->whole_n == 1 && p->c.row_stride == 1 && !p->bias &&
             (p->a.row_stride == 1 || (p->k < LANES && p->whole_m > BLOCK_WIDTH)))
        multiply_by_rows(&flipped, scratch);
    else
        multiply_by_rows(p, scratch);
}

static void multiply(const matrix_product *p, void *scratch) {
    if (is_narrow(p))
        multiply_narrow(p, 1, 0, 0);
    else
        multiply_any(p, scratch);
}

/* A row of c is part of one vector, and setting up a strip would cost more than filling it. */
INLINE bool is_tiny(const matrix_product *p) {
    const size_t steps = p->m * p->k * (p->b.column_stride == 1 ? 1 : 2 * p->n);
    return p->n < LANES && p->k <= TINY_DEPTH && steps <= TINY_STEPS && !p->accumulate;
}

INLINE void multiply_tiny(const matrix_product *p, const lane *a, const lane *b, lane *c) {
    const size_t lanes = p->b.column_stride == 1 ? p->n : 1;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)p->m; i++, a += p->a.row_stride, c += p->c.row_stride) {
        for (size_t j = 0; j < p->n; j += lanes) {
            const lane *column = b + (ptrdiff_t)j * p->b.column_stride;
            vec sum = {0};
            for (ptrdiff_t k = 0; k < (ptrdiff_t)p->k; k++)
                sum = multiply_add(splat(a[k * p->a.column_stride]),
                                   lanes == 1 ? splat(column[k * p->b.row_stride])
                                              : load_first(column + k * p->b.row_stride, lanes, 0),
                                   sum);
            if (p->bias) sum += load_first((const lane *)p->bias + j, lanes, 0);
            store_first(c + j, sum, lanes);
        }
    }
}

/* Small products that need no packing are decided on once, and go straight to their strips. */
static void multiply_batch(const matrix_product *first, size_t count, ptrdiff_t a_stride,
                           ptrdiff_t b_stride, void *scratch) {
    if (is_narrow(first)) {
        multiply_narrow(first, count, a_stride, b_stride);
        return;
    }
    matrix_product p = *first;
    if (LANE_BITS >= 32 && is_tiny(&p)) {
        for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
            multiply_tiny(&p, at(p.a, 0, 0) + i * a_stride, at(p.b, 0, 0) + i * b_stride,
                          at(p.c, (size_t)i * p.m, 0));
        return;
    }
    const bool direct = is_small(&p) && p.k <= BLOCK_DEPTH && p.b.column_stride == 1 &&
                        p.b.row_stride != 1 && p.n % LANES == 0 && !p.accumulate;
    strip s = {.depth = p.k,
               .columns = p.n,
               .addend = p.bias,
               .a_row_stride = p.a.row_stride,
               .a_column_stride = p.a.column_stride,
               .b_stride = p.b.row_stride,
               .panel_stride = PANEL_WIDTH,
               .c_stride = p.c.row_stride,
               .b_ahead = b_stride};
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        p.a.data = (lane *)first->a.data + i * a_stride;
        p.b.data = (lane *)first->b.data + i * b_stride;
        p.c.data = at(first->c, (size_t)i * p.m, 0);
        if (!direct) multiply(&p, scratch);
        s.b = p.b.data;
        for (size_t top = 0, rows = 0; direct && top < p.m; top += rows) {
            rows = strip_rows(p.m - top);
            s.a = at(p.a, top, 0);
            s.c = at(p.c, top, 0);
            strip_of_rows[rows](&s);
        }
    }
}

PROVIDE_KERNELS(dtype) {
    matmul_slots[dtype].multiply = multiply;
    matmul_slots[dtype].multiply_batch = multiply_batch;
}
