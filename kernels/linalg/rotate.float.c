/* A chain of Givens rotations down the rows of a matrix. Each shares a row with the next, and that
 * row stays in registers. */
#include "kernels/linalg/element.h"

INLINE void rotate_strip(lane *row, ptrdiff_t stride, const givens_rotation *rotations,
                         size_t count, int vectors) {
    vec carried[4];
    UNROLLED for (int v = 0; v < vectors; v++) carried[v] = load(row + v * LANES);
    for (size_t i = 0; i < count; i++, row += stride) {
        const vec c = splat((lane)rotations[i].cosine);
        const vec s = splat((lane)rotations[i].sine);
        UNROLLED for (int v = 0; v < vectors; v++) {
            const vec next = load(row + stride + v * LANES);
            store(row + v * LANES, vfma(c, carried[v], s * next));
            carried[v] = vfma(-s, carried[v], c * next);
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) store(row + v * LANES, carried[v]);
}

static void rotate_rows(const matrix *a, size_t columns, const givens_rotation *rotations,
                        size_t count) {
    lane *x = a->data;
    size_t i = 0;
    for (; i + 3 * LANES < columns; i += 4 * LANES)
        rotate_strip(x + i, a->row_stride, rotations, count, 4);
    for (; i + LANES < columns; i += 2 * LANES)
        rotate_strip(x + i, a->row_stride, rotations, count, 2);
    if (i < columns) rotate_strip(x + i, a->row_stride, rotations, count, 1);
}

PROVIDE_KERNELS(dtype) { linalg_slots[dtype].rotate_rows = rotate_rows; }
