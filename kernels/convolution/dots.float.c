/* The indirect product for a few output channels, as dot products with the lanes along the input
 * channels. */
#include "kernels/convolution/slots.h"
#include "kernels/simd/unordered.h"

enum { MOST_ROWS = 6, MOST_COLUMNS = 3, BLOCK_DEPTH = 1024 };

/* Runs fill a vector or more, so padding them at most doubles a block. */
_Static_assert(sizeof(lane) * 2 * BLOCK_DEPTH * MOST_COLUMNS <= INDIRECT_SCRATCH_BYTES, "scratch");

typedef vec tile[MOST_ROWS][MOST_COLUMNS];

/* For each vector of each run, that part of each column in turn, padded with zeros. */
static void pack_columns(const indirect_product *p, lane *packed) {
    for (size_t start = 0; start < p->k; start += p->run) {
        for (size_t at = 0; at < p->run; at += LANES) {
            const lane *b = (const lane *)p->b + (ptrdiff_t)(start + at) * p->b_stride;
            for (size_t column = 0; column < p->n; column++)
                for (size_t i = 0; i < LANES; i++)
                    *packed++ = at + i < p->run ? (b + column)[(ptrdiff_t)i * p->b_stride] : 0;
        }
    }
}

INLINE void add_terms(tile sums, const lane *const *a, ptrdiff_t offset, const lane *b,
                      size_t lanes, int rows, int columns) {
    vec factors[MOST_COLUMNS];
    UNROLLED for (ptrdiff_t j = 0; j < columns; j++) factors[j] = load(b + j * LANES);
    UNROLLED for (int i = 0; i < rows; i++) {
        const vec x = load_first(a[i] + offset, lanes, 0);
        UNROLLED for (int j = 0; j < columns; j++) sums[i][j] = vfma(x, factors[j], sums[i][j]);
    }
}

/* Lanes 0 to 2 get the sums of the lanes of a, b and c, and each shuffle serves all three. */
#define INTERLEAVED_1(i) ((i) + (i) % 2 * LANES)
#define INTERLEAVED_2(i) ((i) + (i) / 2 % 2 * LANES)
INLINE vec three_sums(vec a, vec b, vec c) {
    if (LANES < 4) return (vec){sum_lanes(a), sum_lanes(b)};
    a += swap_lanes(a, 1), b += swap_lanes(b, 1), c += swap_lanes(c, 1);
    a = SHUFFLE(a, b, INTERLEAVED_1);
    a += swap_lanes(a, 2), c += swap_lanes(c, 2);
    a = SHUFFLE(a, c, INTERLEAVED_2);
    UNROLLED for (int distance = 4; distance < LANES; distance *= 2) a += swap_lanes(a, distance);
    return a;
}

/* A tile that hangs over the end repeats the last row. */
INLINE void multiply_columns(const indirect_product *p, const lane *packed, int columns) {
    const int rows = columns == 3 ? 4 : MOST_ROWS;
    const size_t whole = p->run - p->run % LANES;
    for (size_t top = 0; top < p->m; top += (size_t)rows) {
        const lane *a[MOST_ROWS], *b = packed;
        tile sums = {{{0}}};
        UNROLLED for (int i = 0; i < rows; i++) a[i] =
            (const lane *)p->a + p->a_rows[smaller(top + (size_t)i, p->m - 1)];
        for (size_t start = 0; start < p->k; start += p->run) {
            ptrdiff_t offset = p->a_columns[start];
            for (size_t at = 0; at < whole; at += LANES, offset += LANES, b += columns * LANES)
                add_terms(sums, a, offset, b, LANES, rows, columns);
            if (whole == p->run) continue;
            add_terms(sums, a, offset, b, p->run % LANES, rows, columns);
            b += columns * LANES;
        }
        UNROLLED for (int i = 0; i < rows; i++) {
            if (top + (size_t)i >= p->m) continue;
            lane *c = (lane *)p->c + p->c_rows[top + (size_t)i];
            const lane *addend = p->accumulate ? c : p->bias;
            vec dots = columns == 1 ? splat(sum_lanes(sums[i][0]))
                                    : three_sums(sums[i][0], sums[i][1], sums[i][2]);
            if (addend) dots += load_first(addend, (size_t)columns, 0);
            update_first(c, with_one_nan(dots), (size_t)columns);
        }
    }
}

static void multiply_block(const indirect_product *block, lane *scratch) {
    const size_t widest = smaller(MOST_COLUMNS, LANES);
    for (size_t left = 0; left < block->n;) {
        indirect_product part = *block;
        part.n = block->n - left <= widest ? block->n - left : 2;
        part.b = (const lane *)block->b + left;
        part.c = (lane *)block->c + left;
        if (block->bias) part.bias = (const lane *)block->bias + left;
        pack_columns(&part, scratch);
        UNROLLED for (size_t columns = 1; columns <= widest; columns++) {
            if (part.n == columns) multiply_columns(&part, scratch, (int)columns);
        }
        left += part.n;
    }
}

/* A block of depth is some whole runs, or a part of one. */
static void multiply_by_dots(const indirect_product *p, void *scratch) {
    for (size_t deep = 0; deep < p->k;) {
        indirect_product block = *p;
        block.k = p->run > BLOCK_DEPTH ? smaller(BLOCK_DEPTH, p->run - deep % p->run)
                                       : smaller(BLOCK_DEPTH / p->run * p->run, p->k - deep);
        block.run = smaller(p->run, block.k);
        block.a_columns += deep;
        block.b = (const lane *)p->b + (ptrdiff_t)deep * p->b_stride;
        block.accumulate |= deep > 0;
        multiply_block(&block, scratch);
        deep += block.k;
    }
}

PROVIDE_KERNELS(dtype) { convolution_slots[dtype].multiply_by_dots = multiply_by_dots; }
