/* The GEMM microkernel: a tile of C stays in registers while each step of K adds the outer product
 * of a column of A, broadcast, and a row of B. Every strategy but the dot products is loops around
 * it, and differs in the tile's shape and in where A and B lie. */
#ifndef KERNELS_MATMUL_MICROKERNEL_H
#define KERNELS_MATMUL_MICROKERNEL_H

#include "kernels/loops/ahead.h"
#include "kernels/matmul/blocks.h"
#include "kernels/simd/broadcast.h"
#include "kernels/simd/bytes.h"
#include "kernels/simd/opaque.h"

/* The usual tile is MR by NR: its sums, a row of B and an element of A fill the registers. */
enum { MR = 6, NR_VECTORS = VECTOR_REGISTERS / 8, NR = NR_VECTORS * LANES, MOST_TILE_ROWS = 8 };

/* Whether loading part of a vector is as quick as loading all of it. */
#define HAS_MASKED_LOADS (HAS_MASKED_ACCESS || (VECTOR_BYTES == 32 && LANE_BITS >= 32))

#if LANE_IS_FLOAT
#define multiply_add vfma
#else
INLINE vec multiply_add(vec a, vec b, vec c) { return times(a, b) + c; }
#endif

/* What a lane of A and of B holds. Narrow elements go two or four steps of K to a 32-bit lane.
 * Bytes are unsigned in A and signed in B. They are small if two products add up within 16 bits.
 * The last two are the parts of a product of 64-bit integers. */
typedef enum {
    ONE_ELEMENT,
    TWO_WORDS,
    TWO_BF16,
    FOUR_BYTES,
    FOUR_SMALL_BYTES,
    LOW_HALVES,
    CROSSED_HALVES
} lane_contents;

/* Without a 64-bit multiply, a b = a0 b0 + 2^32 (a0 b1 + a1 b0) mod 2^64, from the 32-bit halves. A
 * tile first sums the cross terms over all of K, in 32-bit lanes, and then adds the products of the
 * low halves. */
#define MULTIPLIES_BY_HALVES (!LANE_IS_FLOAT && LANE_BITS == 64 && VECTOR_BYTES == 32)

INLINE vec add_lane_products(vec a, vec b, vec sums, lane_contents contents) {
    if (contents == FOUR_BYTES) return (vec)add_byte_dots((i32v)sums, (u8v)a, (i8v)b);
    if (contents == FOUR_SMALL_BYTES)
        return sums + (vec)add_word_pairs(multiply_byte_pairs((u8v)a, (i8v)b));
    if (contents == LOW_HALVES) return sums + (vec)multiply_halves((u64v)a, (u64v)b);
    if (contents == CROSSED_HALVES) return (vec)((u32v)sums + (u32v)a * (u32v)b);
    if (contents == TWO_BF16) return (vec)add_bf16_dots((u32v)sums, (u16v)a, (u16v)b);
    return multiply_add(a, b, sums);
}

/* The same for TWO_WORDS, and a row of vectors. All products come before their sums, which Zen 3
 * spreads better over its units. */
INLINE void add_word_row(vec *sums, vec a, const vec *b, int vectors) {
    vec products[4];
    UNROLLED for (int j = 0; j < vectors; j++) products[j] =
        opaque((vec)add_word_products((u32v){0}, (i16v)a, (i16v)b[j]));
    UNROLLED for (int j = 0; j < vectors; j++) sums[j] = opaque(sums[j] + products[j]);
}

/* Constant after inlining, except for addresses, and the counts of lanes at an edge of C. */
typedef struct {
    int rows, vectors;
    size_t c_lanes, b_lanes; /* of a row's last vector; a packed B is padded, and has all */
    ptrdiff_t b_ahead;       /* each step prefetches this far on in B, unless it is 0 */
    int fixed_k;             /* unless 0, K itself, for an A with contiguous rows */
    lane_contents contents;
    bool walks; /* each step of K prefetches at the address `walk`, and adds `walk_bytes` to it */
    uintptr_t walk, walk_bytes;
} tile_shape;

INLINE tile_shape shape_of(int rows, int vectors, size_t lanes) {
    return (tile_shape){rows,  vectors, lanes, HAS_MASKED_LOADS ? lanes : LANES, 0, 0, ONE_ELEMENT,
                        false, 0,       0};
}

/* C = A B + addend, for one tile. Rows of all but A are contiguous. */
typedef struct {
    size_t k;
    matrix a, b, c, addend;
} tile;

typedef vec tile_sums[MOST_TILE_ROWS][NR_VECTORS];

INLINE tile leftmost_tile(const matrix_product *p, size_t top) {
    const matrix addend = addend_of(p);
    return (tile){p->k, from_corner(p->a, top, 0), p->b, from_corner(p->c, top, 0),
                  addend.data ? from_corner(addend, top, 0) : addend};
}

INLINE void step_right(tile *t, ptrdiff_t in_b, ptrdiff_t columns) {
    t->b.data = (lane *)t->b.data + in_b;
    t->c.data = (lane *)t->c.data + columns;
    if (t->addend.data) t->addend.data = (lane *)t->addend.data + columns;
}

INLINE vec load_lanes(const lane *from, size_t count) {
    if (__builtin_constant_p(count) && count == LANES) return load(from);
    return (vec)load_partial(from, count, sizeof(lane));
}

#ifdef load_half_b
static __attribute__((noinline)) vec load_last_halves(const b_element *from, size_t count) {
    u16 padded[LANES] = {0};
    memcpy(padded, from, count * sizeof *from);
    return load_half_b(padded);
}
#endif

INLINE vec load_b(const b_element *from, size_t count) {
#ifdef load_half_b
    return count == LANES ? load_half_b(from) : load_last_halves(from, count);
#else
    return load_lanes(from, count);
#endif
}

INLINE const b_element *next_b_row(const b_element *b, ptrdiff_t stride) {
    return (const b_element *)opaque_pointer((const lane *)(b + stride));
}

/* One step of K. With a pointer to each half of A's column, the rows' offsets fit in registers. */
INLINE void add_outer_product(tile_sums sums, const lane *upper, const lane *lower,
                              ptrdiff_t row_stride, const b_element *b, tile_shape shape) {
    const int half = (shape.rows + 1) / 2;
    vec row[NR_VECTORS];
    UNROLLED for (ptrdiff_t j = 0; j < shape.vectors; j++) {
        if (shape.b_ahead && j * LANES * sizeof *b % LINE_BYTES == 0)
            prefetch((const lane *)(b + j * LANES), shape.b_ahead);
        row[j] = opaque(load_b(b + j * LANES, j + 1 < shape.vectors ? LANES : shape.b_lanes));
        if (shape.contents == CROSSED_HALVES)
            row[j] = opaque((vec)((u64v)row[j] << 32 | (u64v)row[j] >> 32));
    }
    UNROLLED for (ptrdiff_t i = 0; i < shape.rows; i++) {
        const vec factor = broadcast((i < half ? upper : lower) + i % half * row_stride);
        if (shape.contents == TWO_WORDS) {
            add_word_row(sums[i], factor, row, shape.vectors);
            continue;
        }
        UNROLLED for (int j = 0; j < shape.vectors; j++) sums[i][j] =
            opaque(add_lane_products(factor, row[j], sums[i][j], shape.contents));
    }
}

INLINE void take_step(tile_sums sums, const lane **upper, const lane **lower, const b_element **b,
                      tile t, tile_shape *shape) {
    if (shape->walks)
        __builtin_prefetch((const void *)shape->walk); /* NOLINT(performance-no-int-to-ptr) */
    shape->walk += shape->walk_bytes;
    add_outer_product(sums, *upper, *lower, t.a.row_stride, *b, *shape);
    *upper = opaque_pointer(*upper + t.a.column_stride);
    *lower = opaque_pointer(*lower + t.a.column_stride);
    *b = next_b_row(*b, t.b.row_stride);
}

INLINE void add_all_steps(tile_sums sums, tile t, tile_shape shape) {
    const b_element *b = t.b.data;
    const lane *upper = t.a.data;
    const lane *lower = at(t.a, shape.rows > 1 ? (shape.rows + 1) / 2 : 0, 0);
    UNROLLED for (int k = 0; k < shape.fixed_k; k++, b = next_b_row(b, t.b.row_stride))
        add_outer_product(sums, upper + k, lower + k, t.a.row_stride, b, shape);
    /* Unrolling pays where the multiply-adds would be held up by the loop, and not by each other.
     */
    size_t k = shape.fixed_k ? 0 : t.k;
    if (LANE_IS_FLOAT && shape.rows * shape.vectors >= 8) {
        GCC_UNROLLS(4) for (; k > 0; k--) take_step(sums, &upper, &lower, &b, t, &shape);
    } else {
        for (; k > 0; k--) take_step(sums, &upper, &lower, &b, t, &shape);
    }
}

/* The sums start at zero and meet the addend last, so a block of K rounds alike in every tile. The
 * opaque values keep compilers from reordering the chains and from inventing more pointers. */
INLINE void microkernel(tile t, tile_shape shape) {
    tile_sums sums;
    UNROLLED for (int i = 0; i < shape.rows; i++) {
        UNROLLED for (int j = 0; j < shape.vectors; j++) sums[i][j] = (vec){0};
    }
    if (MULTIPLIES_BY_HALVES) {
        shape.contents = CROSSED_HALVES;
        add_all_steps(sums, t, shape);
        UNROLLED for (int i = 0; i < shape.rows; i++) {
            UNROLLED for (int j = 0; j < shape.vectors; j++) sums[i][j] =
                (vec)(((u64v)sums[i][j] + ((u64v)sums[i][j] >> 32)) << 32);
        }
        shape.contents = LOW_HALVES;
    }
    add_all_steps(sums, t, shape);
    const lane *addend = t.addend.data;
    UNROLLED for (int i = 0; i < shape.rows; i++) {
        if (!t.addend.data) break;
        if (i) addend = opaque_pointer(addend + t.addend.row_stride);
        UNROLLED for (ptrdiff_t j = 0; j < shape.vectors; j++) sums[i][j] +=
            load_lanes(addend + j * LANES, j + 1 < shape.vectors ? LANES : shape.c_lanes);
    }
    lane *c = t.c.data;
    UNROLLED for (int i = 0; i < shape.rows; i++) {
        if (i) c = (lane *)opaque_pointer(c + t.c.row_stride);
        UNROLLED for (ptrdiff_t j = 0; j < shape.vectors; j++)
            store_first(c + j * LANES, sums[i][j], j + 1 < shape.vectors ? LANES : shape.c_lanes);
    }
}

/* Integer sums wait on no multiplication, so their last rows go one by one, which saves code. A
 * file may ask for tiles of every height all the same. */
#ifndef HAS_EVERY_HEIGHT
#define HAS_EVERY_HEIGHT LANE_IS_FLOAT
#endif

/* The rows of the next tile. Two even tiles beat a full one and a sliver. */
INLINE size_t next_rows(size_t remaining, size_t most) {
    if (!HAS_EVERY_HEIGHT) return remaining < most ? 1 : most;
    return remaining <= most ? remaining : smaller(most, (remaining + 1) / 2);
}

/* Runs the statement with ROWS as a constant equal to `rows`, a count that next_rows can give. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define CASE_OF_ROWS(count, most, statement)                                                       \
    case count: {                                                                                  \
        enum { ROWS = (count) };                                                                   \
        if (ROWS == 1 || ROWS == (int)(most) || (HAS_EVERY_HEIGHT && ROWS < (int)(most)))          \
            statement;                                                                             \
        break;                                                                                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define WITH_CONSTANT_ROWS(rows, most, statement)                                                  \
    switch (rows) {                                                                                \
        CASE_OF_ROWS(1, most, statement)                                                           \
        CASE_OF_ROWS(2, most, statement)                                                           \
        CASE_OF_ROWS(3, most, statement)                                                           \
        CASE_OF_ROWS(4, most, statement)                                                           \
        CASE_OF_ROWS(5, most, statement)                                                           \
        CASE_OF_ROWS(6, most, statement)                                                           \
    default: break;                                                                                \
    }

#endif
