/* Sparse by dense. */
#include "kernels/sparse/slots.h"

enum { IDENTITY = 0, IS_WEIGHTED = 1, BLOCK_ROWS = 128 };
#include "kernels/segment/csr.h"

INLINE vec combine(vec a, vec b) { return a + b; }

/* With complex values, the products with their imaginary parts follow in a second pass. */
static void multiply(const compressed_product *p, int64_t first, int64_t last) {
    csr_product m = {.rows = {p->dense, (ptrdiff_t)p->dense_stride, p->width, p->columns,
                              p->entries, p->prefetch_distance, 0},
                     .starts = p->starts + first,
                     .segments = (size_t)(last - first),
                     .to = (lane *)p->out + (size_t)first * p->width,
                     .to_stride = (ptrdiff_t)p->width,
                     .weights = p->values,
                     .weight_stride = p->is_complex ? 2 : 1};
    multiply_csr(&m);
    if (!p->is_complex) return;
    m.weights++;
    m.initial = m.to;
    m.times_i = true;
    multiply_csr(&m);
}

PROVIDE_KERNELS(dtype) { sparse_slots[dtype].multiply = multiply; }
