/* Chooses what the iterator stages, and how large its tiles are.
 *
 * An operand is used in place if each of its rows is contiguous or one repeated element. Any other
 * is staged. Short rows, repeated rows and small matrices are staged end to end, so that one kernel
 * call covers many. A transposed operand is transposed a tile at a time.
 *
 * Which of two NaNs an op passes on depends on the element's position in the kernel's unrolled
 * loop. So the thread count may decide only cuts that keep those positions. */
#include <stdlib.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/iterator_plan.h"

typedef iterator_plan plan;

enum {
    SQUARE_BYTES = 256,   /* the side of a square tile */
    WIDE_COLUMNS = 256,   /* the width of a wide tile */
    TALL_LINES = 5,       /* the height of a tall tile, in cache lines of a transposed operand */
    STREAMED_TILES = 256, /* about the most tiles in a pass with non-temporal stores */
    STREAMED_ROW_BYTES = 1024,
};

static bool converts(const iteration *job) {
    for (int k = 0; k < job->count; k++)
        if (job->operands[k].staging.convert) return true;
    return false;
}

/* Whether there are several rows, and each operand is either contiguous over all of them or repeats
 * one row of modest length, as a bias does. */
static bool repeats_rows(const plan *p) {
    if (p->rows.size < FEW_ROWS || p->inner_axes || converts(p->job)) return false;
    for (int k = 0; k < p->job->count; k++) {
        const int64_t row_stride = p->rows.strides[k];
        const int64_t size = (int64_t)p->job->operands[k].staging.staged_size;
        if (row_stride ? row_stride != p->columns.size || p->columns.strides[k] != 1
                       : p->columns.size * size >= tuned_map_repeated_bytes)
            return false;
    }
    return true;
}

/* Whether each operand that is used in place has its rows end to end, or is one element. */
static bool unstaged_rows_are_adjacent(const plan *p) {
    for (int k = 0; k < p->job->count; k++)
        if (!(p->staged >> k & 1) && p->rows.strides[k] != p->columns.strides[k] * p->columns.size)
            return false;
    return true;
}

typedef struct {
    unsigned staged, scalars; /* as in the plan */
    int64_t bytes;            /* of buffer, for each element of a tile */
} staged_operands;

/* What must be staged for tiles that are flat or not, and span whole rows or not. */
static staged_operands find_staged(const plan *p, bool flat, bool has_whole_rows) {
    const iteration *job = p->job;
    staged_operands found = {0};
    for (int k = 0; k < job->count; k++) {
        const int64_t column_stride = p->columns.strides[k], row_stride = p->rows.strides[k];
        const bool rows_are_adjacent =
            p->rows.size == 1 || (row_stride == column_stride * p->columns.size &&
                                  (has_whole_rows || column_stride == 0));
        const bool scalar = column_stride == 0 && k > 0 && job->count > 2;
        if (job->operands[k].staging.convert || (column_stride != 1 && !scalar) ||
            (flat && !rows_are_adjacent)) {
            found.staged |= 1U << k;
            found.bytes += (int64_t)job->operands[k].staging.staged_size;
        } else if (scalar) {
            found.scalars |= 1U << k;
        }
    }
    return found;
}

/* Puts that in the plan, and returns its `bytes`. */
static int64_t choose_staging(plan *p, bool flat, bool has_whole_rows) {
    const staged_operands found = find_staged(p, flat, has_whole_rows);
    p->flat = flat;
    p->staged = found.staged;
    p->scalars = found.scalars;
    return found.bytes;
}

/* Whether staging rows of `width` end to end costs less than a kernel call for each. */
static bool is_worth_flattening(const plan *p, int64_t width) {
    if (width < SHORT_ROW) return true;
    const int64_t extra_bytes =
        find_staged(p, true, width == p->columns.size).bytes - find_staged(p, false, false).bytes;
    return extra_bytes * width <= tuned_map_flattened_bytes;
}

/* Where only a repeated row is staged, a few copies of it serve any number of rows. So the buffers
 * hold `staged_rows` copies, and a tile grows to a task's `share` of elements. If there is room,
 * the copies add up to whole vectors. */
static void reuse_repeated_rows(plan *p, int64_t staging_bytes, int64_t share) {
    int64_t rows = 1;
    while (rows * p->columns.size % SHORT_ROW && 2 * rows <= p->tile_rows) rows *= 2;
    rows *= most(tuned_map_repeated_bytes / (rows * p->columns.size * staging_bytes), 1);
    p->staged_rows = least(rows, p->tile_rows);
    p->tile_rows = least(p->rows.size, round_up(divide_up(share, p->columns.size), p->staged_rows));
}

/* Whether the rows are a few of modest length, and there are more such matrices. */
static bool has_small_matrices(const plan *p) {
    return p->rows.size < FEW_ROWS && p->outer_count && !p->inner_axes &&
           p->rows.size * p->columns.size <= tuned_map_small_matrix;
}

/* Whether a copy goes straight from input to output, since staging would move each element twice.
 * Staging still pays for repeated rows, for short rows that are joined for non-temporal stores, for
 * prefetched tiles, and for transposed tiles whose output rows conflict in the cache. */
static bool is_tile_copy(const plan *p) {
    if (!is_copy(p->job) || p->prefetches_next_tile) return false;
    if (p->staged_rows < p->tile_rows ||
        (p->rows.strides[1] == 0 && p->staged == 2 && p->rows.size >= FEW_ROWS))
        return false;
    if (p->non_temporal && p->flat && !(p->staged & 1)) return false;
    if (p->transposes && p->tile_rows > FEW_ROWS && p->tile_columns < p->columns.size)
        return !conflicts_in_cache(p->rows.strides[0] * p->widest);
    return p->staged || p->rows.size > 1;
}

/* Makes tiles `width` wide, with about `capacity` elements but at least `height` rows. Inner axes
 * revisit a tile's rows, which limits them to what stays in the cache. */
static void size_tiles(plan *p, int64_t capacity, int64_t height, int64_t width) {
    p->tile_columns = width;
    p->tile_rows = least(p->rows.size, most(capacity / width, height));
    int64_t span = p->columns.size;
    for (int i = 0; i < p->inner_axes; i++) span *= p->outer[i].size;
    if (p->inner_axes)
        p->tile_rows =
            least(p->tile_rows, most((int64_t)tuned_map_revisited_elements / span, SHORT_ROW));
    const int64_t unit = most(height, 2 * FEW_ROWS);
    if (p->tile_rows < p->rows.size && p->tile_rows > unit) p->tile_rows -= p->tile_rows % unit;
    p->staged_rows = p->tile_rows;
}

/* About `wanted` columns, a multiple of `unit`, such that the last tile is not much narrower than
 * the others. */
static int64_t even_width(const plan *p, int64_t wanted, int64_t unit) {
    const int64_t tiles = divide_up(p->columns.size, most(wanted / unit, 1) * unit);
    return least(round_up(divide_up(p->columns.size, tiles), unit), p->columns.size);
}

/* Whether some input is contiguous or constant along a row, and differs from row to row. */
static bool has_untransposed_input(const plan *p) {
    for (int k = 1; k < p->job->count; k++)
        if (llabs(p->columns.strides[k]) <= 1 && p->rows.strides[k]) return true;
    return false;
}

/* The rows that span so many cache `lines` of each transposed operand, or all rows if they are at
 * most half as many again. */
static int64_t height_for(const plan *p, int64_t lines) {
    int64_t wanted = 2 * FEW_ROWS;
    for (int k = 0; k < p->job->count; k++)
        if (llabs(p->columns.strides[k]) > 1)
            wanted = most(wanted, lines * LINE_BYTES / stored_size(p, k));
    return 2 * p->rows.size <= 3 * wanted ? p->rows.size : wanted;
}

/* A square tile is about SQUARE_BYTES each way, and is sized for staging every operand. If the
 * output rows are not aligned to cache lines, prefetched tiles overlap by a line, so that
 * non-temporal stores write whole lines. */
static void size_square_tiles(plan *p) {
    const int64_t size = stored_size(p, 0), unit = LINE_BYTES / least(size, 2);
    const bool is_aligned = p->rows.strides[0] * size % LINE_BYTES == 0;
    const int64_t overlap = p->prefetches_next_tile && !is_aligned ? LINE_BYTES / size : 0;
    const int64_t bytes = choose_staging(p, true, false);
    int64_t wanted = round_up(SQUARE_BYTES / size, unit);
    if (conflicts_in_cache((wanted + overlap) * p->widest)) wanted += unit;
    int64_t height = height_for(p, p->tall ? TALL_LINES : SQUARE_BYTES / LINE_BYTES);
    while ((wanted + overlap) * height * bytes > MOST_STAGING_BYTES) height = divide_up(height, 2);
    const int64_t width =
        even_width(p, most(tuned_map_staging_bytes / 2 / (height * bytes), wanted), unit);
    choose_staging(p, is_worth_flattening(p, width), width == p->columns.size);
    if (p->staged & 1 && width < p->columns.size) p->overlap = overlap;
    size_tiles(p, 0, height, width);
}

/* A wide tile has rows long enough to be worth a kernel call each. */
static void size_wide_tiles(plan *p, int64_t height) {
    const int64_t bytes = choose_staging(p, false, false);
    while (2 * SHORT_ROW * height * bytes > MOST_STAGING_BYTES) height = divide_up(height, 2);
    const int64_t wide = least(WIDE_COLUMNS, MOST_STAGING_BYTES / (height * bytes));
    const int64_t affordable =
        (p->non_temporal ? tuned_map_whole_rows_bytes : tuned_map_staging_bytes / 2) /
        (height * bytes);
    size_tiles(p, 0, height, even_width(p, most(affordable, wide), SHORT_ROW / 2));
}

/* A transposing tile reads a few cache lines from each column of a transposed operand: more if it
 * is tall, prefetched or a copy. It has one of three shapes:
 *
 *   whole rows  if those fit in the buffers
 *   square      if it is prefetched, or is a copy whose output rows conflict in the cache; but
 *               not if there are few rows, or an untransposed input would have to be staged
 *   wide        otherwise, and then tall in place of prefetching the next tile
 *
 * Returns the elements that a tile of whole rows may hold, or 0 for the other shapes. */
static int64_t size_transposing_tiles(plan *p) {
    const bool is_uncached = p->tall || p->prefetches_next_tile;
    const int64_t lines = SQUARE_BYTES / LINE_BYTES / (is_uncached || is_copy(p->job) ? 1 : 2);
    const int64_t height = height_for(p, p->tall ? TALL_LINES : lines);
    const int64_t bytes = choose_staging(p, is_worth_flattening(p, p->columns.size), true);
    const int64_t capacity = tuned_map_staging_bytes * 2 / 3 / bytes;
    if (p->columns.size * height * bytes <= (1 + is_uncached) * tuned_map_whole_rows_bytes) {
        size_tiles(p, capacity, height, p->columns.size);
        return capacity;
    }
    const bool is_conflicting_copy =
        is_copy(p->job) && conflicts_in_cache(p->rows.strides[0] * p->widest);
    const bool needs_wide_tiles = has_untransposed_input(p) || p->rows.size <= FEW_ROWS;
    if (p->prefetches_next_tile && needs_wide_tiles) {
        p->prefetches_next_tile = false;
        p->tall = true;
    }
    if (!needs_wide_tiles && (p->prefetches_next_tile || is_conflicting_copy))
        size_square_tiles(p);
    else
        size_wide_tiles(p, p->tall ? height_for(p, TALL_LINES) : height);
    return 0;
}

/* The elements of a tile, with non-temporal stores. A run's unaligned head is then a kernel call of
 * its own, which shifts the positions of the other elements. So the number of `tasks` may only
 * decide cuts between rows or at cache lines. Long tiles make long streams. */
static int64_t non_temporal_share(const plan *p, int64_t count, int64_t tasks, int64_t grain) {
    const int64_t share = most(4 * grain, count / STREAMED_TILES);
    const bool is_aligned =
        count == p->columns.size && (uintptr_t)p->job->operands[0].data % LINE_BYTES == 0;
    return is_aligned || share >= p->columns.size ? most(share, divide_up(count, tasks)) : share;
}

/* `grain` is the elements in half of a thread's least work. Returns the elements that a tile may
 * hold. */
static int64_t size_untransposed_tiles(plan *p, int64_t count, int64_t tasks, int64_t grain) {
    const bool repeats = repeats_rows(p);
    /* Non-temporal stores need long runs, so short rows of a contiguous output are joined. */
    const bool joins_rows = p->non_temporal && p->columns.strides[0] == 1 &&
                            p->rows.strides[0] == p->columns.size &&
                            p->columns.size * p->widest < STREAMED_ROW_BYTES;
    const bool flat = p->rows.size == 1 || joins_rows || repeats || has_small_matrices(p) ||
                      is_worth_flattening(p, p->columns.size);
    const int64_t bytes = choose_staging(p, flat, true);
    const int64_t share = p->staged || (p->flat && p->rows.size > 1) ? grain
                          : p->non_temporal ? non_temporal_share(p, count, tasks, grain)
                                            : divide_up(count, tasks);
    int64_t capacity = round_up(share, MAP_LONGEST_STEP);
    /* Without a conversion, the staged operand may be a repeated one. That is staged once, and must
     * stay in L1 while the other operands pass through, so it gets half the budget. */
    const int64_t budget = tuned_map_staging_bytes / (converts(p->job) ? 1 : 2);
    if (bytes) capacity = least(capacity, budget / bytes / SHORT_ROW * SHORT_ROW);
    size_tiles(p, capacity, 1, least(p->columns.size, capacity));
    if (repeats && p->rows.size * p->columns.size * bytes > tuned_map_repeated_bytes)
        reuse_repeated_rows(p, bytes, divide_up(count, tasks));
    return capacity;
}

/* Gives a tile several whole matrices, along the fastest outer axis, if two or more fit and the
 * tile is a direct copy or a single kernel call. */
static void stack_matrices(plan *p, int64_t capacity) {
    const int64_t area = p->rows.size * p->columns.size;
    bool stacks = p->outer_count && !p->inner_axes && p->staged_rows == p->rows.size &&
                  2 * area <= capacity && (p->flat || p->copies_tiles);
    for (int k = 0; stacks && !p->copies_tiles && k < p->job->count; k++)
        stacks = p->staged >> k & 1 || p->outer[0].strides[k] == p->columns.strides[k] * area;
    p->matrices = take_axis(p, stacks ? 0 : p->outer_count);
    p->tile_matrices = stacks ? least(p->matrices.size, capacity / area) : 1;
}

/* Whether a staged output can be written with non-temporal stores. If it is converted, a tile must
 * be one run. Otherwise its runs must be at least three cache lines long. */
static bool can_drain(const plan *p) {
    const bool is_one_run = p->tile_rows == 1 || p->rows.strides[0] == p->tile_columns;
    if (p->columns.strides[0] != 1 || p->job->operands[0].staging.convert)
        return p->columns.strides[0] == 1 && is_one_run;
    return (is_one_run ? p->tile_rows : 1) * p->tile_columns * stored_size(p, 0) >= 3 * LINE_BYTES;
}

/* Tiles for `gathers_columns`. Their matrices lie side by side in the output. A tile takes at most
 * a quarter of the buffers. */
static void size_gathered_tiles(plan *p) {
    p->copies_tiles = true;
    p->non_temporal = p->prefetches_next_tile = p->flat = false;
    p->staged = p->scalars = 0;
    p->tile_columns = least(p->columns.size, SHORT_ROW);
    p->tile_rows = p->staged_rows = least(p->rows.size, SQUARE_BYTES / most(p->widest, 2));
    p->tile_matrices = least(p->matrices.size,
                             MOST_STAGING_BYTES / 4 / (p->tile_rows * p->tile_columns * p->widest));
}

/* Transposing fills a buffer a column at a time, which is slow if its rows conflict in the cache.
 * Such rows are padded by a cache line, if they can afford a kernel call each. */
static bool needs_row_padding(const plan *p) {
    const int64_t row_bytes = p->tile_columns * p->widest;
    return p->transposes && p->tile_rows > FEW_ROWS && conflicts_in_cache(2 * row_bytes) &&
           (!p->flat || (!(p->staged & 1) && row_bytes >= STREAMED_ROW_BYTES)) &&
           p->tile_rows * LINE_BYTES * __builtin_popcount(p->staged) <= MOST_PADDING_BYTES;
}

void choose_tiles(plan *p, int64_t count, int64_t tasks) {
    p->overlap = 0;
    p->pads_rows = false;
    if (p->gathers_columns) {
        size_gathered_tiles(p);
        return;
    }
    const int64_t grain = 1 + 2 * WORK_PER_THREAD / (p->widest * most(p->job->cost, 1));
    const int64_t capacity =
        p->transposes ? size_transposing_tiles(p) : size_untransposed_tiles(p, count, tasks, grain);
    if (p->staged && p->tile_columns == p->columns.size && unstaged_rows_are_adjacent(p))
        p->flat = true;
    p->pads_rows = needs_row_padding(p);
    if (p->pads_rows) p->flat = false;
    if (p->staged & 1 && !can_drain(p)) p->non_temporal = false;
    if (!p->non_temporal) p->overlap = 0;
    p->copies_tiles = is_tile_copy(p);
    stack_matrices(p, capacity);
}
