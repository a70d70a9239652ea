#ifndef KERNELS_SCAN_SLOTS_H
#define KERNELS_SCAN_SLOTS_H

#include "kernels/signatures.h"

enum { SCAN_OUT, SCAN_TERMS, SCAN_FACTORS, SCAN_OPERANDS };

/* Matrices with contiguous rows; neither count is 0. The output may be the terms. Only a recurrence
 * reads the factors. */
typedef struct {
    matrix operands[SCAN_OPERANDS];
    size_t rows, columns;
    bool reverse;
    size_t terms_ahead; /* if not 0, how far along a row to prefetch the terms */
    /* If not 0, the block holds whole scans, and the output is not also an input. `columns` then
     * needs no `start`, and scans so many matrices, which are `matrix_strides` apart. */
    size_t whole_matrices;
    ptrdiff_t matrix_strides[SCAN_OPERANDS];
} scan_block;

/* An inclusive scan is `start`, then `rows` or `columns` for each block in the order of travel. The
 * state carries from one block to the next, and is a reducer's with SCAN_STATE_BYTES for each
 * output. */
enum { SCAN_STATE_BYTES = 16 };
typedef struct {
    void (*start)(reduce_state state, size_t count);
    void (*rows)(reduce_state state, const scan_block *block); /* along each row; may be NULL */
    void (*columns)(reduce_state state, const scan_block *block);
} scanner;

typedef struct {
    const scanner *cumsum, *cumprod;
    const scanner *recurrence; /* y = term + factor * previous y, where 0 times anything is 0 */
} scan_kernels;

extern scan_kernels scan_slots[DTYPE_COUNT];

#endif
