/* Products of bf16 on the processor's dot products, which take two steps of K to a 32-bit lane.
 *
 * Those instructions read and write subnormals as 0. So they get only factors that are 0 or at
 * least 2^-56 in magnitude. These are multiples of 2^-63, every product and sum is a multiple of
 * 2^-126, and none is subnormal. */
#include "kernels/matmul/microkernel.h"

#if MAY_HAVE_BF16_DOTS

enum {
    LEAST_FACTOR = (127 - 56) << 23,
    ROW_LANES = MOST_KC / 2 + LINE_LANES, /* so that rows of A fall into different cache sets */
};

typedef struct {
    lane panels[MOST_KC / 2 * MOST_BF16_SIDE], rows[(MOST_BF16_SIDE + MR) * ROW_LANES];
} workspace;
_Static_assert(sizeof(workspace) <= PRODUCT_SCRATCH_BYTES, "scratch");

/* Those of the first `count` floats that there are, as bits. `least` falls to just below the
 * smallest magnitude that is not 0. */
INLINE vec load_factors(const lane *from, size_t at, size_t count, vec *least) {
    if (at >= count) return splat(0);
    const vec x = load_first(from + at, smaller(LANES, count - at), 0);
    *least = lesser(*least, (x & 0x7fffffff) - 1);
    return x;
}

/* x86 adds the product of the upper halves first. */
INLINE vec pair_of(vec earlier, vec later) { return earlier | later >> 16; }

/* Pads both operands to whole tiles. Returns whether no factor is too small. */
static bool pack_pairs(workspace *space, const matrix_product *p, size_t steps) {
    vec least = splat(UINT32_MAX);
    for (size_t i = 0; i < (p->m + MR - 1) / MR * MR; i++) {
        const lane *row = at(p->a, smaller(i, p->m - 1), 0);
        for (size_t k = 0; k < steps; k += LANES) {
            const vec first = load_factors(row, 2 * k, p->k, &least);
            const vec second = load_factors(row, 2 * k + LANES, p->k, &least);
            store(space->rows + i * ROW_LANES + k,
                  pair_of(SHUFFLE(first, second, EVEN_LANES), SHUFFLE(first, second, ODD_LANES)));
        }
    }
    for (size_t k = 0; k < steps; k++) {
        const lane *earlier = at(p->b, 2 * k, 0),
                   *later = at(p->b, smaller(2 * k + 1, p->k - 1), 0);
        for (size_t j = 0; j < (p->n + NR - 1) / NR * NR; j += LANES)
            store(space->panels + (j / NR * steps + k) * NR + j % NR,
                  pair_of(load_factors(earlier, j, p->n, &least),
                          load_factors(later, j, 2 * k + 1 < p->k ? p->n : 0, &least)));
    }
    return !any((mask)(least < LEAST_FACTOR - 1));
}

static void deliver_tile(const matrix_product *p, const lane *sums, size_t top, size_t left) {
    const matrix addend = addend_of(p);
    for (size_t i = 0; i < smaller(MR, p->m - top); i++) {
        for (size_t j = 0; j < smaller(NR, p->n - left); j += LANES) {
            const size_t count = smaller(LANES, p->n - left - j);
            f32v sum = (f32v)load(sums + i * NR + j);
            if (addend.data) sum += (f32v)load_first(at(addend, top + i, left + j), count, 0);
            store_first(at(p->c, top + i, left + j), (vec)sum, count);
        }
    }
}

static bool multiply_by_bf16_dots(const matrix_product *p, void *scratch) {
    workspace *space = scratch;
    const size_t steps = (p->k + 1) / 2;
    if (p->m < MR || 2 * p->n <= NR || !pack_pairs(space, p, steps)) return false;
    tile_shape shape = shape_of(MR, NR_VECTORS, LANES);
    shape.contents = TWO_BF16;
    for (size_t left = 0; left < p->n; left += NR) {
        for (size_t top = 0; top < p->m; top += MR) {
            lane sums[MR * NR];
            microkernel((tile){.k = steps,
                               .a = {space->rows + top * ROW_LANES, ROW_LANES, 1},
                               .b = {space->panels + left * steps, NR, 1},
                               .c = {sums, NR, 1}},
                        shape);
            deliver_tile(p, sums, top, left);
        }
    }
    return true;
}

#endif

PROVIDE_KERNELS(dtype) {
    (void)dtype;
#if MAY_HAVE_BF16_DOTS
    matmul_slots[TN_BF16].multiply_by_bf16_dots = multiply_by_bf16_dots;
#endif
}
