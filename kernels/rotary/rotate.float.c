#include "kernels/rotary/slots.h"
#include "kernels/simd/vector.h"

typedef struct {
    lane *out;
    const lane *x, *cosines, *sines;
    size_t pairs;
    lane direction;
} row;

typedef struct {
    vec first, second;
} pair;

INLINE pair rotated(const row *r, size_t at, size_t count, vec a, vec b) {
    const vec c = load_first(r->cosines + at, count, 0);
    const vec s = load_first(r->sines + at, count, 0) * r->direction;
    return (pair){vfma(a, c, -(b * s)), vfma(b, c, a * s)};
}

/* These turn `count` pairs from `at` on, at most LANES. */
INLINE void rotate_halves(const row *r, size_t at, size_t count) {
    const pair p = rotated(r, at, count, load_first(r->x + at, count, 0),
                           load_first(r->x + r->pairs + at, count, 0));
    store_first(r->out + at, p.first, count);
    store_first(r->out + r->pairs + at, p.second, count);
}

INLINE void rotate_neighbours(const row *r, size_t at, size_t count) {
    const size_t in_low = smaller(LANES, 2 * count), in_high = 2 * count - in_low;
    const vec low = load_first(r->x + 2 * at, in_low, 0);
    const vec high = in_high ? load_first(r->x + 2 * at + LANES, in_high, 0) : low;
    const pair p =
        rotated(r, at, count, SHUFFLE(low, high, EVEN_LANES), SHUFFLE(low, high, ODD_LANES));
    store_first(r->out + 2 * at, SHUFFLE(p.first, p.second, FIRST_PAIRS), in_low);
    if (in_high)
        store_first(r->out + 2 * at + LANES, SHUFFLE(p.first, p.second, LAST_PAIRS), in_high);
}

INLINE lane *row_of(matrix m, size_t i) { return (lane *)m.data + (ptrdiff_t)i * m.row_stride; }

INLINE void each_row(const rotary_block *block, void (*turn)(const row *, size_t, size_t)) {
    const rotary_block b = *block;
    for (size_t i = 0; i < b.rows; i++) {
        const row r = {row_of(b.out, i),   row_of(b.x, i), row_of(b.cosines, i),
                       row_of(b.sines, i), b.pairs,        b.inverse ? -1 : 1};
        size_t at = 0;
        for (; at + LANES <= b.pairs; at += LANES) turn(&r, at, LANES);
        if (at < b.pairs) turn(&r, at, b.pairs - at);
        if (b.depth > 2 * b.pairs && r.out != r.x)
            memcpy(r.out + 2 * b.pairs, r.x + 2 * b.pairs, (b.depth - 2 * b.pairs) * sizeof(lane));
    }
}

static void rotate(const rotary_block *b) {
    if (b->neighbours)
        each_row(b, rotate_neighbours);
    else
        each_row(b, rotate_halves);
}

PROVIDE_KERNELS(dtype) { rotary_slots[dtype].rotate = rotate; }
