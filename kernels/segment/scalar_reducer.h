/* A segment reducer that needs totals even for short segments. See totals.h for what it takes. */
#ifndef KERNELS_SEGMENT_SCALAR_REDUCER_H
#define KERNELS_SEGMENT_SCALAR_REDUCER_H

#include "kernels/segment/totals.h"

static void add(void *totals, const segment_rows *rows, size_t count) {
    const segment_rows local = *rows;
    if (local.width > 1) {
        for (size_t i = 0; i < count; i++) absorb_row(totals, row_at(&local, i), local.width, 0);
        return;
    }
    total running = *(total *)totals;
    for (size_t i = 0; i < count; i++) running = absorbed(running, *row_at(&local, i));
    *(total *)totals = running;
}

static void fold(const segment_results *results, const segment_rows *rows, const int64_t *starts,
                 size_t segments) {
    total totals[SEGMENT_ROW_BYTES / sizeof(element)];
    for (size_t s = 0; s < segments; s++) {
        const segment_results row = results_from(results, s);
        start(totals, rows->width);
        for (int64_t i = starts[s]; i < starts[s + 1]; i++)
            absorb_row(totals, row_at(rows, (size_t)(i - starts[0])), rows->width, 0);
        finish(&row, totals, &(int64_t){starts[s + 1] - starts[s]}, 1, rows->width);
    }
}

static const segment_reducer this_reducer = {.total_size = sizeof(total),
                                             .fold = fold,
                                             .start = start,
                                             .add = add,
                                             .scatter = scatter,
                                             .merge = merge,
                                             .finish = finish};

#endif
