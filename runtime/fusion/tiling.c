/* Chooses the two axes of a nest's tiles, by estimating the cycles that each choice takes for an
 * element. The columns are what the vectors run along. A port that is not contiguous or constant
 * along them is staged through a buffer, and stays there while the tile's place in it does not
 * move. The choice follows from shapes and strides alone, since it decides the order of additions.
 */
#include <stdlib.h>

#include "kernels/tuning.h"
#include "runtime/fusion/nest.h"

enum {
    WHOLE_LINES = 16,    /* rows that make a transposing copy read whole cache lines */
    MOST_OUTPUTS = 1024, /* of a reducer's state */
    MOST_ADDED_ROWS = 16,
    MOST_COLUMNS = 1 << 20
};

/* Estimated cycles. */
static const double row_cycles = 12, tile_cycles = 60, call_cycles = 30, short_run_cycles = 100;
static const double cost_cycles = 0.08, copy_cycles = 0.15, transpose_cycles = 0.5,
                    gather_cycles = 1.2;

typedef struct {
    int rows_axis, columns_axis;
    bool is_flat;
    int64_t rows, columns;
} tiling;

/* Only the pass knows where such a port's elements go, and lays them out to suit the tiles. */
static bool has_free_layout(const port *p) {
    return p->role == PORT_TERMS || (p->is_block_buffer && p->role != PORT_INPUT);
}

void merge_axes(nest *loops, axis_set apart) {
    for (int axis = 0; axis + 1 < loops->rank; axis++) {
        bool joins = !has_axis(apart, axis) &&
                     has_axis(loops->reduced, axis) == has_axis(loops->reduced, axis + 1);
        for (const port *p = loops->ports; joins && p < loops->ports + loops->port_count; p++)
            joins = has_free_layout(p) ||
                    p->strides[axis] == p->strides[axis + 1] * loops->dims[axis + 1];
        if (!joins) continue;
        loops->dims[axis + 1] *= loops->dims[axis];
        loops->dims[axis] = 1;
    }
}

static bool is_scalar(const port *p, const tiling *t, const int64_t *extents) {
    return p->role == PORT_INPUT && !p->needs_vectors && p->strides[t->columns_axis] == 0 &&
           (!t->is_flat || extents[t->rows_axis] == 1 || p->strides[t->rows_axis] == 0);
}

static bool is_staged(const port *p, const tiling *t, const int64_t *extents) {
    if (p->role == PORT_REDUCED) return false;
    if (p->role == PORT_TERMS || p->staging.convert) return true;
    if (has_free_layout(p) || is_scalar(p, t, extents)) return false;
    const int64_t columns = extents[t->columns_axis];
    return (p->strides[t->columns_axis] != 1 && columns > 1) ||
           (t->is_flat && p->strides[t->rows_axis] != columns);
}

/* A sum starts in the machine, if nothing else needs its terms. */
static bool is_summed(const nest *loops, const port *p, const tiling *t) {
    return p->sum && loops->values[p->value].last_use == NONE && !t->is_flat;
}

/* Down the columns, that is over few enough rows to keep the error bound. */
static bool adds_rows(const nest *loops, const port *p, const tiling *t) {
    return is_summed(loops, p, t) && t->rows_axis < loops->rank &&
           !has_axis(loops->reduced, t->columns_axis);
}

static bool folds(const nest *loops, const port *p, const tiling *t) {
    return is_summed(loops, p, t) && has_axis(loops->reduced, t->columns_axis);
}

static bool is_whole_sum(const nest *loops, const port *p, const tiling *t) {
    return adds_rows(loops, p, t) && t->rows == reduced_length(loops) &&
           p->sum->node->op == OP_sum && !p->sum->staging.convert &&
           (has_free_layout(p->sum) || p->sum->strides[t->columns_axis] == 1);
}

static int64_t even_part(int64_t whole, int64_t limit, int64_t step) {
    if (whole <= limit) return whole;
    limit = most(limit / step, 1) * step;
    return least(round_up(divide_up(whole, divide_up(whole, limit)), step), whole);
}

/* False if the rows do not fit a flat tile. */
static bool size_tiles(const nest *loops, tiling *t, const int64_t *extents) {
    const int64_t rows = extents[t->rows_axis];
    const int64_t columns = extents[t->columns_axis];
    const bool by_columns = loops->reduces && !has_axis(loops->reduced, t->columns_axis);
    const int64_t chunk = (int64_t)fusion_slots[TN_F32].chunk;
    bool wants_rows = by_columns;
    bool adds = false;
    int64_t bytes = 0;
    int64_t row_bytes = 0; /* of buffers that hold one row at a time */
    for (const port *p = loops->ports; p < loops->ports + loops->port_count; p++) {
        if (!is_staged(p, t, extents) || is_scalar(p, t, extents)) continue;
        adds |= adds_rows(loops, p, t);
        const bool repeats = adds_rows(loops, p, t) ||
                             (p->role == PORT_INPUT && !t->is_flat && !p->strides[t->rows_axis]);
        *(repeats ? &row_bytes : &bytes) +=
            folds(loops, p, t) ? 1 : (int64_t)p->staging.staged_size;
        wants_rows |= llabs(p->strides[t->columns_axis]) > 1 && p->strides[t->rows_axis] == 1;
    }
    for (int i = 0, calls = 0; i < loops->operation_count && calls < 3; i++) {
        if (loops->operations[i].steps && loops->operations[i].lanes == loops->operations[0].lanes)
            continue;
        *(t->is_flat ? &bytes : &row_bytes) += 8;
        calls++;
    }
    const int64_t budget = (int64_t)fused_tile_bytes;
    const int64_t least_rows = wants_rows ? least(rows, WHOLE_LINES) : 1;
    int64_t widest = least(budget / most(bytes * least_rows + row_bytes, 1),
                           by_columns ? MOST_OUTPUTS : MOST_COLUMNS);
    if (!bytes && !row_bytes && !by_columns) widest = MOST_COLUMNS;
    t->columns = even_part(columns, widest, chunk);
    if (t->is_flat && t->columns < columns) return false;
    int64_t tallest = bytes ? most(budget / (bytes * t->columns), least_rows) : rows;
    if (loops->reduces && !by_columns) tallest = least(tallest, MOST_OUTPUTS);
    if (adds) tallest = least(tallest, MOST_ADDED_ROWS);
    t->rows = even_part(rows, tallest, tallest >= WHOLE_LINES ? WHOLE_LINES : 1);
    return true;
}

/* The fastest axis outside the tile that loops turn before the tile moves on, or NONE. */
static int innermost_other(const nest *loops, const tiling *t, const int64_t *extents) {
    for (int axis = loops->rank - 1; axis >= 0; axis--)
        if (extents[axis] > 1 && axis != t->rows_axis && axis != t->columns_axis) return axis;
    return NONE;
}

static double staging_cycles(const nest *loops, const port *p, const tiling *t,
                             const int64_t *extents) {
    const int64_t across = llabs(p->strides[t->columns_axis]);
    const int64_t down = p->strides[t->rows_axis];
    const double tile = (double)(t->rows * t->columns);
    if (p->role == PORT_TERMS) return is_summed(loops, p, t) ? 0 : copy_cycles;
    if (is_scalar(p, t, extents)) return call_cycles / tile;
    double cycles = across <= 1 || has_free_layout(p) ? copy_cycles + 4 / (double)t->columns
                    : down == 1 && t->rows >= 8       ? transpose_cycles
                                                      : gather_cycles;
    cycles += call_cycles / tile;
    if (p->role != PORT_INPUT) return cycles;
    if (!down && !t->is_flat) cycles /= (double)t->rows;
    const int other = innermost_other(loops, t, extents);
    const bool has_all_columns = t->columns == extents[t->columns_axis];
    const bool has_all_rows = t->rows == extents[t->rows_axis];
    if (!down && has_all_columns) cycles *= (double)t->rows / (double)extents[t->rows_axis];
    const bool columns_turn_last = loops->reduces && !has_axis(loops->reduced, t->columns_axis);
    if (other != NONE && !p->strides[other] && (has_all_rows || !down) &&
        (has_all_columns || columns_turn_last))
        cycles /= (double)extents[other];
    return cycles;
}

static double reducing_cycles(const nest *loops, const port *p, const tiling *t,
                              const int64_t *extents) {
    double length = 1;
    for (int axis = 0; axis < loops->rank; axis++)
        if (has_axis(loops->reduced, axis)) length *= (double)extents[axis];
    const bool by_rows = has_axis(loops->reduced, t->columns_axis);
    const int kept = by_rows ? t->rows_axis : t->columns_axis;
    const double tile = (double)(t->rows * t->columns);
    const double finish =
        has_free_layout(p) || p->strides[kept] <= 1 ? 2 * copy_cycles : gather_cycles;
    const double narrow = by_rows ? (has_axis(loops->reduced, t->rows_axis) ? 0 : 8) : 2;
    return finish / length + narrow / (double)t->columns + 2 * call_cycles / tile;
}

static double cycles_of(const nest *loops, const tiling *t, const int64_t *extents) {
    const int64_t chunk = (int64_t)fusion_slots[TN_F32].chunk;
    const int64_t run = t->is_flat ? t->rows * t->columns : t->columns;
    double cycles = (cost_cycles * loops->cost * (double)round_up(run, chunk) + row_cycles +
                     loops->port_count + (run < chunk ? short_run_cycles : 0)) /
                        (double)run +
                    tile_cycles / (double)(t->rows * t->columns);
    for (const port *p = loops->ports; p < loops->ports + loops->port_count; p++) {
        if (p->role == PORT_REDUCED) cycles += reducing_cycles(loops, p, t, extents);
        if (is_staged(p, t, extents)) cycles += staging_cycles(loops, p, t, extents);
    }
    return cycles;
}

/* A lower bound on the cycles of any tiling with this axis as its columns: each port that is
 * strided along it, and is not broadcast, must be transposed. */
static double fewest_cycles(const nest *loops, int columns, const int64_t *extents) {
    double cycles = cost_cycles * loops->cost;
    for (const port *p = loops->ports; p < loops->ports + loops->port_count; p++) {
        bool is_across = p->role != PORT_REDUCED && !has_free_layout(p) && p->strides[columns] > 1;
        for (int axis = 0; is_across && axis < loops->rank; axis++)
            is_across = extents[axis] == 1 || p->strides[axis];
        cycles += is_across ? transpose_cycles : 0;
    }
    return cycles;
}

/* A reducer sees its outputs along one axis of a tile, so not both may be kept. */
static tiling cheapest_tiling(const nest *loops, const int64_t *extents) {
    tiling best = {loops->rank + 1, loops->rank, false, 1, 1};
    double least_cycles = 1e300;
    for (int columns = loops->rank - 1; columns >= 0; columns--) {
        if (extents[columns] == 1 || fewest_cycles(loops, columns, extents) >= least_cycles)
            continue;
        for (int rows = loops->rank; rows >= 0; rows--) {
            const bool is_real = rows < loops->rank;
            if (rows == columns || (is_real && extents[rows] == 1)) continue;
            if (is_real && loops->reduces && !has_axis(loops->reduced, rows) &&
                !has_axis(loops->reduced, columns))
                continue;
            for (int flat = 0; flat <= is_real; flat++) {
                tiling t = {rows, columns, flat, 0, 0};
                const double cycles =
                    size_tiles(loops, &t, extents) ? cycles_of(loops, &t, extents) : 1e300;
                if (cycles >= least_cycles) continue;
                least_cycles = cycles;
                best = t;
            }
        }
    }
    return best;
}

static void append_others(nest *loops, const int64_t *extents, bool reduced) {
    for (int axis = 0; axis < loops->rank; axis++)
        if (extents[axis] > 1 && axis != loops->rows_axis && axis != loops->columns_axis &&
            has_axis(loops->reduced, axis) == reduced)
            loops->order[loops->loop_count++] = axis;
}

static void order_loops(nest *loops, const int64_t *extents) {
    const int rows = loops->rows_axis;
    const int columns = loops->columns_axis;
    const bool by_rows = has_axis(loops->reduced, columns);
    const int kept = !loops->reduces                  ? NONE
                     : !by_rows                       ? columns
                     : has_axis(loops->reduced, rows) ? NONE
                                                      : rows;
    if (kept != NONE) loops->order[loops->loop_count++] = kept;
    append_others(loops, extents, false);
    loops->kept_loops = loops->reduces ? loops->loop_count : NONE;
    append_others(loops, extents, true);
    if (rows != kept) loops->order[loops->loop_count++] = rows;
    if (columns != kept) loops->order[loops->loop_count++] = columns;
    const int64_t outputs = kept == columns ? loops->tile_columns
                            : kept == rows  ? loops->tile_rows
                                            : 1;
    loops->capacity = (size_t)round_up(outputs, REDUCE_CAPACITY_STEP);
}

void choose_tiling(nest *loops, const int64_t *extents) {
    const tiling t = cheapest_tiling(loops, extents);
    loops->rows_axis = t.rows_axis;
    loops->columns_axis = t.columns_axis;
    loops->tile_rows = t.rows;
    loops->tile_columns = t.columns;
    loops->is_flat = t.is_flat;
    order_loops(loops, extents);
    for (port *p = loops->ports; p < loops->ports + loops->port_count; p++) {
        p->is_scalar = is_scalar(p, &t, extents);
        p->is_staged = is_staged(p, &t, extents);
        p->adds_rows = adds_rows(loops, p, &t);
        p->folds = folds(loops, p, &t);
        if (is_whole_sum(loops, p, &t)) p->is_whole_sum = p->sum->is_whole_sum = true;
        p->repeats_row = p->adds_rows || (p->role == PORT_INPUT && !p->strides[t.rows_axis] &&
                                          (!t.is_flat || p->is_scalar));
        loops->is_in_place |= p->adds_rows;
    }
}
