/* Chooses what the iterator stages, and how large its tiles are. An operand whose rows are
 * contiguous, or one repeated element, is used where it is; any other is staged. Short or repeated
 * rows and small matrices are staged end to end, so that one kernel call covers many, and a
 * transposed operand is transposed a tile at a time. Which of two NaNs wins depends on an element's
 * place in a kernel's unrolled loop, so the thread count decides only cuts that keep those places.
 */
#include <stdlib.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/iterator_plan.h"

typedef iterator_plan plan;

enum {
    SQUARE_BYTES = 256, /* the side of a square tile */
    WIDE_COLUMNS = 256,
    TALL_LINES = 5,
    STREAMED_TILES = 256,
    STREAMED_ROW_BYTES = 1024,
};

static bool converts(const iteration *job) {
    for (int k = 0; k < job->count; k++)
        if (job->operands[k].staging.convert) return true;
    return false;
}

/* Whether there are several rows of modest length, and each operand either runs through them or
 * repeats one, as a bias does. */
static bool repeats_rows(const plan *p) {
    if (p->rows.size < FEW_ROWS || p->skipped || converts(p->job)) return false;
    for (int k = 0; k < p->job->count; k++) {
        const int64_t down = p->rows.strides[k];
        const int64_t size = (int64_t)p->job->operands[k].staging.staged_size;
        if (down ? down != p->columns.size || p->columns.strides[k] != 1
                 : p->columns.size * size >= tuned_map_repeated_bytes)
            return false;
    }
    return true;
}

/* Whether whole rows follow each other, or repeat one element, in all that is not staged. */
static bool rows_run_on(const plan *p) {
    for (int k = 0; k < p->job->count; k++)
        if (!(p->staged >> k & 1) && p->rows.strides[k] != p->columns.strides[k] * p->columns.size)
            return false;
    return true;
}

/* Returns the staging bytes that one element of a tile takes, for tiles of whole rows or not. */
static int64_t choose_staging(plan *p, bool flat, bool has_whole_rows) {
    const iteration *job = p->job;
    p->flat = flat;
    p->staged = p->scalars = 0;
    int64_t bytes = 0;
    for (int k = 0; k < job->count; k++) {
        const int64_t across = p->columns.strides[k], down = p->rows.strides[k];
        const bool rows_follow = p->rows.size == 1 || (down == across * p->columns.size &&
                                                       (has_whole_rows || across == 0));
        const bool scalar = across == 0 && k > 0 && job->count > 2;
        if (job->operands[k].staging.convert || (across != 1 && !scalar) ||
            (flat && !rows_follow)) {
            p->staged |= 1U << k;
            bytes += (int64_t)job->operands[k].staging.staged_size;
        } else if (scalar) {
            p->scalars |= 1U << k;
        }
    }
    return bytes;
}

/* Whether staging rows of `width` end to end costs less than a kernel call for each. */
static bool is_worth_flattening(plan *p, int64_t width) {
    const bool has_whole_rows = width == p->columns.size;
    const int64_t more = choose_staging(p, true, has_whole_rows) - choose_staging(p, false, false);
    return width < SHORT_ROW || more * width <= tuned_map_flattened_bytes;
}

/* A few copies of the repeated rows serve a tile of a whole `share`. If the room allows, they make
 * whole vectors. */
static void lengthen_tiles(plan *p, int64_t staging_bytes, int64_t share) {
    int64_t rows = 1;
    while (rows * p->columns.size % SHORT_ROW && 2 * rows <= p->tile_rows) rows *= 2;
    rows *= most(tuned_map_repeated_bytes / (rows * p->columns.size * staging_bytes), 1);
    p->staged_rows = least(rows, p->tile_rows);
    p->tile_rows = least(p->rows.size, round_up(divide_up(share, p->columns.size), p->staged_rows));
}

/* Whether the rows are a few of modest length, and there are more such matrices. */
static bool has_small_matrices(const plan *p) {
    return p->rows.size < FEW_ROWS && p->outer_count && !p->skipped &&
           p->rows.size * p->columns.size <= tuned_map_small_matrix;
}

/* Staging would copy twice. That pays for repeated rows, for short rows that are streamed out of
 * the cache, and for transposed tiles whose rows would push each other out of it. */
static bool is_tile_copy(const plan *p) {
    if (!is_copy(p->job) || p->looks_ahead) return false;
    if (p->staged_rows < p->tile_rows ||
        (p->rows.strides[1] == 0 && p->staged == 2 && p->rows.size >= FEW_ROWS))
        return false;
    if (p->stream && p->flat && !(p->staged & 1)) return false;
    if (p->transposes && p->tile_rows > FEW_ROWS && p->tile_columns < p->columns.size)
        return !is_crowded(p->rows.strides[0] * p->widest);
    return p->staged || p->rows.size > 1;
}

/* Sizes tiles for about `room` elements, of at least `height` rows. */
static void size_tiles(plan *p, int64_t room, int64_t height, int64_t width) {
    p->tile_columns = width;
    p->tile_rows = least(p->rows.size, most(room / width, height));
    int64_t span = p->columns.size;
    for (int i = 0; i < p->skipped; i++) span *= p->outer[i].size;
    if (p->skipped)
        p->tile_rows =
            least(p->tile_rows, most((int64_t)tuned_map_revisited_elements / span, SHORT_ROW));
    const int64_t unit = most(height, 2 * FEW_ROWS);
    if (p->tile_rows < p->rows.size && p->tile_rows > unit) p->tile_rows -= p->tile_rows % unit;
    p->staged_rows = p->tile_rows;
}

/* About `wanted` columns, such that the last tile is not much narrower than the others. */
static int64_t even_width(const plan *p, int64_t wanted, int64_t unit) {
    const int64_t tiles = divide_up(p->columns.size, most(wanted / unit, 1) * unit);
    return least(round_up(divide_up(p->columns.size, tiles), unit), p->columns.size);
}

/* Whether an input is used where it lies, and moves on from row to row. */
static bool has_plain_input(const plan *p) {
    for (int k = 1; k < p->job->count; k++)
        if (llabs(p->columns.strides[k]) <= 1 && p->rows.strides[k]) return true;
    return false;
}

/* The rows that span so many cache lines of each transposed operand, or all if that is near. */
static int64_t height_for(const plan *p, int64_t lines) {
    int64_t wanted = 2 * FEW_ROWS;
    for (int k = 0; k < p->job->count; k++)
        if (llabs(p->columns.strides[k]) > 1)
            wanted = most(wanted, lines * LINE_BYTES / stored_size(p, k));
    return 2 * p->rows.size <= 3 * wanted ? p->rows.size : wanted;
}

/* All that such a tile reads or writes passes through buffers. */
static void size_square_tiles(plan *p) {
    const int64_t size = stored_size(p, 0), unit = LINE_BYTES / least(size, 2);
    const bool is_aligned = p->rows.strides[0] * size % LINE_BYTES == 0;
    const int64_t margin = p->looks_ahead && !is_aligned ? LINE_BYTES / size : 0;
    const int64_t bytes = choose_staging(p, true, false);
    int64_t wanted = round_up(SQUARE_BYTES / size, unit);
    if (is_crowded((wanted + margin) * p->widest)) wanted += unit;
    int64_t height = height_for(p, p->tall ? TALL_LINES : SQUARE_BYTES / LINE_BYTES);
    while ((wanted + margin) * height * bytes > MOST_STAGING_BYTES) height = divide_up(height, 2);
    const int64_t width =
        even_width(p, most(tuned_map_staging_bytes / 2 / (height * bytes), wanted), unit);
    choose_staging(p, is_worth_flattening(p, width), width == p->columns.size);
    if (p->staged & 1 && width < p->columns.size) p->margin = margin;
    size_tiles(p, 0, height, width);
}

/* Each row of such a tile is a kernel call. */
static void size_wide_tiles(plan *p, int64_t height) {
    const int64_t bytes = choose_staging(p, false, false);
    while (2 * SHORT_ROW * height * bytes > MOST_STAGING_BYTES) height = divide_up(height, 2);
    const int64_t wide = least(WIDE_COLUMNS, MOST_STAGING_BYTES / (height * bytes));
    const int64_t roomy =
        (p->stream ? tuned_map_whole_rows_bytes : tuned_map_staging_bytes / 2) / (height * bytes);
    size_tiles(p, 0, height, even_width(p, most(roomy, wide), SHORT_ROW / 2));
}

/* A tile reads a few cache lines from each column of a transposed operand, and more where they come
 * from far and nothing looks ahead. It takes whole rows if they fit, and otherwise is wide. It is
 * square if no other input needs staging for that, and it looks ahead or copies to crowded rows.
 * Returns its room, in elements. */
static int64_t size_transposing_tiles(plan *p) {
    const bool is_far = p->tall || p->looks_ahead;
    const int64_t lines = SQUARE_BYTES / LINE_BYTES / (is_far || is_copy(p->job) ? 1 : 2);
    const int64_t height = height_for(p, p->tall ? TALL_LINES : lines);
    const int64_t bytes = choose_staging(p, is_worth_flattening(p, p->columns.size), true);
    const int64_t room = tuned_map_staging_bytes * 2 / 3 / bytes;
    if (p->columns.size * height * bytes <= (1 + is_far) * tuned_map_whole_rows_bytes) {
        size_tiles(p, room, height, p->columns.size);
        return room;
    }
    const bool is_crowded_copy = is_copy(p->job) && is_crowded(p->rows.strides[0] * p->widest);
    const bool is_plain = has_plain_input(p) || p->rows.size <= FEW_ROWS;
    if (p->looks_ahead && is_plain) {
        p->looks_ahead = false;
        p->tall = true;
    }
    if (!is_plain && (p->looks_ahead || is_crowded_copy))
        size_square_tiles(p);
    else
        size_wide_tiles(p, p->tall ? height_for(p, TALL_LINES) : height);
    return 0;
}

/* A streamed run starts with the elements up to a line's end, which moves the others' places. So
 * the thread count may only choose cuts between rows, or at whole lines. Long tiles make long
 * streams. */
static int64_t streamed_share(const plan *p, int64_t count, int64_t tasks, int64_t grain) {
    const int64_t share = most(4 * grain, count / STREAMED_TILES);
    const bool is_aligned =
        count == p->columns.size && (uintptr_t)p->job->operands[0].data % LINE_BYTES == 0;
    return is_aligned || share >= p->columns.size ? most(share, divide_up(count, tasks)) : share;
}

/* `grain` is the elements in half of a thread's least work. Returns a tile's room, in elements. */
static int64_t size_plain_tiles(plan *p, int64_t count, int64_t tasks, int64_t grain) {
    const bool repeats = repeats_rows(p);
    /* Stores past the cache need long runs, so the rows of a dense result are worth joining. */
    const bool joins_lines = p->stream && p->columns.strides[0] == 1 &&
                             p->rows.strides[0] == p->columns.size &&
                             p->columns.size * p->widest < STREAMED_ROW_BYTES;
    const bool flat = p->rows.size == 1 || joins_lines || repeats || has_small_matrices(p) ||
                      is_worth_flattening(p, p->columns.size);
    const int64_t bytes = choose_staging(p, flat, true);
    const int64_t share = p->staged || (p->flat && p->rows.size > 1) ? grain
                          : p->stream ? streamed_share(p, count, tasks, grain)
                                      : divide_up(count, tasks);
    int64_t room = round_up(share, MAP_LONGEST_STEP);
    /* A plain copy may be of a repeated operand, which is staged once and must outlast the
     * others' passage through L1. */
    const int64_t budget = tuned_map_staging_bytes / (converts(p->job) ? 1 : 2);
    if (bytes) room = least(room, budget / bytes / SHORT_ROW * SHORT_ROW);
    size_tiles(p, room, 1, least(p->columns.size, room));
    if (repeats && p->rows.size * p->columns.size * bytes > tuned_map_repeated_bytes)
        lengthen_tiles(p, bytes, divide_up(count, tasks));
    return room;
}

/* Whole matrices are stacked, if they are copied or one kernel call can take them all. */
static void stack_layers(plan *p, int64_t room) {
    const int64_t area = p->rows.size * p->columns.size;
    bool stacks = p->outer_count && !p->skipped && p->staged_rows == p->rows.size &&
                  2 * area <= room && (p->flat || p->copies_tiles);
    for (int k = 0; stacks && !p->copies_tiles && k < p->job->count; k++)
        stacks = p->staged >> k & 1 || p->outer[0].strides[k] == p->columns.strides[k] * area;
    p->layers = take_axis(p, stacks ? 0 : p->outer_count);
    p->tile_layers = stacks ? least(p->layers.size, room / area) : 1;
}

/* Whether a staged result can bypass the cache: its tiles are one run, which a cast may stream, or
 * have rows of several cache lines. */
static bool can_drain(const plan *p) {
    const bool runs_on = p->tile_rows == 1 || p->rows.strides[0] == p->tile_columns;
    if (p->columns.strides[0] != 1 || p->job->operands[0].staging.convert)
        return p->columns.strides[0] == 1 && runs_on;
    return (runs_on ? p->tile_rows : 1) * p->tile_columns * stored_size(p, 0) >= 3 * LINE_BYTES;
}

/* The layers of a square tile lie side by side in the result. */
static void size_woven_tiles(plan *p) {
    p->copies_tiles = true;
    p->stream = p->looks_ahead = p->flat = false;
    p->staged = p->scalars = 0;
    p->tile_columns = least(p->columns.size, SHORT_ROW);
    p->tile_rows = p->staged_rows = least(p->rows.size, SQUARE_BYTES / most(p->widest, 2));
    p->tile_layers = least(p->layers.size,
                           MOST_STAGING_BYTES / 4 / (p->tile_rows * p->tile_columns * p->widest));
}

/* Transposing fills a buffer a column at a time, so its rows must not crowd into a few sets of the
 * cache. Long ones are set a line apart, and each gets a kernel call. */
static bool needs_spacing(const plan *p) {
    const int64_t row_bytes = p->tile_columns * p->widest;
    return p->transposes && p->tile_rows > FEW_ROWS && is_crowded(2 * row_bytes) &&
           (!p->flat || (!(p->staged & 1) && row_bytes >= STREAMED_ROW_BYTES)) &&
           p->tile_rows * LINE_BYTES * __builtin_popcount(p->staged) <= MOST_SPACING_BYTES;
}

void choose_tiles(plan *p, int64_t count, int64_t tasks) {
    p->margin = 0;
    p->spaced = false;
    if (p->woven) {
        size_woven_tiles(p);
        return;
    }
    const int64_t grain = 1 + 2 * WORK_PER_THREAD / (p->widest * most(p->job->cost, 1));
    const int64_t room =
        p->transposes ? size_transposing_tiles(p) : size_plain_tiles(p, count, tasks, grain);
    if (p->staged && p->tile_columns == p->columns.size && rows_run_on(p)) p->flat = true;
    p->spaced = needs_spacing(p);
    if (p->spaced) p->flat = false;
    if (p->staged & 1 && !can_drain(p)) p->stream = false;
    if (!p->stream) p->margin = 0;
    p->copies_tiles = is_tile_copy(p);
    stack_layers(p, room);
}
