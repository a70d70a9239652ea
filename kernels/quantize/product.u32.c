/* The exact product of 8-bit codes, on GEMM's microkernel. Sums wrap, and end up in range.
 *
 * Where the processor has dot products of bytes, both operands are packed as bytes, and their zero
 * points are taken out afterwards: sum (a - za)(b - zb) = sum a b - za sum b - zb (sum a - k za).
 * x86's older products of byte pairs saturate at 16 bits. They are used in the same way if a scan
 * of the operands shows that they cannot saturate, as when either has 7 bits. Otherwise the
 * operands are packed as 16-bit differences from their zero points. */
#define HAS_EVERY_HEIGHT 1

#include "kernels/copy/slots.h"
#include "kernels/matmul/microkernel.h"
#include "kernels/quantize/slots.h"
#include "kernels/tuning.h"

enum {
    MOST_DEPTH = 512,
    MOST_WIDTH = 512,
    BLOCK_LANES = 64 << 10,                  /* of B, in L2 */
    ROW_LANES = MOST_DEPTH / 2 + LINE_LANES, /* so that rows of A fall into different cache sets */
    SMALL_BYTE_ROWS = VECTOR_REGISTERS > 16 ? MR : 5, /* leave a register for the ones */
    SCANNED_BYTES = 2048, /* between checks of the largest code so far */
    STAGED_ROWS = 64,     /* of B */
};

typedef struct {
    lane panels[BLOCK_LANES + MOST_WIDTH / NR * LINE_LANES], rows[MR * ROW_LANES];
    lane column_terms[MOST_WIDTH], row_terms[MR];
    bool has_terms;
    _Alignas(LINE_BYTES) u8 staged[STAGED_ROWS * MOST_WIDTH];
} workspace;
_Static_assert(sizeof(workspace) <= CODE_PRODUCT_SCRATCH_BYTES, "the scratch holds a workspace");
_Static_assert(MR *MOST_DEPTH <= STAGED_ROWS * MOST_WIDTH, "rows can be staged");

INLINE size_t terms_of(lane_contents contents) { return contents == TWO_WORDS ? 2 : 4; }

INLINE size_t steps_of(size_t k, lane_contents contents) {
    return (k + terms_of(contents) - 1) / terms_of(contents);
}

/* From one micro-panel to the next. With a line between them, they use different cache sets. */
INLINE size_t panel_lanes(size_t steps) { return steps * NR + LINE_LANES; }

INLINE code_matrix codes_from(code_matrix m, size_t row, size_t column) {
    m.bytes.data = code_at(m.bytes, row, column);
    return m;
}

/* The same values, from bytes that are read as signed. */
INLINE code_matrix as_signed(code_matrix m) {
    return (code_matrix){m.bytes, (u8)(m.flip ^ 0x80), m.zero - 128};
}

/* A copy with contiguous rows. */
static matrix stage(workspace *space, matrix from, size_t rows, size_t columns, ptrdiff_t stride) {
    const matrix to = {space->staged, stride, 1};
    copy_slots[TN_U8].tile(&to, &from, rows, columns);
    return to;
}

/* Compilers make shuffles of this loop. */
INLINE void interleave_bytes(u8 *restrict to, const u8 *first, const u8 *second, const u8 *third,
                             const u8 *fourth, u8 flip) {
    GCC_UNROLLS(1) for (size_t j = 0; j < NR; j++) {
        to[4 * j] = first[j] ^ flip, to[4 * j + 1] = second[j] ^ flip;
        to[4 * j + 2] = third[j] ^ flip, to[4 * j + 3] = fourth[j] ^ flip;
    }
}

/* Packs one step of K (two or four rows of B) into every micro-panel. If only `count` rows are
 * left, the last is repeated, and is multiplied by zeros in A. Prefetches reach `ahead` bytes
 * on. */
INLINE void pack_step(lane *to, size_t panel_stride, code_matrix b, size_t count, size_t n,
                      ptrdiff_t ahead, lane_contents contents) {
    const u8 *rows[4] = {NULL};
    UNROLLED for (size_t i = 0; i < terms_of(contents); i++) rows[i] =
        code_at(b.bytes, smaller(i, count - 1), 0);
    for (size_t left = 0; left < n + LINE_BYTES - 1; left += LINE_BYTES) {
        UNROLLED for (size_t i = 0; i < terms_of(contents); i++)
            prefetch((const lane *)rows[i], (ahead + (ptrdiff_t)left) / (ptrdiff_t)sizeof(lane));
    }
    for (size_t left = 0; left < n; left += NR, to += panel_stride) {
        if (contents != TWO_WORDS) {
            interleave_bytes((u8 *)to, rows[0] + left, rows[1] + left, rows[2] + left,
                             rows[3] + left, b.flip);
            continue;
        }
        UNROLLED for (size_t j = 0; j < NR; j += LANES) {
            const u32v pairs =
                load_bytes_as_u32(rows[0] + left + j) | load_bytes_as_u32(rows[1] + left + j) << 16;
            store(to + j, (vec)(((u16v)pairs ^ (u16)b.flip) - (u16)b.zero));
        }
    }
}

/* Whole micro-panels of contiguous rows are read where they lie, and the rest through a copy. */
INLINE void pack_b(workspace *space, code_matrix b, size_t k, size_t n, lane_contents contents) {
    const size_t panel_stride = panel_lanes(steps_of(k, contents));
    const size_t direct = b.bytes.column_stride == 1 ? n - n % NR : 0;
    for (size_t left = 0, end = 0; left < n; left = end) {
        end = left < direct ? direct : n;
        const size_t padded = (end - left + NR - 1) / NR * NR;
        if ((end - left) % NR) memset(space->staged, 0, smaller(STAGED_ROWS, k) * padded);
        for (size_t top = 0; top < k; top += STAGED_ROWS) {
            const size_t rows = smaller(STAGED_ROWS, k - top);
            code_matrix part = codes_from(b, top, left);
            if (left == direct)
                part.bytes = stage(space, part.bytes, rows, end - left, (ptrdiff_t)padded);
            for (size_t row = 0; row < rows; row += terms_of(contents))
                pack_step(space->panels + left / NR * panel_stride +
                              (top + row) / terms_of(contents) * NR,
                          panel_stride, codes_from(part, row, 0), rows - row, end - left,
                          tuned_code_rows_ahead * part.bytes.row_stride, contents);
        }
    }
}

/* -za sum b, for each packed column. The sum is a product with ones, and zeros past k. */
INLINE void find_column_terms(workspace *space, size_t k, size_t n, i32 a_zero,
                              lane_contents contents) {
    const size_t steps = steps_of(k, FOUR_BYTES);
    for (size_t j = 0; j < n; j += LANES) {
        const lane *column = space->panels + j / NR * panel_lanes(steps) + j % NR;
        vec sums = {0};
        for (size_t i = 0; a_zero && i < steps; i++) {
            const lane ones = 0x01010101U >> 8 * (4 - smaller(4, k - 4 * i));
            const vec b = load(column + i * NR);
            sums = MAY_HAVE_BYTE_DOTS && contents == FOUR_BYTES
                       ? add_lane_products(splat(ones), b, sums, FOUR_BYTES)
                       : add_lane_products(splat(ones), b, sums, FOUR_SMALL_BYTES);
        }
        store(space->column_terms + j, sums * (lane)-a_zero);
    }
}

static void pack_a_words(workspace *space, code_matrix a, size_t rows, size_t k) {
    if (a.bytes.column_stride != 1) a.bytes = stage(space, a.bytes, rows, k, MOST_DEPTH);
    for (size_t row = 0; row < rows; row++) {
        const u8 *restrict from = code_at(a.bytes, row, 0);
        lane *to = space->rows + row * ROW_LANES;
        to[steps_of(k, TWO_WORDS) - 1] = 0;
        for (size_t i = 0; i < k; i++) ((i16 *)to)[i] = (i16)((u8)(from[i] ^ a.flip) - a.zero);
    }
}

/* Also finds -zb (sum a - k za) for each row. */
static void pack_a_bytes(workspace *space, code_matrix a, size_t rows, size_t k, i32 b_zero) {
    const matrix packed = {space->rows, ROW_LANES * sizeof(lane), 1};
    for (size_t row = 0; row < rows; row++) space->rows[row * ROW_LANES + (k - 1) / 4] = 0;
    copy_slots[TN_U8].tile(&packed, &a.bytes, rows, k);
    for (size_t row = 0; row < rows; row++) {
        u8 *bytes = code_at(packed, row, 0);
        i32 sum = 0;
        for (size_t i = 0; a.flip && i < k; i++) bytes[i] ^= a.flip;
        for (size_t i = 0; b_zero && i < k; i++)
            sum += BYTE_DOTS_ARE_SIGNED ? (i8)bytes[i] : bytes[i];
        space->row_terms[row] = (lane)-b_zero * (lane)(sum - (i32)k * a.zero);
    }
}

/* The packed rows against all micro-panels. */
INLINE void multiply_panels(const workspace *space, tile t, size_t n, int rows,
                            lane_contents contents) {
    for (size_t left = 0; left < n; left += NR) {
        if (left) step_right(&t, (ptrdiff_t)panel_lanes(t.k), NR);
        lane sums[MR * NR];
        const bool is_direct = (contents == TWO_WORDS || !space->has_terms) && left + NR <= n;
        tile_shape shape = shape_of(rows, NR_VECTORS, LANES);
        shape.contents = contents;
        microkernel(is_direct ? t : (tile){t.k, t.a, t.b, {sums, NR, 1}, {0}}, shape);
        for (size_t j = 0; !is_direct && j < NR && left + j < n; j += LANES) {
            const size_t count = smaller(LANES, n - left - j);
            for (size_t i = 0; i < (size_t)rows; i++) {
                vec sum = load(sums + i * NR + j) + load_first(at(t.addend, i, j), count, 0);
                if (contents != TWO_WORDS)
                    sum += load(space->column_terms + left + j) + space->row_terms[i];
                store_first(at(t.c, i, j), sum, count);
            }
        }
    }
}

/* Not inlined, since the caller's values would push the sums out of the registers. */
static __attribute__((noinline)) void multiply_bytes(const workspace *space, const tile *t,
                                                     size_t n, size_t rows) {
    WITH_CONSTANT_ROWS(rows, MR, multiply_panels(space, *t, n, ROWS, FOUR_BYTES))
}
static __attribute__((noinline)) void multiply_small_bytes(const workspace *space, const tile *t,
                                                           size_t n, size_t rows) {
    WITH_CONSTANT_ROWS(rows, SMALL_BYTE_ROWS, multiply_panels(space, *t, n, ROWS, FOUR_SMALL_BYTES))
}
static __attribute__((noinline)) void multiply_words(const workspace *space, const tile *t,
                                                     size_t n, size_t rows) {
    WITH_CONSTANT_ROWS(rows, MR, multiply_panels(space, *t, n, ROWS, TWO_WORDS))
}

/* All rows against one block of B. */
static void multiply_block(const code_product *p, workspace *space, matrix addend,
                           lane_contents contents) {
    if (contents == TWO_WORDS) {
        pack_b(space, p->b, p->k, p->n, TWO_WORDS);
    } else {
        pack_b(space, p->b, p->k, p->n, FOUR_BYTES);
        find_column_terms(space, p->k, p->n, p->a.zero, contents);
    }
    for (size_t top = 0, rows = 0; top < p->m; top += rows) {
        rows = next_rows(p->m - top, contents == FOUR_SMALL_BYTES ? SMALL_BYTE_ROWS : MR);
        if (contents == TWO_WORDS)
            pack_a_words(space, codes_from(p->a, top, 0), rows, p->k);
        else
            pack_a_bytes(space, codes_from(p->a, top, 0), rows, p->k, p->b.zero);
        const tile t = {steps_of(p->k, contents),
                        {space->rows, ROW_LANES, 1},
                        {space->panels, NR, 1},
                        {p->c + top * p->c_stride, (ptrdiff_t)p->c_stride, 1},
                        from_corner(addend, top, 0)};
        if (MAY_HAVE_BYTE_DOTS && contents == FOUR_BYTES)
            multiply_bytes(space, &t, p->n, rows);
        else if (HAS_BYTE_PAIRS && contents == FOUR_SMALL_BYTES)
            multiply_small_bytes(space, &t, p->n, rows);
        else
            multiply_words(space, &t, p->n, rows);
    }
}

/* The largest of (byte ^ flip), as a magnitude if it `is_signed`. It may stop once that exceeds
 * `limit`, and gives 256 unless rows or columns are contiguous. */
INLINE u32 largest_code(code_matrix m, size_t rows, size_t columns, bool is_signed, u32 limit) {
    const bool is_column_major = m.bytes.column_stride != 1;
    const matrix bytes = is_column_major ? transposed(m.bytes) : m.bytes;
    size_t lines = is_column_major ? columns : rows, length = is_column_major ? rows : columns;
    if (bytes.column_stride != 1) return 256;
    size_t together = 1;
    if (bytes.row_stride == (ptrdiff_t)length) together = (SCANNED_BYTES + length - 1) / length;
    u8 largest = 0;
    for (size_t line = 0; line < lines && largest <= limit; line += together) {
        const u8 *from = code_at(bytes, line, 0);
        for (size_t i = 0, count = smaller(together, lines - line) * length; i < count; i++) {
            const u8 code = from[i] ^ m.flip, negated = (u8)-code;
            const u8 magnitude = is_signed && negated < code ? negated : code;
            largest = magnitude > largest ? magnitude : largest;
        }
    }
    return largest;
}

/* Whether every sum of two products fits in an i16. If no code of A exceeds 128, any B will do. */
static bool has_small_bytes(const code_product *p) {
    const u32 of_a = largest_code(p->a, p->m, p->k, false, 254);
    if (of_a <= 128) return true;
    const u32 limit = INT16_MAX / 2 / of_a;
    return largest_code(as_signed(p->b), p->k, p->n, true, limit) <= limit;
}

/* Blocks are as deep as can be, so that C is seldom revisited. */
static void multiply(const code_product *p, void *scratch) {
    const lane_contents contents = MAY_HAVE_BYTE_DOTS && tuned_byte_dots  ? FOUR_BYTES
                                   : HAS_BYTE_PAIRS && has_small_bytes(p) ? FOUR_SMALL_BYTES
                                                                          : TWO_WORDS;
    const code_matrix a = contents != TWO_WORDS && BYTE_DOTS_ARE_SIGNED ? as_signed(p->a) : p->a;
    const code_matrix b = contents != TWO_WORDS ? as_signed(p->b) : p->b;
    workspace *space = scratch;
    space->has_terms = a.zero || b.zero;
    const size_t room = BLOCK_LANES / steps_of(smaller(MOST_DEPTH, p->k), contents) / NR * NR;
    const size_t nc = smaller(room, MOST_WIDTH);
    for (size_t pc = 0; pc < p->k; pc += MOST_DEPTH) {
        for (size_t jc = 0; jc < p->n; jc += nc) {
            const code_product block = {.m = p->m,
                                        .n = smaller(nc, p->n - jc),
                                        .k = smaller(MOST_DEPTH, p->k - pc),
                                        .a = codes_from(a, 0, pc),
                                        .b = codes_from(b, pc, jc),
                                        .c = p->c + jc,
                                        .c_stride = p->c_stride};
            multiply_block(&block, space,
                           pc ? (matrix){block.c, (ptrdiff_t)p->c_stride, 1}
                              : (matrix){(void *)(p->addend + jc), 0, 1},
                           contents);
        }
    }
}

PROVIDE_KERNELS(dtype) {
    (void)dtype;
    quantize_slots[TN_I32].multiply = multiply;
}
