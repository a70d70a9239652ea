/* The loop of scans down columns. Each column is scanned in order, in a lane of its own. */
#ifndef KERNELS_SCAN_COLUMNS_H
#define KERNELS_SCAN_COLUMNS_H

#include "kernels/scan/slots.h"
#include "kernels/simd/vector.h"

/* Rows in a pass. The rows of all operands must fit one set of the cache, unless they are so narrow
 * that the trip through the state would be the larger cost. */
enum { WIDE_PASS = 4, NARROW_PASS = 16, NARROW_COLUMNS = 4 * LANES };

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

INLINE void start_carries(reduce_state state, size_t count, lane first) {
    for (size_t i = 0; i < count; i += LANES)
        store_carry(state, i, (carry){splat(first), splat(0)});
}

/* The processor does not foresee a pass that goes down and across. The address need not exist. */
INLINE void prefetch_bytes(const char *near, ptrdiff_t offset) {
    const uintptr_t address = (uintptr_t)near + (uintptr_t)offset;
    __builtin_prefetch((const void *)address); /* NOLINT(performance-no-int-to-ptr) */
}

/* `size` is the bytes of a number. `settle`, if any, ends each pass. */
INLINE void scan_columns(reduce_state state, const scan_block *block, size_t size, step_fn *step,
                         settle_fn *settle) {
    const ptrdiff_t rows = (ptrdiff_t)block->rows;
    const size_t columns = block->columns;
    const ptrdiff_t pass = columns <= NARROW_COLUMNS ? NARROW_PASS : WIDE_PASS;
    const ptrdiff_t ahead = columns * size < 1024 ? NARROW_PASS : WIDE_PASS; /* rows */
    char *data[SCAN_OPERANDS];
    ptrdiff_t strides[SCAN_OPERANDS];
    UNROLLED for (int k = 0; k < SCAN_OPERANDS; k++) {
        const ptrdiff_t stride = block->operands[k].row_stride * (ptrdiff_t)size;
        data[k] = (char *)block->operands[k].data + (block->reverse ? (rows - 1) * stride : 0);
        strides[k] = block->reverse ? -stride : stride;
    }
    for (ptrdiff_t top = 0; top < rows; top += pass) {
        const ptrdiff_t end = top + pass < rows ? top + pass : rows;
        for (size_t i = 0; i < columns; i += LANES) {
            const size_t width = smaller(LANES, columns - i);
            const ptrdiff_t left = (ptrdiff_t)i * (ptrdiff_t)size;
            carry so_far = load_carry(state, i);
            for (ptrdiff_t row = top; row < end; row++) {
                char *out = data[SCAN_OUT] + row * strides[SCAN_OUT] + left;
                const char *terms = data[SCAN_TERMS] + row * strides[SCAN_TERMS] + left;
                const char *factors = data[SCAN_FACTORS] + row * strides[SCAN_FACTORS] + left;
                prefetch_bytes(terms, ahead * strides[SCAN_TERMS]);
                prefetch_bytes(out, ahead * strides[SCAN_OUT]);
                so_far = width == LANES ? step(so_far, out, terms, factors, LANES)
                                        : step(so_far, out, terms, factors, width);
            }
            store_carry(state, i, settle ? settle(so_far) : so_far);
        }
    }
}

#endif
