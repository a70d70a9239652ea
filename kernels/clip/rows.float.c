/* Clips each row by its own norm, while it is in the cache. */
#include "kernels/clip/slots.h"
#include "kernels/clip/squares.h"
#include "kernels/loops/ahead.h"

/* So many short rows go through each phase together, which overlaps their roots and divisions. */
enum { BATCH_ROWS = 16, BATCH_LANES = 2048 };

INLINE double squares_of_row(const lane *row, size_t columns) {
    double sum = 0;
    for (size_t i = 0; i < columns; i += RUN_BLOCK)
        sum += squares_of_block(row + i, smaller(RUN_BLOCK, columns - i));
    return sum;
}

/* LANES rows that are shorter than FOLD_STEP, summed side by side. */
INLINE void squares_of_short_rows(double *sums, const lane *from, size_t columns) {
    vec parts[LANES] = {{0}};
    size_t i = 0;
    for (; i + LANES <= columns; i += LANES) {
        UNROLLED for (size_t row = 0; row < LANES; row++) parts[row] =
            add_square(parts[row], load(from + row * columns + i));
    }
    if (i < columns) {
        UNROLLED for (size_t row = 0; row < LANES; row++) parts[row] =
            add_square(parts[row], load_first(from + row * columns + i, columns % LANES, 0));
    }
    lane each[LANES];
    store(each, combine_each(parts, plus));
    OVER_LANES for (size_t row = 0; row < LANES; row++) sums[row] = each[row];
}

/* For a whole batch. Returns whether no sum or factor has left the range. */
INLINE bool find_factors(lane *factors, double *norms, const double *sums, double limit) {
    enum { WIDTH = VECTOR_BYTES / sizeof(f64) };
    i64v is_extreme = {0};
    double wide[BATCH_ROWS];
    UNROLLED for (size_t i = 0; i < BATCH_ROWS; i += WIDTH) {
        f64v sum;
        memcpy(&sum, sums + i, sizeof sum);
        const f64v norm = sqrt_f64(sum);
        const f64v rounded = BY_PRECISION(widen_low(narrow(norm, norm)), norm);
        const f64v factor =
            limit / (f64v)blend((u8v)(rounded <= limit), (u8v)(limit - (f64v){0}), (u8v)norm);
        is_extreme |= ~(sum <= LANE_LARGEST) | ~(factor >= LANE_SMALLEST_NORMAL);
        memcpy(norms + i, &norm, sizeof norm);
        memcpy(wide + i, &factor, sizeof factor);
    }
    OVER_LANES for (size_t i = 0; i < BATCH_ROWS; i++) factors[i] = (lane)wide[i];
    return !any_set((u8v)is_extreme);
}

/* Memory would be idle meanwhile, so this prefetches the row that is `ahead` elements on. */
INLINE void scale_row(lane *out, const lane *row, size_t columns, vec factor, ptrdiff_t ahead) {
    size_t i = 0;
    for (; i + LINE_LANES <= columns; i += LINE_LANES) {
        prefetch(row + i, ahead);
        UNROLLED for (size_t j = 0; j < LINE_LANES; j += LANES)
            store(out + i + j, load(row + i + j) * factor);
    }
    for (; i + LANES <= columns; i += LANES) store(out + i, load(row + i) * factor);
    if (i < columns)
        update_first(out + i, load_first(row + i, columns - i, 0) * factor, columns - i);
}

static bool clip_rows(const clip_rows_run *run) {
    const size_t columns = run->columns, batch = smaller(BATCH_ROWS, BATCH_LANES / columns + 1);
    for (size_t top = 0; top < run->rows; top += batch) {
        const size_t height = smaller(batch, run->rows - top);
        const lane *from = (const lane *)run->x + top * columns;
        lane *to = (lane *)run->out + top * columns;
        double sums[BATCH_ROWS], norms[BATCH_ROWS];
        lane factors[BATCH_ROWS];
        size_t i = 0;
        for (; columns < FOLD_STEP && i + LANES <= height; i += LANES)
            squares_of_short_rows(sums + i, from + i * columns, columns);
        for (; i < BATCH_ROWS; i++)
            sums[i] = i < height ? squares_of_row(from + i * columns, columns) : 0;
        if (!find_factors(factors, norms, sums, run->limit)) return false;
        for (i = 0; i < height; i++) {
            if (RARELY(sums[i] < SAFE_SUM) && !is_all_zeros(from + i * columns, columns))
                return false;
            run->norms[top + i] = norms[i];
            scale_row(to + i * columns, from + i * columns, columns, splat(factors[i]),
                      (ptrdiff_t)(batch * columns));
        }
    }
    return true;
}

PROVIDE_KERNELS(dtype) { clip_slots[dtype].clip_rows = clip_rows; }
