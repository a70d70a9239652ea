/* Products with exactly packed weights. Few rows widen the weights in registers as they stream
 * past. Many rows share a widened micro-panel in L1, on GEMM's microkernel. */
#include "kernels/matmul/microkernel.h"
#include "kernels/pack/slots.h"
#include "kernels/simd/bytes.h"
#include "kernels/tuning.h"

/* A tile for few rows is wide, so that it has independent chains of multiply-adds. One row reads
 * all the streams at once. More rows take shallow tiles, so that the streams take turns often. */
enum { KC = MOST_KC, STREAMED_COLUMNS = PANEL_STREAMS * PACKED_COLUMNS };
enum { FEW_ROWS = VECTOR_REGISTERS / 8, FEW_VECTORS = 4, FEW_STEPS = 16 };
enum { ONE_ROW_VECTORS = LANES < 8 ? VECTOR_REGISTERS / 2 : STREAMED_COLUMNS / LANES };
_Static_assert(KC *NR * sizeof(lane) <= PANEL_SCRATCH_BYTES, "scratch");

INLINE size_t size_of(weight_format format) { return format == WEIGHTS_F32 ? 4 : 2; }

INLINE vec load_weights(const char *from, weight_format format) {
    if (format == WEIGHTS_F32) return load((const lane *)from);
    return format == WEIGHTS_F16 ? load_f16((const u16 *)from) : load_bf16((const u16 *)from);
}

/* Columns past the last panel repeat it. */
INLINE const char *weights_at(const panel_product *p, size_t row, size_t column,
                              weight_format format) {
    return p->b + smaller(column / PACKED_COLUMNS, p->panels - 1) * p->panel_bytes +
           (row * PACKED_COLUMNS + column % PACKED_COLUMNS) * size_of(format);
}

/* Takes the chains of sums in `partial` further by `steps` of K from `first` on. */
INLINE void multiply_few_tile(const panel_product *p, const char *const *streams, lane *partial,
                              size_t top, size_t first, size_t steps, size_t rows, size_t vectors,
                              weight_format format) {
    const size_t row_bytes = PACKED_COLUMNS * size_of(format), a_stride = p->k;
    const ptrdiff_t ahead = (ptrdiff_t)(tuned_pack_ahead_bytes / sizeof(lane));
    const lane *a = (const lane *)p->a + top * a_stride;
    const char *panels[ONE_ROW_VECTORS];
    UNROLLED for (size_t j = 0; j < vectors; j++) panels[j] = streams[j * LANES / PACKED_COLUMNS];
    partial += top * STREAMED_COLUMNS;
    vec sums[FEW_ROWS][ONE_ROW_VECTORS];
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < vectors; j++) sums[i][j] =
            load(partial + i * STREAMED_COLUMNS + j * LANES);
    }
    for (size_t k = first; k < first + steps; k++) {
        vec factors[FEW_ROWS];
        UNROLLED for (size_t i = 0; i < rows; i++) factors[i] = splat(a[i * a_stride + k]);
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            const char *row = panels[j] + k * row_bytes;
            if (j * LANES % PACKED_COLUMNS == 0) prefetch((const lane *)row, ahead);
            const vec weights =
                opaque(load_weights(row + j * LANES % PACKED_COLUMNS * size_of(format), format));
            UNROLLED for (size_t i = 0; i < rows; i++) sums[i][j] =
                opaque(vfma(factors[i], weights, sums[i][j]));
        }
    }
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < vectors; j++)
            store(partial + i * STREAMED_COLUMNS + j * LANES, sums[i][j]);
    }
}

INLINE void multiply_few_rows(const panel_product *p, const char *const *streams, size_t count,
                              lane *partial, size_t top, size_t first, size_t steps, size_t rows,
                              weight_format format) {
    const size_t vectors = rows == 1 ? ONE_ROW_VECTORS : FEW_VECTORS;
    for (size_t left = 0; left < count * PACKED_COLUMNS; left += vectors * LANES)
        multiply_few_tile(p, streams + left / PACKED_COLUMNS, partial + left, top, first, steps,
                          rows, vectors, format);
}

/* One block of K, for `count` streams side by side. */
INLINE void stream_block(const panel_product *p, const char *const *streams, size_t count,
                         size_t pc, lane *partial, weight_format format) {
    memset(partial, 0, p->m * STREAMED_COLUMNS * sizeof(lane));
    const size_t steps = p->m == 1 ? KC : FEW_STEPS;
    for (size_t k = pc; k < smaller(pc + KC, p->k); k += steps) {
        for (size_t top = 0, rows = 0; top < p->m; top += rows) {
            rows = next_rows(p->m - top, FEW_ROWS);
            WITH_CONSTANT_ROWS(rows, FEW_ROWS,
                               multiply_few_rows(p, streams, count, partial, top, k,
                                                 smaller(steps, p->k - k), ROWS, format))
        }
    }
}

INLINE void multiply_few(const panel_product *p, lane *partial, weight_format format) {
    const size_t passes = (p->panels + PANEL_STREAMS - 1) / PANEL_STREAMS;
    for (size_t pass = 0; pass < passes; pass++) {
        const size_t count = (p->panels - pass + passes - 1) / passes;
        const char *streams[PANEL_STREAMS];
        for (size_t s = 0; s < PANEL_STREAMS; s++)
            streams[s] = p->b + (pass + smaller(s, count - 1) * passes) * p->panel_bytes;
        for (size_t pc = 0; pc < p->k; pc += KC) {
            stream_block(p, streams, count, pc, partial, format);
            for (size_t i = 0; i < p->m; i++) {
                for (size_t j = 0; j < count * PACKED_COLUMNS; j += LANES) {
                    const size_t panel = pass + j / PACKED_COLUMNS * passes;
                    lane *to =
                        p->sums + i * p->sum_stride + panel * PACKED_COLUMNS + j % PACKED_COLUMNS;
                    store(to, load(partial + i * STREAMED_COLUMNS + j) + load(to));
                }
            }
        }
    }
}

INLINE tile_shape walking_shape(int rows, uintptr_t walk, size_t walk_bytes) {
    tile_shape shape = shape_of(rows, NR_VECTORS, LANES);
    shape.walks = true;
    shape.walk = walk;
    shape.walk_bytes = walk_bytes;
    return shape;
}

/* All rows against one micro-panel. The tiles' steps share out the prefetches of the next, whose
 * rows have `row_bytes`. */
static __attribute__((noinline)) void multiply_down(tile t, size_t m, const char *next,
                                                    size_t row_bytes) {
    const size_t tiles = (m + MR - 1) / MR,
                 share = (row_bytes * KC + tiles * t.k - 1) / (tiles * t.k);
    uintptr_t walk = (uintptr_t)next;
    for (size_t top = 0, rows = 0; top < m; top += rows, walk += share * t.k) {
        rows = next_rows(m - top, MR);
        const matrix a = {at(t.a, top, 0), t.a.row_stride, 1}, b = {t.b.data, NR, 1};
        const tile own = {t.k, a, b, from_corner(t.c, top, 0), from_corner(t.addend, top, 0)};
        WITH_CONSTANT_ROWS(rows, MR, microkernel(own, walking_shape(ROWS, walk, share)))
    }
}

/* Only where those give the bits of multiply_down, since a row must not depend on its batch. */
INLINE bool has_taken_bf16_dots(const panel_product *p, tile t) {
    const matrix_product product = {.m = p->m,
                                    .n = NR,
                                    .k = t.k,
                                    .a = t.a,
                                    .b = t.b,
                                    .c = t.c,
                                    .bias = t.addend.data,
                                    .accumulate = t.addend.row_stride != 0};
    return BF16_DOTS_ARE_FMAS && p->pair_scratch &&
           matmul_slots[TN_BF16].multiply_by_bf16_dots(&product, p->pair_scratch);
}

/* A block of A stays in L2, while it meets each micro-panel. */
INLINE void multiply_many(const panel_product *p, lane *scratch, weight_format format) {
    const size_t row_bytes = PACKED_COLUMNS * size_of(format), n = p->panels * PACKED_COLUMNS;
    const bool is_ready = format == WEIGHTS_F32 && (int)NR == PACKED_COLUMNS;
    for (size_t pc = 0; pc < p->k; pc += KC) {
        const size_t kc = smaller(KC, p->k - pc);
        for (size_t left = 0; left < n; left += NR) {
            const char *from[NR_VECTORS];
            UNROLLED for (size_t j = 0; j < NR_VECTORS; j++) from[j] =
                weights_at(p, pc, left + j * LANES, format);
            for (size_t k = 0; !is_ready && k < kc; k++) {
                UNROLLED for (size_t j = 0; j < NR_VECTORS; j++) store(
                    scratch + k * NR + j * LANES, load_weights(from[j] + k * row_bytes, format));
            }
            const matrix c = {p->sums + left, (ptrdiff_t)p->sum_stride, 1};
            const tile t = {kc,
                            {(lane *)p->a + pc, (ptrdiff_t)p->k, 1},
                            {is_ready ? (void *)from[0] : scratch, NR, 1},
                            c,
                            pc ? c : (matrix){(lane *)p->start + left, 0, 1}};
            if (format == WEIGHTS_BF16 && has_taken_bf16_dots(p, t)) continue;
            const char *next = left + NR < n    ? weights_at(p, pc, left + NR, format)
                               : pc + kc < p->k ? weights_at(p, pc + kc, 0, format)
                                                : p->b + p->panels * p->panel_bytes;
            multiply_down(t, p->m, next, row_bytes);
        }
    }
}

INLINE void decode(float *values, const char *rows, size_t count, weight_format format) {
    for (size_t i = 0; i < count * PACKED_COLUMNS; i += LANES)
        store(values + i, load_weights(rows + i * size_of(format), format));
}

#define DEFINE_FORMAT(name, format)                                                                \
    static void few_##name(const panel_product *p, void *room) { multiply_few(p, room, format); }  \
    static void many_##name(const panel_product *p, void *room) {                                  \
        multiply_many(p, room, format);                                                            \
    }                                                                                              \
    static void decode_##name(float *values, const char *rows, size_t count) {                     \
        decode(values, rows, count, format);                                                       \
    }
DEFINE_FORMAT(f32, WEIGHTS_F32)
DEFINE_FORMAT(f16, WEIGHTS_F16)
DEFINE_FORMAT(bf16, WEIGHTS_BF16)

PROVIDE_KERNELS(dtype) {
    (void)dtype;
    enum { WIDE = 4 * PACKED_COLUMNS, HALF = 2 * PACKED_COLUMNS };
    weight_formats[WEIGHTS_F32] =
        (weight_traits){1, WIDE, decode_f32, few_f32, many_f32, NULL, NULL};
    weight_formats[WEIGHTS_F16] =
        (weight_traits){1, HALF, decode_f16, few_f16, many_f16, NULL, NULL};
    weight_formats[WEIGHTS_BF16] =
        (weight_traits){1, HALF, decode_bf16, few_bf16, many_bf16, NULL, NULL};
}
