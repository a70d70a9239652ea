/* The strategy for few rows of A against a large row-major B, GEMV included. B is read once, so it
 * is not packed: a few of its rows at a time stream past, while the sums wait in the cache. */
#ifndef KERNELS_MATMUL_FEW_ROWS_H
#define KERNELS_MATMUL_FEW_ROWS_H

#include "kernels/copy/slots.h"
#include "kernels/matmul/microkernel.h"
#include "kernels/tuning.h"

enum {
    STREAMS = 8,                                    /* rows of B that are read side by side */
    STREAMED_ROWS = VECTOR_REGISTERS > 16 ? MR : 4, /* of a tile */
    STREAM_AHEAD = 2 * LINE_LANES,
    PAGE_BYTES = 4096,
    SUM_COLUMNS = PAGE_BYTES / sizeof(b_element),
    MOST_ROWS = sizeof(b_element) < sizeof(lane) ? MOST_HALF_ROWS : MOST_FEW_ROWS,
    /* Odd numbers of cache lines, so that the rows spread over L1's sets. */
    A_STRIDE = MOST_KC + LINE_LANES,
    SUM_STRIDE = SUM_COLUMNS + (HAS_WIDE_VECTORS ? 9 : 1) * LINE_LANES,
};
_Static_assert(MOST_ROWS *(A_STRIDE + SUM_STRIDE) * sizeof(lane) + PAGE_BYTES <=
                   PRODUCT_SCRATCH_BYTES,
               "scratch");

/* The sums += A B, for the tile at `top`. Constant strides give constant offsets. */
INLINE void add_streamed(const matrix_product *p, size_t top, tile_shape shape) {
    const matrix sums = {(lane *)p->c.data + top * SUM_STRIDE, SUM_STRIDE, 1};
    const matrix a = {(lane *)opaque_pointer((lane *)p->a.data + top * A_STRIDE), A_STRIDE, 1};
    microkernel((tile){p->k, a, p->b, sums, sums}, shape);
}

INLINE tile_shape streamed_shape(int rows, ptrdiff_t ahead, int fixed_k) {
    return (tile_shape){.rows = rows,
                        .vectors = NR_VECTORS,
                        .c_lanes = LANES,
                        .b_lanes = LANES,
                        .b_ahead = ahead,
                        .fixed_k = LANE_IS_FLOAT || LANE_BITS == 32 ? fixed_k : 0};
}

/* One pass over at most STREAMS rows of B, in whole tiles. The first of each column prefetches,
 * unless it is so short that it reads as fast as the hardware can fetch. */
static __attribute__((noinline)) void stream_rows(const matrix_product *given) {
    matrix_product p = *given;
    const size_t first = next_rows(p.m, STREAMED_ROWS);
    for (size_t left = 0; left + NR <= p.n; left += NR) {
        if (p.k == STREAMS) {
            WITH_CONSTANT_ROWS(
                first, STREAMED_ROWS,
                add_streamed(&p, 0, streamed_shape(ROWS, ROWS > 2 ? STREAM_AHEAD : 0, STREAMS)))
            for (size_t top = first, rows = 0; top < p.m; top += rows) {
                rows = next_rows(p.m - top, STREAMED_ROWS);
                WITH_CONSTANT_ROWS(rows, STREAMED_ROWS,
                                   add_streamed(&p, top, streamed_shape(ROWS, 0, STREAMS)))
            }
        } else {
            for (size_t top = 0; top < p.m; top++) add_streamed(&p, top, streamed_shape(1, 0, 0));
        }
        p.b.data = (b_element *)p.b.data + NR;
        p.c.data = (lane *)p.c.data + NR;
    }
}

/* The columns after the last whole tile go through a padded copy. */
static void stream_last_columns(matrix_product pass) {
    b_element padded[STREAMS][NR] = {{0}};
    const size_t left = pass.n - pass.n % NR;
    for (size_t k = 0; k < pass.k; k++)
        memcpy(padded[k], b_at(pass.b, k, left), (pass.n - left) * sizeof(b_element));
    pass.n = NR;
    pass.b = (matrix){padded, NR, 1};
    pass.c.data = at(pass.c, 0, left);
    stream_rows(&pass);
}

static void deliver_sums(const matrix_product *p, const lane *sums) {
    const matrix addend = addend_of(p);
    for (size_t i = 0; i < p->m; i++, sums += SUM_STRIDE) {
        for (size_t j = 0; j < p->n; j += LANES) {
            const size_t count = smaller(LANES, p->n - j);
            vec sum = load(sums + j);
            if (addend.data) sum += load_first(at(addend, i, 0) + j, count, 0);
            store_first(at(p->c, i, 0) + j, sum, count);
        }
    }
}

/* A block of B is cut into STREAMS equal parts, and each pass takes one row of each, so that memory
 * sees long streams. The columns of A are packed in that order; the few left over come last. */
static void stream_block(const matrix_product *p, lane *packed_a, lane *sums) {
    const size_t passes = p->k / STREAMS, whole = passes * STREAMS;
    const ptrdiff_t step = p->a.column_stride;
    for (size_t i = 0; i < p->m; i++) {
        lane *to = packed_a + i * A_STRIDE;
        if (passes)
            copy_slots[LANE_DTYPE].tile(&(matrix){to, STREAMS, 1},
                                        &(matrix){at(p->a, i, 0), step, step * (ptrdiff_t)passes},
                                        passes, STREAMS);
        for (size_t k = whole; k < p->k; k++) to[k] = *at(p->a, i, k);
        memset(sums + i * SUM_STRIDE, 0, (p->n + NR - 1) / NR * NR * sizeof(lane));
    }
    matrix_product pass = {.m = p->m, .n = p->n, .c = {sums, SUM_STRIDE, 1}};
    for (size_t done = 0; done < p->k; done += STREAMS) {
        pass.k = smaller(STREAMS, p->k - done);
        pass.a.data = packed_a + done;
        pass.b = (matrix){b_at(p->b, done < whole ? done / STREAMS : done, 0), p->b.row_stride, 1};
        if (done < whole) pass.b.row_stride *= (ptrdiff_t)passes;
        stream_rows(&pass);
        if (p->n % NR) stream_last_columns(pass);
    }
    deliver_sums(p, sums);
}

static void multiply_few_rows(const matrix_product *p, lane *scratch) {
    /* The sums lie half a page from B, since a load waits for a store to its place in any page. */
    lane *room = scratch + p->m * A_STRIDE;
    const size_t gap = ((uintptr_t)p->b.data + PAGE_BYTES / 2 - (uintptr_t)room) % PAGE_BYTES;
    /* A single row of sums may run on into the room of others, and so read longer runs of B. */
    const size_t nc = p->m == 1 ? 4 * SUM_COLUMNS : SUM_COLUMNS;
    for (size_t pc = 0; pc < p->k; pc += tuned_gemm_kc) {
        for (size_t jc = 0; jc < p->n; jc += nc) {
            const matrix_product block = block_of(p, pc, tuned_gemm_kc, jc, nc);
            stream_block(&block, scratch, room + gap / LINE_BYTES * LINE_LANES);
        }
    }
}

#endif
