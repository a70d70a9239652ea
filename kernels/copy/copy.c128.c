/* Moves the one dtype that is wider than any lane, a 16-byte access at a time. */
#include "kernels/copy/slots.h"
#include "kernels/simd/vector.h"

typedef struct {
    lane parts[2];
} element;

static const char *run_copy(const map_run *run) {
    memmove(run->out, run->in[0], run->count * sizeof(element));
    return NULL;
}

static void copy_tile(const matrix *to, const matrix *from, size_t rows, size_t columns) {
    const matrix out = *to;
    const matrix in = *from;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++) {
        element *target = (element *)out.data + row * out.row_stride;
        const element *source = (const element *)in.data + row * in.row_stride;
        for (ptrdiff_t i = 0; i < (ptrdiff_t)columns; i++)
            target[i * out.column_stride] = source[i * in.column_stride];
    }
}

PROVIDE_KERNELS(dtype) {
    copy_slots[dtype].run = run_copy;
    copy_slots[dtype].tile = copy_tile;
}
