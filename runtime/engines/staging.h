/* Staging: kernels want contiguous rows of their own type, so anything else passes through a small
 * buffer, a tile at a time. */
#ifndef RUNTIME_ENGINES_STAGING_H
#define RUNTIME_ENGINES_STAGING_H

#include "runtime/base/dtype.h"

typedef struct {
    tn_dtype stored;     /* in the tensor */
    size_t staged_size;  /* of an element as the kernel sees it */
    map_kernel *convert; /* in the direction of travel, or NULL */
} staging;

/* Halves are converted to or from f32; other dtypes stay as they are. */
static inline staging staging_in(tn_dtype dtype) {
    return (staging){dtype, dtype_size(computing_dtype(dtype)), widening_kernel(dtype)};
}
static inline staging staging_out(tn_dtype dtype) {
    return (staging){dtype, dtype_size(computing_dtype(dtype)), narrowing_kernel(dtype)};
}
static inline staging staging_as_is(tn_dtype dtype) {
    return (staging){dtype, dtype_size(dtype), NULL};
}

/* Runs a kernel of one operand that cannot refuse, such as a cast, on contiguous elements. */
static inline void convert_run(map_kernel *kernel, void *to, const void *from, size_t count) {
    kernel(&(map_run){.out = to, .in = {from}, .count = count});
}

/* A part of a matrix of elements of `size` bytes. */
static inline matrix submatrix(matrix m, int64_t row, int64_t column, size_t size) {
    m.data = (char *)m.data + (row * m.row_stride + column * m.column_stride) * (int64_t)size;
    return m;
}

/* Fills `staged`, whose rows are contiguous, from a tile of any strides, and the reverse. */
void stage_in(const staging *how, const matrix *staged, const matrix *tile, size_t rows,
              size_t columns);
void stage_out(const staging *how, const matrix *tile, const matrix *staged, size_t rows,
               size_t columns);

#endif
