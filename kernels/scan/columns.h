/* The loop of scans down columns. Each column is scanned in order, in a lane of its own. */
#ifndef KERNELS_SCAN_COLUMNS_H
#define KERNELS_SCAN_COLUMNS_H

#include "kernels/prefetch_hint.h"
#include "kernels/scan/slots.h"
#include "kernels/simd/vector.h"

/* A scan's `settle` runs after so many rows. Narrow columns keep their carry in registers for that
 * long. */
enum { PASS_ROWS = 16, NARROW_COLUMNS = 4 * LANES };

/* What LANES columns carry, in two parts. */
typedef struct {
    vec first, second;
} carry;

/* Scans `width` numbers of one row. */
typedef carry step_fn(carry so_far, void *out, const void *terms, const void *factors,
                      size_t width);
typedef carry settle_fn(carry so_far);

INLINE lane *first_parts(reduce_state state) { return state.data; }
INLINE lane *second_parts(reduce_state state) { return first_parts(state) + state.capacity; }

INLINE carry load_carry(reduce_state state, size_t at) {
    return (carry){load(first_parts(state) + at), load(second_parts(state) + at)};
}

INLINE void store_carry(reduce_state state, size_t at, carry so_far) {
    store(first_parts(state) + at, so_far.first);
    store(second_parts(state) + at, so_far.second);
}

INLINE carry carry_of(lane first) { return (carry){splat(first), splat(0)}; }

INLINE void start_carries(reduce_state state, size_t count, lane first) {
    for (size_t i = 0; i < count; i += LANES) store_carry(state, i, carry_of(first));
}

/* One row of each operand. The bytes to the next row, in the scan's direction, are `strides`. */
typedef struct {
    char *data[SCAN_OPERANDS];
    ptrdiff_t strides[SCAN_OPERANDS], prefetch_offsets[SCAN_OPERANDS];
} row_cursor;

INLINE carry scan_place(carry so_far, const row_cursor *at, ptrdiff_t row, size_t offset,
                        size_t width, step_fn *step) {
    char *out = at->data[SCAN_OUT] + row * at->strides[SCAN_OUT] + offset;
    const char *terms = at->data[SCAN_TERMS] + row * at->strides[SCAN_TERMS] + offset;
    const char *factors = at->data[SCAN_FACTORS] + row * at->strides[SCAN_FACTORS] + offset;
    /* The hardware prefetcher does not follow a pass that goes both down and across. */
    prefetch_address((uintptr_t)terms + (uintptr_t)at->prefetch_offsets[SCAN_TERMS]);
    prefetch_address((uintptr_t)out + (uintptr_t)at->prefetch_offsets[SCAN_OUT]);
    return step(so_far, out, terms, factors, width);
}

/* Rows [top, end), from left to right. With `in_pairs`, a constant, the loop is unrolled. */
INLINE void scan_pass(reduce_state state, const row_cursor *at, ptrdiff_t top, ptrdiff_t end,
                      size_t columns, size_t size, bool in_pairs, step_fn *step) {
    size_t i = 0;
    for (; in_pairs && (end - top) % 2 == 0 && i + LANES <= columns; i += LANES) {
        carry so_far = load_carry(state, i);
        for (ptrdiff_t row = top; row < end; row += 2) {
            so_far = scan_place(so_far, at, row, i * size, LANES, step);
            so_far = scan_place(so_far, at, row + 1, i * size, LANES, step);
        }
        store_carry(state, i, so_far);
    }
    for (; i < columns; i += LANES) {
        const size_t width = smaller(LANES, columns - i);
        carry so_far = load_carry(state, i);
        for (ptrdiff_t row = top; row < end; row++)
            so_far = width == LANES ? scan_place(so_far, at, row, i * size, LANES, step)
                                    : scan_place(so_far, at, row, i * size, width, step);
        store_carry(state, i, so_far);
    }
}

/* `size` is the bytes of a number. Scans start from `first`, and `settle`, if any, follows every
 * PASS_ROWS rows. Only common scans are worth the code for rows `in_pairs`. */
INLINE void scan_columns(reduce_state state, const scan_block *given, size_t size, carry first,
                         bool in_pairs, step_fn *step, settle_fn *settle) {
    const scan_block block = *given;
    const ptrdiff_t rows = (ptrdiff_t)block.rows;
    const size_t columns = block.columns;
    /* More rows in a pass are more streams, but at some strides they map to one cache set. */
    const ptrdiff_t together = (size_t)block.operands[SCAN_OUT].row_stride * size % 2048 ? 4 : 2;
    const ptrdiff_t pass = columns <= NARROW_COLUMNS ? PASS_ROWS : together;
    const ptrdiff_t ahead = together + 4096 / (ptrdiff_t)(columns * size + 256); /* rows */
    for (ptrdiff_t m = 0; m == 0 || m < (ptrdiff_t)block.whole_matrices; m++) {
        row_cursor at;
        UNROLLED for (int k = 0; k < SCAN_OPERANDS; k++) {
            const ptrdiff_t stride = block.operands[k].row_stride * (ptrdiff_t)size;
            at.data[k] = (char *)block.operands[k].data +
                         m * block.matrix_strides[k] * (ptrdiff_t)size +
                         (block.reverse ? (rows - 1) * stride : 0);
            at.strides[k] = block.reverse ? -stride : stride;
            at.prefetch_offsets[k] = rows <= 4 * ahead && columns * size >= 1024
                                         ? 8 * LINE_BYTES
                                         : ahead * at.strides[k];
        }
        for (size_t i = 0; block.whole_matrices && i < columns; i += LANES)
            store_carry(state, i, first);
        for (ptrdiff_t top = 0; top < rows; top += pass) {
            const ptrdiff_t end = top + pass < rows ? top + pass : rows;
            scan_pass(state, &at, top, end, columns, size, in_pairs, step);
            if (!settle || (end == rows ? block.whole_matrices != 0 : end % PASS_ROWS != 0))
                continue;
            for (size_t i = 0; i < columns; i += LANES)
                store_carry(state, i, settle(load_carry(state, i)));
        }
    }
}

#endif
