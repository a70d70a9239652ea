/* Clips each row by its own norm, while it is in the cache. */
#include "kernels/clip/slots.h"
#include "kernels/clip/squares.h"

/* So many short rows go through each phase together, which overlaps their roots and divisions. */
enum { BATCH_ROWS = 16, BATCH_LANES = 2048 };

INLINE bool find_norm(const lane *row, size_t columns, double *norm) {
    double sum = 0;
    for (size_t i = 0; i < columns; i += RUN_BLOCK)
        sum += squares_of_block(row + i, smaller(RUN_BLOCK, columns - i));
    *norm = __builtin_sqrt(sum);
    return (sum >= SAFE_SUM && sum <= LANE_LARGEST) || is_all_zeros(row, columns);
}

INLINE void scale_row(lane *out, const lane *row, size_t columns, vec factor) {
    size_t i = 0;
    for (; i + LANES <= columns; i += LANES) store(out + i, load(row + i) * factor);
    if (i < columns)
        update_first(out + i, load_first(row + i, columns - i, 0) * factor, columns - i);
}

static bool clip_rows(const clip_rows_run *run) {
    const size_t columns = run->columns, batch = smaller(BATCH_ROWS, BATCH_LANES / columns + 1);
    const double limit = run->limit;
    for (size_t top = 0; top < run->rows; top += batch) {
        const size_t height = smaller(batch, run->rows - top);
        const lane *from = (const lane *)run->x + top * columns;
        lane *to = (lane *)run->out + top * columns;
        lane factors[BATCH_ROWS];
        bool is_ordinary = true;
        for (size_t i = 0; i < height; i++) {
            double *norm = &run->norms[top + i];
            is_ordinary &= find_norm(from + i * columns, columns, norm);
            factors[i] = (lane)(limit / ((lane)*norm <= limit ? limit : *norm));
            is_ordinary &= factors[i] >= LANE_SMALLEST_NORMAL;
        }
        if (!is_ordinary) return false;
        for (size_t i = 0; i < height; i++)
            scale_row(to + i * columns, from + i * columns, columns, splat(factors[i]));
    }
    return true;
}

PROVIDE_KERNELS(dtype) { clip_slots[dtype].clip_rows = clip_rows; }
