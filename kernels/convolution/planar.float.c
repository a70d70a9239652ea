/* Convolution of a few channels, with neighbouring windows along the lanes. */
#include "kernels/convolution/channels.h"
#include "kernels/convolution/slots.h"
#include "kernels/simd/opaque.h"

enum { VECTORS = 8, TAPS_TOGETHER = 9, BLOCK_TAPS = 256 };
_Static_assert(PLANAR_STEP_BYTES % (VECTORS * VECTOR_BYTES) == 0, "the room of the arrays");

/* Sums restart with each block of taps, or a long one would drift. */
static void correlate(const planar_line *given) {
    const planar_line l = *given;
    const vec bias = splat(l.bias ? *(const lane *)l.bias : 0);
    for (int64_t at = 0; at < l.length; at += VECTORS * LANES) {
        lane *out = (lane *)l.line + at;
        for (int64_t first = 0; first < l.taps; first += BLOCK_TAPS) {
            const int64_t end = first + BLOCK_TAPS < l.taps ? first + BLOCK_TAPS : l.taps;
            vec sums[VECTORS];
            UNROLLED for (int j = 0; j < VECTORS; j++) sums[j] = (vec){0};
            for (int64_t k = first; k < end; k++) {
                const lane *from = (const lane *)l.planes + l.offsets[k] + at;
                const vec weight = splat(((const lane *)l.weights)[k * l.weight_stride]);
                UNROLLED for (ptrdiff_t j = 0; j < VECTORS; j++) sums[j] =
                    vfma(load(from + j * LANES), weight, sums[j]);
            }
            UNROLLED for (ptrdiff_t j = 0; j < VECTORS; j++)
                store(out + j * LANES, sums[j] + (first ? load(out + j * LANES) : bias));
        }
    }
}

/* A vector of windows in each row of a tile, a column of taps at a time. */
INLINE void slide_tile(const planar_line *l, const planar_rectangle *r, int64_t top, int64_t left,
                       int tap_rows) {
    const int64_t tap_columns = l->taps / tap_rows; /* counting each channel's apart */
    vec sums[SLIDING_ROWS], weights[7];
    UNROLLED for (int i = 0; i < SLIDING_ROWS; i++) sums[i] =
        splat(l->bias ? *(const lane *)l->bias : 0);
    for (int64_t k = 0; k < tap_columns; k++) {
        const lane *from = (const lane *)l->planes + l->offsets[k] + top * r->pitch + left;
        UNROLLED for (int i = 0; i < tap_rows; i++) weights[i] =
            splat(((const lane *)l->weights)[(i * tap_columns + k) * l->weight_stride]);
        UNROLLED for (int row = 0; row < SLIDING_ROWS - 1 + tap_rows; row++) {
            if (row) from = opaque_pointer(from + r->pitch);
            const vec x = opaque(load(from));
            UNROLLED for (int i = 0; i < tap_rows; i++) {
                if (row >= i && row - i < SLIDING_ROWS)
                    sums[row - i] = vfma(x, weights[i], sums[row - i]);
            }
        }
    }
    UNROLLED for (int i = 0; i < SLIDING_ROWS; i++) {
        if (top + i < r->rows) store((lane *)r->out + (top + i) * r->out_stride + left, sums[i]);
    }
}

static void slide(const planar_line *line, const planar_rectangle *rectangle) {
    const planar_line l = *line;
    const planar_rectangle r = *rectangle;
    UNROLLED for (int tap_rows = 3; tap_rows <= 7; tap_rows += 2) {
        if (r.tap_rows != tap_rows) continue;
        for (int64_t top = 0; top < r.rows; top += SLIDING_ROWS)
            for (int64_t left = 0; left < r.columns; left = next_vector(left, r.columns))
                slide_tile(&l, &r, top, left, tap_rows);
    }
}

/* A last group of too few taps repeats its first. */
static void add_gradient(const planar_line *given) {
    const planar_line l = *given;
    for (int64_t first = 0; first < l.taps; first += TAPS_TOGETHER) {
        const lane *from[TAPS_TOGETHER];
        vec sums[TAPS_TOGETHER];
        UNROLLED for (int i = 0; i < TAPS_TOGETHER; i++) {
            from[i] = (const lane *)l.planes + l.offsets[first + i < l.taps ? first + i : first];
            sums[i] = (vec){0};
        }
        for (int64_t at = 0; at < l.length; at += LANES) {
            const mask is_real = (mask)load((const lane *)l.is_real + at);
            const vec seed = zero_unless(is_real, load((const lane *)l.line + at));
            UNROLLED for (int i = 0; i < TAPS_TOGETHER; i++) sums[i] =
                vfma(zero_unless(is_real, load(from[i] + at)), seed, sums[i]);
        }
        UNROLLED for (int i = 0; i < TAPS_TOGETHER; i++) {
            if (first + i < l.taps)
                ((lane *)l.weights)[(first + i) * l.weight_stride] += sum_lanes(sums[i]);
        }
    }
}

INLINE void copy_row(lane *to, ptrdiff_t to_step, const lane *from, ptrdiff_t from_step,
                     int64_t count) {
    int64_t i = 0;
    if (to_step == 1 && from_step == 1 && count >= LANES) {
        for (; i + LANES < count; i += LANES) store(to + i, load(from + i));
        store(to + count - LANES, load(from + count - LANES));
        return;
    }
    for (; to_step == 1 && from_step == 2 && i + LANES < count; i += LANES)
        store(to + i, SHUFFLE(load(from + 2 * i), load(from + 2 * i + LANES), EVEN_LANES));
    GCC_UNROLLS(4) for (; i < count; i++) to[i * to_step] = from[i * from_step];
}

static void copy(matrix to, matrix from, int64_t rows, int64_t count) {
    for (int64_t row = 0; row < rows; row++)
        copy_row((lane *)to.data + row * to.row_stride, to.column_stride,
                 (const lane *)from.data + row * from.row_stride, from.column_stride, count);
}

PROVIDE_KERNELS(dtype) {
    convolution_slots[dtype].planar = (planar_kernels){slide, correlate, add_gradient, copy};
}
