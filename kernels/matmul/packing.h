/* Packing: copies blocks of A and B into micro-panels, in the order that the microkernel reads. */
#ifndef KERNELS_MATMUL_PACKING_H
#define KERNELS_MATMUL_PACKING_H

#include "kernels/copy/slots.h"
#include "kernels/matmul/microkernel.h"

/* So many rows of A are packed at once: three cache lines of each column. */
enum { MC = 3 * LINE_LANES, PACKING_AHEAD = 8 /* columns of A */ };

/* B [k, n] becomes micro-panels [k, NR], padded with zeros. */
static void pack_b(lane *panels, matrix b, size_t k, size_t n) {
    const size_t whole = b.column_stride == 1 ? n - n % NR : 0;
    for (size_t row = 0; whole && row < k; row++) {
        const lane *from = at(b, row, 0);
        for (size_t left = 0; left < whole; left += NR) {
            UNROLLED for (size_t j = 0; j < NR; j += LANES)
                store(panels + left * k + row * NR + j, load(from + left + j));
        }
    }
    for (size_t left = whole; left < n; left += NR) {
        const matrix panel = {panels + left * k, NR, 1}, source = from_corner(b, 0, left);
        if (n - left < NR) memset(panel.data, 0, k * NR * sizeof(lane));
        copy_slots[LANE_DTYPE].tile(&panel, &source, k, smaller(NR, n - left));
    }
}

/* The first `count` times MR rows of a column-major A become micro-panels [k, MR]. Each move takes
 * 8 elements where it may, since that is one instruction; the next column overwrites the excess. */
static __attribute__((noinline)) void pack_a(lane *panels, matrix a, size_t count, size_t k) {
    for (size_t column = 0; column < k; column++) {
        const lane *from = at(a, 0, column);
        lane *to = panels + column * MR;
        prefetch_span(from, PACKING_AHEAD * a.column_stride, MC);
        size_t i = 0;
        if (count == MC / MR && column + 1 < k) {
            UNROLLED for (; i + 1 < MC / MR; i++)
                memcpy(to + i * k * MR, from + i * MR, 8 * sizeof(lane));
        }
        for (; i < count; i++) memcpy(to + i * k * MR, from + i * MR, MR * sizeof(lane));
    }
}

#endif
