/* The linear recurrence of real numbers. */
#include "kernels/scan/columns.h"

INLINE carry step(carry so_far, lane *out, const lane *terms, const lane *factors, size_t width) {
    const vec carried = so_far.first * load_first(factors, width, 0);
    so_far.first = load_first(terms, width, 0) + zero_unless((mask)(so_far.first != 0), carried);
    update_first(out, so_far.first, width);
    return so_far;
}

static void start(reduce_state state, size_t count) { start_carries(state, count, 0); }
static void columns(reduce_state state, const scan_block *block) {
    scan_columns(state, block, 1, step, NULL);
}

static const scanner recurrence = {start, NULL, columns};

PROVIDE_KERNELS(dtype) { scan_slots[dtype].recurrence = &recurrence; }
