/* Moves elements between layouts. */
#include "kernels/copy/slots.h"
#include "kernels/loops/ahead.h"
#include "kernels/loops/map.h"
#include "kernels/simd/opaque.h"
#include "kernels/simd/spaced_groups.h"
#include "kernels/simd/transpose.h"
#include "kernels/tuning.h"

enum { SIZE = sizeof(lane) };

/* A pair of floats moves as one lane, though it is aligned only as they are. */
INLINE lane lane_at(const void *from) {
    lane x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void put_lane(void *to, lane x) { memcpy(to, &x, sizeof x); }

INLINE vec identity(operands in) { return in.x; }

static const char *run_copy(const map_run *run) { return map(run, 1, identity); }

/* Very short rows are copied column by column, if they stay in the cache meanwhile. */
static void copy_elements(const matrix *to, const matrix *from, ptrdiff_t rows, ptrdiff_t columns) {
    const bool goes_down = columns < 8 && rows > columns && rows <= 1024;
    const matrix out = goes_down ? (matrix){to->data, to->column_stride, to->row_stride} : *to;
    const matrix in =
        goes_down ? (matrix){from->data, from->column_stride, from->row_stride} : *from;
    const ptrdiff_t length = goes_down ? rows : columns;
    for (ptrdiff_t line = 0; line < (goes_down ? columns : rows); line++) {
        lane *target = (lane *)out.data + line * out.row_stride;
        const lane *source = (const lane *)in.data + line * in.row_stride;
        _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < length; i++)
            put_lane(target + i * out.column_stride, lane_at(source + i * in.column_stride));
    }
}

#define REVERSED(i) (LANES - 1 - (i))
/* The second vector starts a lane early, so as to end with the last element that is wanted. */
#define EVERY_OTHER(i) (2 * (i) + (2 * (i) >= LANES))

/* LANES elements from `from` on, `step` apart, for a step from -1 to 2. */
INLINE vec load_stepped(const lane *from, ptrdiff_t step) {
    if (step == 0) return splat(lane_at(from));
    if (step == 1) return load(from);
    if (step == 2) return SHUFFLE(load(from), load(from + LANES - 1), EVERY_OTHER);
    const vec x = load(from - (LANES - 1));
    return SHUFFLE(x, x, REVERSED);
}

/* Rows of at least LANES elements. The last vector may overlap the one before. */
INLINE void copy_long_rows(matrix to, matrix from, ptrdiff_t rows, ptrdiff_t columns,
                           ptrdiff_t step) {
    const ptrdiff_t last = columns - LANES;
    for (ptrdiff_t row = 0; row < rows; row++) {
        lane *target = (lane *)to.data + row * to.row_stride;
        const lane *source = (const lane *)from.data + row * from.row_stride;
        GCC_UNROLLS(2)
        for (ptrdiff_t i = 0; i < last; i += LANES)
            store(target + i, load_stepped(source + i * step, step));
        store(target + last, load_stepped(source + last * step, step));
    }
}

/* A constant number of elements, a power of two. The step is 0 or 1. */
INLINE void copy_piece(lane *to, const lane *from, ptrdiff_t step, ptrdiff_t piece) {
    if (piece >= LANES) {
        UNROLLED for (ptrdiff_t i = 0; i < piece; i += LANES)
            store(to + i, load_stepped(from + i * step, step));
    } else if (step) {
        memcpy(to, from, (size_t)piece * SIZE);
    } else {
        const vec repeated = splat(lane_at(from));
        memcpy(to, &repeated, (size_t)piece * SIZE);
    }
}

/* Rows of `piece` to 2 `piece` elements, as two pieces that may overlap. */
INLINE void copy_two_pieces(matrix to, matrix from, ptrdiff_t rows, ptrdiff_t columns,
                            ptrdiff_t step, ptrdiff_t piece) {
    const ptrdiff_t last = columns - piece;
    for (ptrdiff_t row = 0; row < rows; row++) {
        lane *target = (lane *)to.data + row * to.row_stride;
        const lane *source = (const lane *)from.data + row * from.row_stride;
        copy_piece(target, source, step, piece);
        if (last) copy_piece(target + last, source + last * step, step, piece);
    }
}

/* For a step of 0 or 1. */
INLINE void copy_rows(matrix to, matrix from, ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t step) {
    if (columns > 4 * LANES)
        copy_long_rows(to, from, rows, columns, step);
    else if (columns >= 2 * LANES)
        copy_two_pieces(to, from, rows, columns, step, 2 * LANES);
    else if (columns >= LANES)
        copy_two_pieces(to, from, rows, columns, step, LANES);
    else if (LANES > 32 && columns >= 32)
        copy_two_pieces(to, from, rows, columns, step, 32);
    else if (LANES > 16 && columns >= 16)
        copy_two_pieces(to, from, rows, columns, step, 16);
    else if (LANES > 8 && columns >= 8)
        copy_two_pieces(to, from, rows, columns, step, 8);
    else if (LANES > 4 && columns >= 4)
        copy_two_pieces(to, from, rows, columns, step, 4);
    else if (LANES > 2 && columns >= 2)
        copy_two_pieces(to, from, rows, columns, step, 2);
    else
        copy_two_pieces(to, from, rows, columns, step, 1);
}

/* Interleaves a constant number of `ways`, which are runs `stride` apart, into one run, or the
 * reverse. Compilers make shuffles of these loops. */
enum { MOST_WAYS = 4 };

INLINE void interleave_step(lane *restrict interleaved, lane *restrict runs, ptrdiff_t stride,
                            ptrdiff_t ways, bool deinterleaves) {
    lane parts[MOST_WAYS][LANES];
    UNROLLED for (ptrdiff_t j = 0; j < ways; j++) if (!deinterleaves)
        store(parts[j], load(runs + j * stride));
    _Pragma("GCC unroll 1") for (ptrdiff_t i = 0; i < LANES; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < ways; j++) {
            if (deinterleaves)
                parts[j][i] = lane_at(interleaved + i * ways + j);
            else
                put_lane(interleaved + i * ways + j, parts[j][i]);
        }
    }
    UNROLLED for (ptrdiff_t j = 0; j < ways; j++) if (deinterleaves)
        store(runs + j * stride, load(parts[j]));
}

/* For runs of at least LANES elements. The last step may overlap the one before. */
INLINE void interleave(lane *interleaved, lane *runs, ptrdiff_t stride, ptrdiff_t ways,
                       ptrdiff_t length, bool deinterleaves) {
    for (ptrdiff_t i = 0; i < length; i += LANES) {
        const ptrdiff_t at = (ptrdiff_t)smaller(i, length - LANES);
        if (ways == 2)
            interleave_step(interleaved + at * 2, runs + at, stride, 2, deinterleaves);
        else if (ways == 3)
            interleave_step(interleaved + at * 3, runs + at, stride, 3, deinterleaves);
        else
            interleave_step(interleaved + at * MOST_WAYS, runs + at, stride, MOST_WAYS,
                            deinterleaves);
    }
}

/* Whether `interleaved` is `length` rows of a few elements end to end, and `runs` has contiguous
 * columns.
 */
static bool can_interleave(matrix interleaved, matrix runs, ptrdiff_t length, ptrdiff_t ways) {
    return ways > 1 && ways <= MOST_WAYS && length >= LANES && interleaved.column_stride == 1 &&
           interleaved.row_stride == ways && runs.row_stride == 1;
}

/* Transposes go through 16-byte groups of lanes, within which shuffles are cheap. The groups change
 * places for free, as they are loaded or stored. */
enum { GROUPS = LANES / GROUP_LANES };

INLINE void transpose_groups(vec rows[GROUP_LANES]) {
    UNROLLED for (int round = 1; round < GROUP_LANES; round *= 2) {
        vec next[GROUP_LANES];
        UNROLLED for (ptrdiff_t i = 0; i < GROUP_LANES / 2; i++) {
            next[2 * i] = SHUFFLE(rows[i], rows[i + GROUP_LANES / 2], ZIP_LOW);
            next[2 * i + 1] = SHUFFLE(rows[i], rows[i + GROUP_LANES / 2], ZIP_HIGH);
        }
        UNROLLED for (int i = 0; i < GROUP_LANES; i++) rows[i] = next[i];
    }
}

/* Reads a group from each of LANES columns, and writes the first `rows` of GROUP_LANES vectors. */
INLINE void transpose_wide(lane *to, ptrdiff_t to_stride, const lane *from, ptrdiff_t from_stride,
                           ptrdiff_t rows) {
    vec block[GROUP_LANES];
    /* With the pointers hidden, a few multiples of the strides serve every block. */
    const lane *first = opaque_pointer(from);
    UNROLLED for (ptrdiff_t i = 0; i < GROUP_LANES; i++) {
        if (i && i % 4 == 0) first = opaque_pointer(first + 4 * from_stride);
        block[i] = load_spaced_groups(first + i % 4 * from_stride, GROUP_LANES * from_stride);
    }
    transpose_groups(block);
    UNROLLED for (ptrdiff_t i = 0; i < GROUP_LANES; i++) {
        if (i >= rows) continue;
        if (i % 4 == 0) to = (lane *)opaque_pointer(i ? to + 4 * to_stride : to);
        store(to + i % 4 * to_stride, block[i]);
    }
}

/* Reads a vector from each of `columns`, and writes a whole group to each of LANES rows in turn. */
INLINE void transpose_tall(lane *to, ptrdiff_t to_stride, const lane *from, ptrdiff_t from_stride,
                           ptrdiff_t columns) {
    vec block[GROUP_LANES];
    UNROLLED for (ptrdiff_t i = 0; i < GROUP_LANES; i++) block[i] =
        load(from + (i < columns ? i : 0) * from_stride);
    transpose_groups(block);
    UNROLLED for (ptrdiff_t group = 0; group < GROUPS; group++) {
        UNROLLED for (ptrdiff_t i = 0; i < GROUP_LANES; i++)
            store_one_group(to + (group * GROUP_LANES + i) * to_stride, block[i], (int)group);
    }
}

/* A walk down one column after another, a cache line at a time. */
typedef struct {
    ptrdiff_t column_start, row;
} line_walk;

enum { BLOCK_ROWS = GROUP_LANES > 8 ? GROUP_LANES : 8 };

/* As many lines as BLOCK_ROWS vectors take. */
INLINE void prefetch_block(line_walk *at, const lane *from, ptrdiff_t stride, ptrdiff_t rows) {
    _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < BLOCK_ROWS * LANES; i += LINE_LANES) {
        prefetch(from, at->column_start + at->row);
        at->row += LINE_LANES;
        if (at->row >= rows) *at = (line_walk){at->column_start + stride, 0};
    }
}

/* For at least GROUP_LANES rows and LANES columns. The last blocks overlap those before. */
static __attribute__((noinline)) void transpose_large(matrix to, matrix from, ptrdiff_t rows,
                                                      ptrdiff_t columns) {
    const ptrdiff_t stride = from.column_stride;
    for (ptrdiff_t left = 0; left < columns; left += LANES) {
        const ptrdiff_t column = (ptrdiff_t)smaller(left, columns - LANES);
        const lane *source = (const lane *)from.data + column * stride;
        lane *target = (lane *)to.data + column;
        /* Memory serves long columns faster one after another than side by side. */
        const bool prefetches = rows > 4 * LINE_LANES && left + 2 * LANES < columns;
        /* Short columns that lie close are one stream, which the next tile continues. */
        const bool are_close = !prefetches && stride >= rows && stride <= 4 * LINE_LANES;
        for (ptrdiff_t at = 0; are_close && at < LANES * stride; at += LINE_LANES)
            prefetch(source, LOOK_AHEAD + at);
        line_walk ahead = {2 * LANES * stride, 0};
        ptrdiff_t row = 0;
        for (; row + BLOCK_ROWS <= rows; row += BLOCK_ROWS) {
            if (RARELY(prefetches)) prefetch_block(&ahead, source, stride, rows);
            UNROLLED for (ptrdiff_t i = 0; i < BLOCK_ROWS; i += GROUP_LANES)
                transpose_wide(target + (row + i) * to.row_stride, to.row_stride, source + row + i,
                               stride, GROUP_LANES);
        }
        _Pragma("GCC unroll 1") for (; row < rows; row += GROUP_LANES) {
            const ptrdiff_t top = (ptrdiff_t)smaller(row, rows - GROUP_LANES);
            transpose_wide(target + top * to.row_stride, to.row_stride, source + top, stride,
                           GROUP_LANES);
        }
    }
}

/* For columns that are shorter than a group and lie end to end, so that a group may read on into
 * the next ones. Returns how many it took. */
static __attribute__((noinline)) ptrdiff_t transpose_few_rows(matrix to, matrix from,
                                                              ptrdiff_t rows, ptrdiff_t columns) {
    ptrdiff_t column = 0;
    for (; (columns - column - LANES) * rows >= GROUP_LANES; column += LANES)
        transpose_wide((lane *)to.data + column, to.row_stride,
                       (const lane *)from.data + column * rows, rows, rows);
    return column;
}

/* For fewer than LANES columns. Rows shorter than a group must lie end to end: a group then spills
 * into the next ones, which are written later. Returns how many rows it took. */
static __attribute__((noinline)) ptrdiff_t
transpose_few_columns(matrix to, matrix from, ptrdiff_t rows, ptrdiff_t columns) {
    const ptrdiff_t width = (ptrdiff_t)smaller(columns, GROUP_LANES);
    const ptrdiff_t spare = columns < GROUP_LANES ? GROUP_LANES / columns : 0;
    ptrdiff_t row = 0;
    for (; row + spare < rows && LANES + spare <= rows; row += LANES) {
        row = (ptrdiff_t)smaller(row, rows - spare - LANES);
        for (ptrdiff_t left = 0; left < columns; left += GROUP_LANES) {
            const ptrdiff_t column = (ptrdiff_t)smaller(left, columns - width);
            transpose_tall((lane *)to.data + row * to.row_stride + column, to.row_stride,
                           (const lane *)from.data + column * from.column_stride + row,
                           from.column_stride, width);
        }
    }
    return row;
}

/* `to` is contiguous along its rows, and `from` along its columns. */
static void copy_transposed(const matrix *to, const matrix *from, ptrdiff_t rows,
                            ptrdiff_t columns) {
    ptrdiff_t top = 0, left = 0; /* of what remains */
    if (columns >= LANES && rows >= GROUP_LANES) {
        transpose_large(*to, *from, rows, columns);
        return;
    }
    if (columns >= LANES && from->column_stride == rows)
        left = transpose_few_rows(*to, *from, rows, columns);
    else if (columns < LANES && (columns >= GROUP_LANES || to->row_stride == columns))
        top = transpose_few_columns(*to, *from, rows, columns);
    if (top == rows) return;
    copy_elements(
        &(matrix){(lane *)to->data + top * to->row_stride + left, to->row_stride, 1},
        &(matrix){(lane *)from->data + left * from->column_stride + top, 1, from->column_stride},
        rows - top, columns - left);
}

static void copy_by_rows(const matrix *to, const matrix *from, ptrdiff_t rows, ptrdiff_t columns) {
    bool dense = to->column_stride == 1;
    if (dense && from->column_stride == 1 && columns >= LONG_ROW_BYTES / SIZE &&
        (size_t)(rows * columns * SIZE) >= interleaved_run_bytes)
        copy_slots[TN_U8].rows(&(moved_rows){to->data, from->data, to->row_stride * SIZE,
                                             from->row_stride * SIZE, NULL, (size_t)rows,
                                             (size_t)(columns * SIZE), false});
    else if (can_interleave(*to, *from, rows, columns))
        interleave(to->data, from->data, from->column_stride, columns, rows, false);
    else if (can_interleave(transposed(*from), transposed(*to), columns, rows))
        interleave(from->data, to->data, to->row_stride, rows, columns, true);
    else if (dense && from->column_stride == 1)
        copy_rows(*to, *from, rows, columns, 1);
    else if (dense && from->column_stride == 0)
        copy_rows(*to, *from, rows, columns, 0);
    else if (dense && from->column_stride == -1 && columns >= LANES)
        copy_long_rows(*to, *from, rows, columns, -1);
    else if (dense && from->column_stride == 2 && columns >= LANES)
        copy_long_rows(*to, *from, rows, columns, 2);
    else if (dense && from->row_stride == 1 && rows > 1)
        copy_transposed(to, from, rows, columns);
    else
        copy_elements(to, from, rows, columns);
}

INLINE bool rows_are_adjacent(const matrix *m, size_t columns) {
    return m->row_stride == (ptrdiff_t)columns * m->column_stride;
}

static void copy_tile(const matrix *to, const matrix *from, size_t rows, size_t columns) {
    if (rows == 0 || columns == 0) return;
    if (rows_are_adjacent(to, columns) && rows_are_adjacent(from, columns)) {
        copy_by_rows(to, from, 1, (ptrdiff_t)(rows * columns));
    } else if (rows > 1 && (columns == 1 || (to->row_stride == 1 && to->column_stride != 1))) {
        matrix to_transposed = transposed(*to);
        matrix from_transposed = transposed(*from);
        copy_by_rows(&to_transposed, &from_transposed, (ptrdiff_t)columns, (ptrdiff_t)rows);
    } else {
        copy_by_rows(to, from, (ptrdiff_t)rows, (ptrdiff_t)columns);
    }
}

PROVIDE_KERNELS(dtype) {
    copy_slots[dtype].run = run_copy;
    copy_slots[dtype].tile = copy_tile;
}
