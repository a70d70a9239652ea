/* A segment reducer whose rows go into the totals one by one. See totals.h for what it needs. */
#ifndef KERNELS_SEGMENT_BY_ROWS_H
#define KERNELS_SEGMENT_BY_ROWS_H

#include "kernels/segment/totals.h"

static void add(void *totals, const segment_rows *rows, size_t count) {
    const segment_rows local = *rows;
    if (local.width > 1) {
        for (size_t i = 0; i < count; i++) absorb_row(totals, row_at(&local, i), local.width);
        return;
    }
    total running = *(total *)totals;
    for (size_t i = 0; i < count; i++) running = absorbed(running, *row_at(&local, i));
    *(total *)totals = running;
}

static const segment_reducer this_reducer = {.total_size = sizeof(total),
                                             .start = start,
                                             .add = add,
                                             .scatter = scatter,
                                             .merge = merge,
                                             .finish = finish};

#endif
