/* Runs a nest over a region: its loops, the staging of each tile, its actions and its reducers. */
#include <string.h>

#include "runtime/fusion/nest.h"

/* A port as the loops move through it. */
typedef struct {
    char *data;
    int64_t offset;
    const void *held; /* the tile that its buffer holds */
    int64_t held_rows, held_columns;
} cursor;

typedef struct {
    const nest *loops;
    const region *part;
    reduction_phase phase;
    char *workspace, *state;
    char **slots;
    machine_rows *moving;
    cursor *cursors;
    int64_t index[NEST_AXES], size[NEST_AXES]; /* of the tile, in the whole nest */
} walk;

static size_t most_slots(const nest *loops) {
    return (size_t)loops->port_count + (size_t)loops->operation_count;
}

size_t table_bytes(const nest *loops) {
    return most_slots(loops) * sizeof(char *) +
           (size_t)loops->port_count * (sizeof(machine_rows) + sizeof(cursor));
}

static void open_workspace(walk *w, const nest *loops, char *workspace) {
    w->loops = loops;
    w->workspace = workspace + loops->workspace_offset;
    w->slots = (char **)w->workspace;
    w->moving = (machine_rows *)(w->slots + most_slots(loops));
    w->cursors = (cursor *)(w->moving + loops->port_count);
}

void prepare_workspace(const nest *loops, char *workspace) {
    walk w;
    open_workspace(&w, loops, workspace);
    for (int k = loops->port_count; k < loops->slot_count; k++)
        w.slots[k] = w.workspace + loops->slot_offsets[k];
    for (int k = 0; k < loops->port_count; k++) {
        w.cursors[k].held = NULL;
        const port *p = &loops->ports[k];
        const bool is_written = p->role == PORT_OUTPUT || p->role == PORT_TERMS;
        w.moving[k] =
            (machine_rows){w.workspace, 0, is_written ? w.workspace + p->tail_offset : NULL};
    }
}

/* One row */

/* A machine takes a whole chunk at least, and finds padding past `count`. */
static void run_actions(const walk *w, size_t count) {
    const nest *loops = w->loops;
    for (const action *a = loops->actions; a < loops->actions + loops->action_count; a++) {
        if (a->machine) {
            a->machine->run(&(machine_run){a->program, w->slots, NULL, 0, 1, count, false});
            continue;
        }
        map_run run = {.out = w->slots[loops->values[a->call->out].slot],
                       .count = count,
                       .scalars = a->scalars,
                       .attributes = a->call->attributes};
        for (int k = 0; k < a->call->count; k++)
            run.in[k] = w->slots[loops->values[a->call->in[k]].slot];
        a->call->kernel(&run);
    }
}

static char *element_in_row(const walk *w, int k, int64_t row, size_t column) {
    return w->moving[k].first + row * w->moving[k].row_bytes +
           column * w->loops->ports[k].staging.staged_size;
}

/* Runs `count` columns of some rows, at most a chunk in all, through buffers that hold a whole
 * chunk. */
static void run_tail(const walk *w, int64_t top, int64_t rows, size_t first, size_t count) {
    const nest *loops = w->loops;
    for (int k = 0; k < loops->port_count; k++) {
        const port *p = &loops->ports[k];
        if (p->is_scalar || p->folds || p->role == PORT_REDUCED) continue;
        w->slots[k] = w->workspace + p->tail_offset;
        if (p->role != PORT_INPUT && !p->adds_rows) continue;
        const size_t size = p->staging.staged_size;
        if ((size_t)rows * count < loops->chunk) memset(w->slots[k], 0, loops->chunk * size);
        for (int64_t i = 0; i < rows; i++)
            memcpy(w->slots[k] + (size_t)i * count * size, element_in_row(w, k, top + i, first),
                   count * size);
    }
    run_actions(w, (size_t)rows * count);
    for (int k = 0; k < loops->port_count; k++) {
        const port *p = &loops->ports[k];
        if (p->role != PORT_OUTPUT && (p->role != PORT_TERMS || p->folds)) continue;
        const size_t bytes = count * p->staging.staged_size;
        for (int64_t i = 0; i < rows; i++)
            memcpy(element_in_row(w, k, top + i, first), w->slots[k] + (size_t)i * bytes, bytes);
    }
}

/* Short rows, as a product's narrow tile has, share a chunk unless each has its own scalar or sum.
 */
static int64_t rows_in_a_chunk(const walk *w, size_t columns) {
    const nest *loops = w->loops;
    if (loops->reduces || 2 * columns > loops->chunk) return 1;
    for (int k = 0; k < loops->port_count; k++)
        if (loops->ports[k].is_scalar && w->moving[k].row_bytes) return 1;
    return (int64_t)(loops->chunk / columns);
}

static void run_rows(const walk *w, int64_t rows, size_t columns) {
    const nest *loops = w->loops;
    if (!loops->action_count) return;
    const action *first = loops->actions;
    const machine_run whole = {
        first->program, w->slots, w->moving,         (size_t)loops->port_count,
        (size_t)rows,   columns,  loops->is_in_place};
    if (first->sum_rows && columns >= loops->chunk) {
        first->sum_rows(&whole);
        return;
    }
    for (int k = 0; loops->reduces && k < loops->port_count; k++)
        if (loops->ports[k].adds_rows)
            memset(w->moving[k].first, 0, columns * loops->ports[k].staging.staged_size);
    if (columns >= loops->chunk && loops->action_count == 1 && first->machine) {
        first->machine->run(&whole);
        return;
    }
    const size_t tail = loops->is_in_place || columns < loops->chunk ? columns % loops->chunk : 0;
    const int64_t together = rows_in_a_chunk(w, columns);
    for (int64_t row = 0; row < rows; row += together) {
        for (int k = 0; k < loops->port_count; k++) w->slots[k] = element_in_row(w, k, row, 0);
        if (columns > tail) run_actions(w, columns - tail);
        if (tail) run_tail(w, row, least(together, rows - row), columns - tail, tail);
    }
}

/* One tile */

static matrix stored_tile(const walk *w, int k) {
    const port *p = &w->loops->ports[k];
    return (matrix){w->cursors[k].data +
                        w->cursors[k].offset * (int64_t)dtype_size(p->staging.stored),
                    p->strides[w->loops->rows_axis], p->strides[w->loops->columns_axis]};
}

static void aim(const walk *w, int k, void *first, ptrdiff_t row_bytes) {
    w->moving[k].first = first;
    w->moving[k].row_bytes = row_bytes;
}

static void open_port(const walk *w, int k, int64_t rows, int64_t columns) {
    const port *p = &w->loops->ports[k];
    const ptrdiff_t size = (ptrdiff_t)p->staging.staged_size;
    if (!p->is_staged) {
        const matrix tile = stored_tile(w, k);
        aim(w, k, tile.data, tile.row_stride * size);
        return;
    }
    if (p->is_whole_sum) {
        aim(w, k, stored_tile(w, (int)(p->sum - w->loops->ports)).data, 0);
        return;
    }
    columns = p->is_scalar ? 1 : folded_length(p, columns);
    if (p->repeats_row) rows = 1;
    aim(w, k, w->workspace + p->buffer_offset, p->repeats_row ? 0 : columns * size);
    if (p->role != PORT_INPUT) return;
    const matrix tile = stored_tile(w, k);
    cursor *c = &w->cursors[k];
    if (c->held == tile.data && rows <= c->held_rows && columns == c->held_columns) return;
    stage_in(&p->staging, &(matrix){w->moving[k].first, columns, 1}, &tile, (size_t)rows,
             (size_t)columns);
    c->held = tile.data;
    c->held_rows = rows;
    c->held_columns = columns;
}

static reduce_state state_of(const walk *w, const port *p) {
    return (reduce_state){w->state + p->state_offset, w->loops->capacity};
}

static void note_overflow(const port *p, const void *sums, size_t count) {
    const tn_dtype wide = computing_dtype(p->staging.stored);
    if (p->overflowed && !reduce_slots[wide].are_finite(sums, count, wide)) *p->overflowed = true;
}

static void feed_reducer(const walk *w, const port *p, int64_t rows, int64_t columns) {
    const nest *loops = w->loops;
    const machine_rows *terms = &w->moving[p->terms];
    const port *source = &loops->ports[p->terms];
    if (p->is_whole_sum) {
        note_overflow(p, terms->first, (size_t)columns);
        return;
    }
    if (source->adds_rows) rows = 1;
    columns = folded_length(source, columns);
    const ptrdiff_t stride =
        source->is_staged && !source->repeats_row ? columns : source->strides[loops->rows_axis];
    const bool by_rows = has_axis(loops->reduced, loops->columns_axis);
    reduce_block block = {terms->first, (size_t)rows, (size_t)columns, rows > 1 ? stride : columns,
                          0};
    /* Only argmax and argmin care for positions, and they reduce one axis. */
    for (int axis = 0; axis < loops->rank; axis++)
        block.position += has_axis(loops->reduced, axis) ? w->index[axis] : 0;
    if (!by_rows || !has_axis(loops->reduced, loops->rows_axis)) {
        (by_rows ? p->reducer->rows : p->reducer->columns)(state_of(w, p), &block);
        return;
    }
    const int64_t runs = stride == columns ? 1 : rows;
    block.rows = 1;
    block.columns = (size_t)(runs == 1 ? rows * columns : columns);
    block.row_stride = (ptrdiff_t)block.columns;
    for (int64_t run = 0; run < runs; run++) {
        block.data = terms->first + run * terms->row_bytes;
        p->reducer->rows(state_of(w, p), &block);
    }
}

static void run_tile(const walk *w) {
    const nest *loops = w->loops;
    const int64_t rows = w->size[loops->rows_axis];
    const int64_t columns = w->size[loops->columns_axis];
    for (int k = 0; k < loops->port_count; k++)
        if (loops->ports[k].role != PORT_REDUCED) open_port(w, k, rows, columns);
    if (loops->is_flat && columns == loops->tile_columns)
        run_rows(w, 1, (size_t)(rows * columns));
    else
        run_rows(w, rows, (size_t)columns);
    for (int k = 0; k < loops->port_count; k++) {
        const port *p = &loops->ports[k];
        if (p->role == PORT_REDUCED) feed_reducer(w, p, rows, columns);
        if (p->role != PORT_OUTPUT || !p->is_staged) continue;
        const matrix tile = stored_tile(w, k);
        stage_out(&p->staging, &tile, &(matrix){w->moving[k].first, columns, 1}, (size_t)rows,
                  (size_t)columns);
    }
}

/* The loops */

static void finish_reducer(const walk *w, int k, int axis, size_t outputs) {
    const nest *loops = w->loops;
    const port *p = &loops->ports[k];
    const reduce_state state = state_of(w, p);
    for (int64_t task = 1; task < w->phase.merges; task++)
        p->reducer->merge(
            state,
            (reduce_state){(char *)state.data + (size_t)task * w->phase.merge_step, state.capacity},
            outputs);
    if (!w->phase.finishes) return;
    const matrix out = {stored_tile(w, k).data, 0, outputs > 1 ? p->strides[axis] : 1};
    const bool is_direct = !p->staging.convert && out.column_stride == 1;
    char *buffer = w->workspace + p->buffer_offset;
    p->reducer->finish(is_direct ? out.data : buffer, state, outputs, reduced_length(loops));
    note_overflow(p, is_direct ? out.data : buffer, outputs);
    if (!is_direct) stage_out(&p->staging, &out, &(matrix){buffer, 0, 1}, 1, outputs);
}

static bool has_reducer(const port *p) { return p->role == PORT_REDUCED && !p->is_whole_sum; }

static void run_loop(walk *w, int depth);

/* The loops along reduced axes, for one tile of outputs. */
static void run_reductions(walk *w) {
    const nest *loops = w->loops;
    const int axis =
        has_axis(loops->reduced, loops->columns_axis) ? loops->rows_axis : loops->columns_axis;
    const size_t outputs = has_axis(loops->reduced, axis) ? 1 : (size_t)w->size[axis];
    for (const port *p = loops->ports; w->phase.starts && p < loops->ports + loops->port_count; p++)
        if (has_reducer(p)) p->reducer->start(state_of(w, p), outputs);
    if (!w->phase.merges) run_loop(w, loops->kept_loops);
    for (int k = 0; k < loops->port_count; k++)
        if (has_reducer(&loops->ports[k])) finish_reducer(w, k, axis, outputs);
    if (w->phase.shared) w->state += loops->state_bytes;
}

static void enter_loop(walk *w, int depth) {
    if (depth == w->loops->kept_loops)
        run_reductions(w);
    else if (depth == w->loops->loop_count)
        run_tile(w);
    else
        run_loop(w, depth);
}

static void advance(const walk *w, int axis, int64_t distance) {
    for (int k = 0; k < w->loops->port_count; k++)
        w->cursors[k].offset += distance * w->loops->ports[k].strides[axis];
}

static void run_loop(walk *w, int depth) {
    const nest *loops = w->loops;
    const int axis = loops->order[depth];
    const int64_t extent = w->part->extents[axis];
    const int64_t step = tile_step(loops, axis);
    int64_t done = 0;
    for (;; done += step) {
        w->index[axis] = w->part->first[axis] + done;
        w->size[axis] = least(step, extent - done);
        enter_loop(w, depth + 1);
        if (done + step >= extent) break;
        advance(w, axis, step);
    }
    if (done) advance(w, axis, -done);
}

void run_region(const nest *loops, const region *part, char *workspace, reduction_phase phase) {
    walk w;
    open_workspace(&w, loops, workspace);
    w.part = part;
    w.phase = phase;
    w.state = phase.shared ? phase.shared : w.workspace + loops->own_state_offset;
    memcpy(w.index, part->first, sizeof w.index);
    for (int k = 0; k < loops->port_count; k++) {
        const port *p = &loops->ports[k];
        cursor *c = &w.cursors[k];
        c->data = p->is_block_buffer ? part->buffers + p->block_offset : p->data;
        c->offset = 0;
        for (int axis = 0; !p->is_block_buffer && axis < loops->rank; axis++)
            c->offset += part->first[axis] * p->strides[axis];
        if (p->is_block_buffer) c->held = NULL;
    }
    enter_loop(&w, 0);
}
