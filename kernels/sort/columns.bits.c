/* Sorts many lines at once, each in a lane of its own, so that no step shuffles or branches. */
#include "kernels/loops/ahead.h"
#include "kernels/sort/key.h"

enum { RANKED_VECTORS = 4, RANKED_LINES = RANKED_VECTORS * LANES };
enum { INSERTED_LINES = 512 / sizeof(lane) };

/* Fills the last vector up with zeros. */
static __attribute__((noinline)) void read_keys(lane *restrict keys, const lane *restrict from,
                                                size_t count, key_rule rule) {
    store(keys + (count - 1) / LANES * LANES, splat(0));
    for (size_t j = 0; j < count; j++) keys[j] = (lane)key_of(from[j], rule);
}

INLINE mask is_before(vec a, vec b) { return (ivec)a < (ivec)b; }

/* An element's place is the number of those that go before it. Earlier ones win ties. */
INLINE void rank_row(lane *ranks, const lane *keys, size_t row, size_t length) {
    vec own[RANKED_VECTORS];
    ivec rank[RANKED_VECTORS];
    UNROLLED for (size_t k = 0; k < RANKED_VECTORS; k++) {
        own[k] = load(keys + row * RANKED_LINES + k * LANES);
        rank[k] = (ivec)splat((lane)row);
    }
    for (size_t i = 0; i < row; i++) {
        UNROLLED for (size_t k = 0; k < RANKED_VECTORS; k++) rank[k] +=
            is_before(own[k], load(keys + i * RANKED_LINES + k * LANES));
    }
    for (size_t i = row + 1; i < length; i++) {
        UNROLLED for (size_t k = 0; k < RANKED_VECTORS; k++) rank[k] -=
            is_before(load(keys + i * RANKED_LINES + k * LANES), own[k]);
    }
    UNROLLED for (size_t k = 0; k < RANKED_VECTORS; k++) store(ranks + k * LANES, (vec)rank[k]);
}

INLINE void write_place(const sort_columns_block *b, size_t at, size_t step,
                        const lane *restrict from, size_t count) {
    if (b->gives_positions)
        for (size_t j = 0; j < count; j++) ((i64 *)b->to)[at + j * step] = (i64)from[j];
    else
        for (size_t j = 0; j < count; j++) ((lane *)b->to)[at + j * step] = from[j];
}

/* Each lane's item goes to the row of its rank. Few rows are faster to blend into. */
INLINE void place_items(lane *sorted, const lane *items, const lane *ranks, size_t count,
                        size_t kept) {
    if (kept > 2 * LANES) {
        GCC_UNROLLS(4)
        for (size_t j = 0; j < count; j++) sorted[(size_t)ranks[j] * RANKED_LINES + j] = items[j];
        return;
    }
    for (size_t r = 0; r < kept; r++, sorted += RANKED_LINES) {
        UNROLLED for (size_t j = 0; j < RANKED_LINES; j += LANES)
            store(sorted + j,
                  choose((mask)(load(ranks + j) == (lane)r), load(items + j), load(sorted + j)));
    }
}

static void write_places(const sort_columns_block *block, size_t first, size_t count,
                         const lane *sorted, size_t step) {
    const sort_columns_block b = *block;
    for (size_t r = 0; r < b.kept; r++, sorted += step) {
        const size_t at = r * b.to_step + first * b.to_line;
        if (b.to_line == 1)
            write_place(&b, at, 1, sorted, count);
        else
            write_place(&b, at, b.to_line, sorted, count);
    }
}

/* Like the sort of rows, this keeps the signs of zeros, and gives one NaN for all. */
static void by_ranks(const sort_columns_block *block) {
    const sort_columns_block b = *block;
    const key_rule rule = key_rule_of(b.dtype, b.descending);
    _Alignas(VECTOR_BYTES) lane keys[MOST_RANKED * RANKED_LINES],
        sorted[MOST_RANKED * RANKED_LINES];
    _Alignas(VECTOR_BYTES) lane ranks[RANKED_LINES], items[RANKED_LINES];
    memset(sorted, 0, b.kept * sizeof ranks);
    for (size_t first = 0; first < b.lines; first += RANKED_LINES) {
        const size_t count = smaller(RANKED_LINES, b.lines - first);
        const lane *from = (const lane *)b.from + first;
        if (count < RANKED_LINES) memset(keys, 0, b.length * sizeof ranks);
        for (size_t i = 0; i < b.length; i++)
            read_keys(keys + i * RANKED_LINES, from + i * b.from_step, count, rule);
        for (size_t i = 0; i < b.length; i++, from += b.from_step) {
            rank_row(ranks, keys, i, b.length);
            UNROLLED for (size_t j = 0; j < RANKED_LINES; j += LANES)
                store(items + j, splat((lane)i));
            for (size_t j = 0; !b.gives_positions && j < count; j++)
                items[j] = is_nan_element(from[j], rule) ? (lane)HIGHEST_KEY : from[j];
            place_items(sorted, items, ranks, count, b.kept);
        }
        write_places(&b, first, count, sorted, RANKED_LINES);
    }
}

/* The first keys so far of some lines, in order, and where they came from. */
typedef struct {
    _Alignas(VECTOR_BYTES) lane keys[MOST_INSERTED][INSERTED_LINES];
    lane positions[MOST_INSERTED][INSERTED_LINES];
} leaders;

/* Into the `held` places of a vector of lines. From the key's place on, all move down by one, and
 * the last into the next place if there is room. */
INLINE void insert(leaders *l, size_t at, size_t held, bool has_room, vec key, vec position) {
    const vec given = key;
    for (size_t r = 0; r < held; r++) {
        const vec old_key = load(&l->keys[r][at]), old_position = load(&l->positions[r][at]);
        const mask moves = is_before(given, old_key);
        store(&l->keys[r][at], choose(moves, key, old_key));
        store(&l->positions[r][at], choose(moves, position, old_position));
        key = choose(moves, old_key, key);
        position = choose(moves, old_position, position);
    }
    if (!has_room) return;
    store(&l->keys[held][at], key);
    store(&l->positions[held][at], position);
}

/* Element i has a chance of kept / i to be among the first so far. Once that is small for a whole
 * vector, a test pays. */
INLINE void insert_row(leaders *l, const lane *keys, size_t count, size_t i, size_t kept) {
    const vec position = splat((lane)i);
    const bool tests = kept > 1 && i > 2 * LANES * kept;
    if (kept == 1 && i > 0) {
        for (size_t j = 0; j < count; j += LANES) insert(l, j, 1, false, load(keys + j), position);
        return;
    }
    for (size_t j = 0; j < count; j += LANES)
        if (!tests || any(is_before(load(keys + j), load(&l->keys[kept - 1][j]))))
            insert(l, j, smaller(i, kept), i < kept, load(keys + j), position);
}

static void by_insertion(const sort_columns_block *block) {
    enum { ROWS_AHEAD = 4 };
    const sort_columns_block b = *block;
    const key_rule rule = key_rule_of(b.dtype, b.descending);
    leaders l;
    _Alignas(VECTOR_BYTES) lane keys[INSERTED_LINES];
    for (size_t first = 0; first < b.lines; first += INSERTED_LINES) {
        const size_t count = smaller(INSERTED_LINES, b.lines - first);
        for (size_t i = 0; i < b.length; i++) {
            const lane *from = (const lane *)b.from + i * b.from_step + first;
            prefetch_span(from, (ptrdiff_t)(ROWS_AHEAD * b.from_step), INSERTED_LINES);
            read_keys(keys, from, count, rule);
            insert_row(&l, keys, count, i, b.kept);
        }
        write_places(&b, first, count, l.positions[0], INSERTED_LINES);
    }
}

PROVIDE_KERNELS(dtype) {
    sort_slots[dtype].by_ranks = by_ranks;
    sort_slots[dtype].by_insertion = by_insertion;
}
