/* Moves elements between layouts. */
#include "kernels/copy/slots.h"
#include "kernels/loops/ahead.h"
#include "kernels/loops/map.h"
#include "kernels/simd/transpose.h"

INLINE vec identity(operands in) { return in.x; }

static const char *run_copy(const map_run *run) { return map(run, 1, identity); }

static void copy_elements(const matrix *to, const matrix *from, ptrdiff_t rows, ptrdiff_t columns) {
    const matrix out = *to;
    const matrix in = *from;
    for (ptrdiff_t row = 0; row < rows; row++) {
        lane *target = (lane *)out.data + row * out.row_stride;
        const lane *source = (const lane *)in.data + row * in.row_stride;
        _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < columns; i++)
            target[i * out.column_stride] = source[i * in.column_stride];
    }
}

#define REVERSED(i) (LANES - 1 - (i))

/* LANES elements from `from` on, `step` apart, for a step of -1, 0 or 1. */
INLINE vec load_stepped(const lane *from, ptrdiff_t step) {
    if (step == 0) return splat(*from);
    if (step == 1) return load(from);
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
        for (ptrdiff_t i = 0; i < last; i += LANES)
            store(target + i, load_stepped(source + i * step, step));
        store(target + last, load_stepped(source + last * step, step));
    }
}

/* Rows of `piece` to 2 `piece` elements, a constant, as two pieces that may overlap. The step is 0
 * or 1. */
INLINE void copy_two_pieces(matrix to, matrix from, ptrdiff_t rows, ptrdiff_t columns,
                            ptrdiff_t step, ptrdiff_t piece) {
    const size_t bytes = (size_t)piece * sizeof(lane);
    const ptrdiff_t last = columns - piece;
    for (ptrdiff_t row = 0; row < rows; row++) {
        lane *target = (lane *)to.data + row * to.row_stride;
        const lane *source = (const lane *)from.data + row * from.row_stride;
        const vec repeated = splat(*source);
        memcpy(target, step ? (const void *)source : &repeated, bytes);
        memcpy(target + last, step ? (const void *)(source + last) : &repeated, bytes);
    }
}

INLINE void copy_rows(const matrix *to, const matrix *from, ptrdiff_t rows, ptrdiff_t columns,
                      ptrdiff_t step) {
    if (columns >= LANES) {
        copy_long_rows(*to, *from, rows, columns, step);
    } else if (step < 0 || columns == 1) {
        copy_elements(to, from, rows, columns);
    } else {
        UNROLLED for (ptrdiff_t piece = 2; piece < LANES; piece *= 2) {
            if (columns >= piece && columns < 2 * piece)
                copy_two_pieces(*to, *from, rows, columns, step, piece);
        }
    }
}

/* Between a constant number of `ways`, which are runs `stride` apart, and one run in which their
 * elements take turns. Compilers make shuffles of these loops. */
enum { MOST_WAYS = 4 };

INLINE void weave_step(lane *restrict woven, lane *restrict runs, ptrdiff_t stride, ptrdiff_t ways,
                       bool apart) {
    lane parts[MOST_WAYS][LANES];
    UNROLLED for (ptrdiff_t j = 0; j < ways; j++) if (!apart)
        store(parts[j], load(runs + j * stride));
    _Pragma("GCC unroll 1") for (ptrdiff_t i = 0; i < LANES; i++) {
        UNROLLED for (ptrdiff_t j = 0; j < ways; j++) {
            if (apart)
                parts[j][i] = woven[i * ways + j];
            else
                woven[i * ways + j] = parts[j][i];
        }
    }
    UNROLLED for (ptrdiff_t j = 0; j < ways; j++) if (apart)
        store(runs + j * stride, load(parts[j]));
}

/* For runs of at least LANES elements. The last step may overlap the one before. */
INLINE void weave(lane *woven, lane *runs, ptrdiff_t stride, ptrdiff_t ways, ptrdiff_t length,
                  bool apart) {
    for (ptrdiff_t i = 0; i < length; i += LANES) {
        const ptrdiff_t at = (ptrdiff_t)smaller(i, length - LANES);
        if (ways == 2)
            weave_step(woven + at * 2, runs + at, stride, 2, apart);
        else if (ways == 3)
            weave_step(woven + at * 3, runs + at, stride, 3, apart);
        else
            weave_step(woven + at * MOST_WAYS, runs + at, stride, MOST_WAYS, apart);
    }
}

/* Whether `woven` is `length` rows of a few elements end to end, and `runs` has contiguous columns.
 */
static bool can_weave(matrix woven, matrix runs, ptrdiff_t length, ptrdiff_t ways) {
    return ways > 1 && ways <= MOST_WAYS && length >= LANES && woven.column_stride == 1 &&
           woven.row_stride == ways && runs.row_stride == 1;
}

/* Reads LANES vectors, and writes the first `rows` of their transpose. */
INLINE void transpose_square(lane *to, ptrdiff_t to_stride, const lane *from, ptrdiff_t from_stride,
                             ptrdiff_t rows) {
    vec square[LANES];
    UNROLLED for (ptrdiff_t i = 0; i < LANES; i++) square[i] = load(from + i * from_stride);
    transpose(square);
    UNROLLED for (ptrdiff_t i = 0; i < LANES; i++) if (i < rows)
        store(to + i * to_stride, square[i]);
}

/* A walk down one column after another, a cache line at a time. */
typedef struct {
    ptrdiff_t column_start, row;
} line_walk;

/* As many lines as a square takes. */
INLINE void prefetch_square(line_walk *at, const lane *from, ptrdiff_t stride, ptrdiff_t rows) {
    _Pragma("GCC unroll 4") for (ptrdiff_t done = 0; done < LANES * LANES; done += LINE_LANES) {
        prefetch(from, at->column_start + at->row);
        at->row += LINE_LANES;
        if (at->row >= rows) *at = (line_walk){at->column_start + stride, 0};
    }
}

/* `to` is contiguous along its rows, and `from` along its columns. */
static void copy_transposed(const matrix *to, const matrix *from, ptrdiff_t rows,
                            ptrdiff_t columns) {
    const ptrdiff_t to_stride = to->row_stride;
    const ptrdiff_t from_stride = from->column_stride;
    /* Where short columns follow each other, a whole vector may read into the next ones. */
    const ptrdiff_t spilling_columns =
        from_stride == rows ? columns - (LANES + rows - 1) / rows : 0;
    for (ptrdiff_t column = 0; column < columns; column += LANES) {
        /* Memory serves long columns faster one after another than side by side. */
        const bool prefetches = rows >= 4 * LINE_LANES && column + 2 * LANES < columns;
        line_walk ahead = {(column + 2 * LANES) * from_stride, 0};
        for (ptrdiff_t row = 0; row < rows; row += LANES) {
            if (prefetches) prefetch_square(&ahead, from->data, from_stride, rows);
            lane *target = (lane *)to->data + row * to_stride + column;
            const lane *source = (const lane *)from->data + column * from_stride + row;
            ptrdiff_t height = (ptrdiff_t)smaller(LANES, rows - row);
            ptrdiff_t width = (ptrdiff_t)smaller(LANES, columns - column);
            if (width == LANES && (height == LANES || column + LANES <= spilling_columns))
                transpose_square(target, to_stride, source, from_stride, height);
            else
                copy_elements(&(matrix){target, to_stride, 1},
                              &(matrix){(lane *)source, 1, from_stride}, height, width);
        }
    }
}

static void copy_by_rows(const matrix *to, const matrix *from, ptrdiff_t rows, ptrdiff_t columns) {
    bool dense = to->column_stride == 1;
    if (can_weave(*to, *from, rows, columns))
        weave(to->data, from->data, from->column_stride, columns, rows, false);
    else if (can_weave(turned(*from), turned(*to), columns, rows))
        weave(from->data, to->data, to->row_stride, rows, columns, true);
    else if (dense && from->column_stride == 1)
        copy_rows(to, from, rows, columns, 1);
    else if (dense && from->column_stride == 0)
        copy_rows(to, from, rows, columns, 0);
    else if (dense && from->column_stride == -1)
        copy_rows(to, from, rows, columns, -1);
    else if (dense && from->row_stride == 1 && rows > 1)
        copy_transposed(to, from, rows, columns);
    else
        copy_elements(to, from, rows, columns);
}

static void copy_tile(const matrix *to, const matrix *from, size_t rows, size_t columns) {
    if (rows > 1 && (columns == 1 || (to->row_stride == 1 && to->column_stride != 1))) {
        matrix to_turned = turned(*to);
        matrix from_turned = turned(*from);
        copy_by_rows(&to_turned, &from_turned, (ptrdiff_t)columns, (ptrdiff_t)rows);
    } else {
        copy_by_rows(to, from, (ptrdiff_t)rows, (ptrdiff_t)columns);
    }
}

PROVIDE_KERNELS(dtype) {
    copy_slots[dtype].run = run_copy;
    copy_slots[dtype].tile = copy_tile;
}
