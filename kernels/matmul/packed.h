/* The general strategy, after Goto and BLIS, with A and B in each other's places since C is
 * row-major: a KC by NC block of B is packed and stays in L2, while MR rows of A at a time stay in
 * L1 and sweep across it. A is packed only if it is column-major, and a small B not at all. */
#ifndef KERNELS_MATMUL_PACKED_H
#define KERNELS_MATMUL_PACKED_H

#include "kernels/matmul/lookahead.h"
#include "kernels/matmul/packing.h"
#include "kernels/tuning.h"

_Static_assert((MOST_NC_BYTES + MC * sizeof(lane)) * MOST_KC <= PRODUCT_SCRATCH_BYTES, "scratch");
_Static_assert(MOST_SWAPPED_ROWS * sizeof(double) <= MOST_NC_BYTES, "scratch");

/* A row of tiles of C, `n` columns long. */
typedef struct {
    tile first;
    size_t n;
    ptrdiff_t panel_stride; /* from one tile's B to the next's */
    lookahead *ahead;
} tile_row;

/* A tile that takes long enough prefetches its part of C, and its share of the next rows of A. */
INLINE void sweep_with(const tile_row *row, int rows) {
    tile t = row->first;
    const bool prefetches = rows > MR / 2 && t.k >= tuned_gemm_prefetch_least_k;
    size_t left = 0;
    for (; left + NR <= row->n; left += NR) {
        UNROLLED for (int i = 0; i < rows; i++) if (prefetches) {
            prefetch_span(at(t.c, i, 0), 0, NR);
            if (t.a.column_stride == 1 && left < t.k)
                prefetch_span(t.a.data, (rows + i) * t.a.row_stride + (ptrdiff_t)left, NR);
        }
        microkernel(t, shape_of(rows, NR_VECTORS, LANES));
        if (left + NR == row->n) return;
        if (rows > MR / 2) look_ahead(row->ahead);
        step_right(&t, row->panel_stride, NR);
    }
    const size_t vectors = (row->n - left + LANES - 1) / LANES, last = (row->n - 1) % LANES + 1;
    UNROLLED for (int count = 1; count <= NR_VECTORS; count++) if (vectors == (size_t)count)
        microkernel(t, shape_of(rows, count, last));
}

static __attribute__((noinline)) void sweep(const tile_row *row, size_t rows) {
    WITH_CONSTANT_ROWS(rows, MR, sweep_with(row, ROWS))
    look_ahead(row->ahead);
}

/* The macrokernel: the rows of A from `top` on against one block of B, whose micro-panels are
 * `panel_stride` apart. A is packed only if `packed_a` is given. */
static void multiply_block(const matrix_product *p, size_t top, ptrdiff_t panel_stride,
                           lane *packed_a, lookahead *ahead) {
    for (size_t rows = 0; top < p->m; top += rows) {
        rows = next_rows(p->m - top, MR);
        tile_row row = {leftmost_tile(p, top), p->n, panel_stride, ahead};
        if (packed_a && rows == MR && top % MR == 0) {
            if (top % MC == 0) pack_a(packed_a, row.first.a, smaller(MC, p->m - top) / MR, p->k);
            row.first.a = (matrix){packed_a + top % MC * p->k, 1, MR};
        }
        sweep(&row, rows);
    }
}

/* Whether all of B stays in L1. */
INLINE bool has_small_b(const matrix_product *p) {
    return p->k * p->whole_n * sizeof(lane) <= SMALL_MATRIX_BYTES;
}

/* Whether the microkernel can read B where it lies. */
INLINE bool can_leave_b(const matrix_product *p) {
    return p->b.column_stride == 1 && (HAS_MASKED_LOADS || p->n % LANES == 0);
}

/* Packing does not pay for a B that stays in L1 anyway, nor for a compact one and few rows of A. */
INLINE bool should_leave_b(const matrix_product *p) {
    const size_t row_bytes = (size_t)p->b.row_stride * sizeof(lane);
    return can_leave_b(p) && (has_small_b(p) || (row_bytes <= tuned_gemm_unpacked_row_bytes &&
                                                 p->m <= tuned_gemm_unpacked_most_m));
}

/* Even blocks of K, so that the last is no sliver. */
INLINE size_t kc_for(size_t k) {
    if (k <= tuned_gemm_kc) return k;
    const size_t blocks = (k + tuned_gemm_kc - 1) / tuned_gemm_kc;
    return (k + blocks - 1) / blocks;
}

/* Whether A is so much smaller than a column-major B that it should be the one to be packed. */
INLINE bool should_swap(const matrix_product *p) {
    return LANE_IS_FLOAT && p->b.row_stride == 1 && p->m <= tuned_gemm_swapped_most_m &&
           p->n >= 3 * p->m && p->k > 64 && (0 - p->m) % LANES < 8;
}

/* A row of tiles, through all their blocks of K. The first of each block prefetches the next rows
 * of A, if they follow these without a gap. */
INLINE void sweep_through_k(tile whole, size_t rows, size_t n, size_t kc, lookahead *ahead) {
    tile_shape shape = shape_of(MR, NR_VECTORS, LANES);
    shape.walks = true;
    shape.walk = (uintptr_t)whole.a.data + MR * (uintptr_t)whole.a.row_stride * sizeof(lane);
    shape.walk_bytes = MR * sizeof(lane);
    for (size_t pc = 0; pc < whole.k; pc += kc, shape.walk += kc * shape.walk_bytes) {
        const size_t k = smaller(kc, whole.k - pc);
        const matrix panels = from_corner(whole.b, pc * ((n + NR - 1) / NR), 0);
        tile_row row = {
            {k, from_corner(whole.a, 0, pc), panels, whole.c, pc ? whole.c : whole.addend},
            n,
            (ptrdiff_t)k * NR,
            ahead};
        if (rows == MR && n >= NR) {
            microkernel(row.first, shape);
            if (n == NR) continue;
            step_right(&row.first, row.panel_stride, NR);
            row.n -= NR;
        }
        sweep(&row, rows);
    }
}

/* C' = B' A', with the same additions. A few columns of B at a time stream past as much of A as
 * fits in L2, and their results are transposed into C. */
static void multiply_swapped(const matrix_product *p, lane *scratch, lookahead *ahead) {
    enum { COLUMNS = 8 * MR, ROOM = MOST_NC_BYTES * MOST_KC / sizeof(lane) };
    const size_t kc = kc_for(p->k), width = (p->m + NR - 1) / NR * NR;
    const size_t depth = ROOM / width / kc * kc;
    const matrix sums = {scratch + ROOM, (ptrdiff_t)width, 1};
    for (size_t deep = 0; deep < p->k; deep += depth) {
        const matrix_product block = block_of(p, deep, depth, 0, p->n);
        const matrix addend = addend_of(&block);
        for (size_t pc = 0; pc < block.k; pc += kc)
            pack_b(scratch + pc * width, transposed(from_corner(block.a, 0, pc)),
                   smaller(kc, block.k - pc), p->m);
        for (size_t left = 0; left < p->n; left += COLUMNS) {
            const size_t columns = smaller(COLUMNS, p->n - left);
            if (addend.data) {
                const matrix from = transposed(from_corner(addend, 0, left));
                copy_slots[LANE_DTYPE].tile(&sums, &from, columns, p->m);
            }
            for (size_t j = 0, rows = 0; j < columns; j += rows) {
                rows = next_rows(columns - j, MR);
                const matrix c = from_corner(sums, j, 0);
                const tile t = {block.k,
                                transposed(from_corner(block.b, 0, left + j)),
                                {scratch, NR, 1},
                                c,
                                addend.data ? c : addend};
                sweep_through_k(t, rows, (p->m + LANES - 1) / LANES * LANES, kc, ahead);
            }
            const matrix to = from_corner(p->c, 0, left), from = transposed(sums);
            copy_slots[LANE_DTYPE].tile(&to, &from, p->m, columns);
        }
    }
}

static void multiply_packed(const matrix_product *p, lane *scratch, lookahead *ahead) {
    if (should_swap(p)) {
        multiply_swapped(p, scratch, ahead);
        return;
    }
    /* A shallow product is bound by writing C, which goes faster in long rows. */
    const size_t kc = kc_for(p->k), widening = 8 * kc <= MOST_KC ? 8 : 1;
    const size_t nc = widening * tuned_gemm_nc_bytes / sizeof(lane);
    const bool packs_b = !should_leave_b(p);
    const bool packs_a = p->a.row_stride == 1 && p->a.column_stride > 2 * MR &&
                         p->n >= tuned_gemm_pack_a_least_panels * NR;
    for (size_t jc = 0; jc < p->n; jc += nc) {
        for (size_t pc = 0; pc < p->k; pc += kc) {
            matrix_product block = block_of(p, pc, kc, jc, nc);
            if (packs_b) {
                pack_b(scratch + kc * MC, block.b, block.k, block.n);
                block.b = (matrix){scratch + kc * MC, NR, 1};
            }
            multiply_block(&block, 0, packs_b ? (ptrdiff_t)block.k * NR : NR,
                           packs_a ? scratch : NULL, ahead);
        }
    }
}

#endif
