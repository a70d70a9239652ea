/* Scratch memory, and copying, clearing and scaling blocks. */
#include <complex.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/engines/linalg/solver.h"

solver solver_for(tn_dtype dtype) {
    return (solver){dtype, dtype_size(dtype), &linalg_slots[dtype], false, false};
}

/* A total that overflows stays at a size that no allocation can meet. */
void *take_scratch(arena *scratch, int64_t count, size_t size) {
    void *taken = scratch->base ? scratch->base + scratch->used : NULL;
    size_t bytes;
    if (__builtin_mul_overflow((size_t)count, size, &bytes) ||
        bytes >= PTRDIFF_MAX - scratch->used - MEMORY_ALIGNMENT)
        scratch->used = PTRDIFF_MAX - MEMORY_ALIGNMENT;
    else
        scratch->used += (size_t)round_up((int64_t)bytes, MEMORY_ALIGNMENT);
    return taken;
}

/* Rows a multiple of 512 bytes apart would share a few sets of the caches. */
matrix take_padded(const solver *s, arena *scratch, int64_t rows, int64_t columns) {
    int64_t stride = round_up(columns, ROW_PADDING);
    if ((size_t)stride * s->size % 512 == 0) stride += LINE_BYTES / (int64_t)s->size;
    return dense_matrix(take_scratch(scratch, rows, (size_t)stride * s->size), stride);
}

matrix take_matrix(const solver *s, arena *scratch, int64_t rows, int64_t columns) {
    if (columns > ROW_PADDING) return take_padded(s, scratch, rows, columns);
    return dense_matrix(take_scratch(scratch, rows, (size_t)columns * s->size), columns);
}

linalg_scalar read_scalar(const solver *s, const void *at) {
    switch (s->dtype) {
    case TN_F32: return *(const float *)at;
    case TN_F64: return *(const double *)at;
    case TN_C64: return *(const float complex *)at;
    default: return *(const double complex *)at;
    }
}

void write_scalar(const solver *s, void *at, linalg_scalar x) {
    switch (s->dtype) {
    case TN_F32: *(float *)at = (float)creal(x); break;
    case TN_F64: *(double *)at = creal(x); break;
    case TN_C64: *(float complex *)at = (float complex)x; break;
    default: *(double complex *)at = x;
    }
}

enum { SQUARE_BYTES = 256 };

typedef struct {
    const solver *s;
    matrix to, from;
    int64_t rows, columns, height, width;
} copy_job;

static void copy_piece(void *context, int64_t task, int worker) {
    (void)worker;
    const copy_job *job = context;
    const int64_t across = divide_up(job->columns, job->width);
    const int64_t top = task / across * job->height;
    const int64_t left = task % across * job->width;
    const matrix to = block_at(job->s, job->to, top, left);
    const matrix from = block_at(job->s, job->from, top, left);
    copy_slots[job->s->dtype].tile(&to, &from, (size_t)least(job->height, job->rows - top),
                                   (size_t)least(job->width, job->columns - left));
}

/* A transposition goes by pieces that stay in L1, and any other copy by bands of rows. */
void copy_block(const solver *s, matrix to, matrix from, int64_t rows, int64_t columns) {
    if (!rows || !columns) return;
    if ((size_t)(rows * columns) * s->size <= tuned_linalg_small_copy_bytes) {
        copy_slots[s->dtype].tile(&to, &from, (size_t)rows, (size_t)columns);
        return;
    }
    const int64_t side = SQUARE_BYTES / (int64_t)s->size;
    copy_job job = {s, to, from, rows, columns, side, side};
    if (to.column_stride == from.column_stride) job.width = columns;
    /* A thin matrix gets longer pieces, of about as many elements. */
    job.height *= most(side / columns, 1);
    job.width *= most(side / rows, 1);
    run_solver_tasks(s, 2.0 * (double)rows * (double)columns,
                     divide_up(rows, job.height) * divide_up(columns, job.width), copy_piece, &job);
}

void copy_padded(const solver *s, matrix to, matrix from, int64_t rows, int64_t columns) {
    zero_block(s, block_at(s, to, 0, columns), rows, round_up(columns, ROW_PADDING) - columns);
    copy_block(s, to, from, rows, columns);
}

void zero_block(const solver *s, matrix a, int64_t rows, int64_t columns) {
    if (a.row_stride == columns) {
        memset(a.data, 0, (size_t)(rows * columns) * s->size);
        return;
    }
    for (int64_t i = 0; columns && i < rows; i++)
        memset(address_of(s, a, i, 0), 0, (size_t)columns * s->size);
}

void zero_below_diagonal(const solver *s, matrix a, int64_t rows, int64_t columns) {
    for (int64_t i = 1; i < rows; i++)
        memset(address_of(s, a, i, 0), 0, (size_t)least(i, columns) * s->size);
}

void set_identity(const solver *s, matrix a, int64_t rows, int64_t columns) {
    zero_block(s, a, rows, columns);
    for (int64_t i = 0; i < least(rows, columns); i++) write_scalar(s, address_of(s, a, i, i), 1);
}

void conjugate_block(const solver *s, matrix a, int64_t rows, int64_t columns) {
    if (!dtype_in(s->dtype, DTYPES_COMPLEX)) return;
    for (int64_t i = 0; columns && i < rows; i++)
        convert_run(complex_slots[s->dtype].conjugate, address_of(s, a, i, 0),
                    address_of(s, a, i, 0), (size_t)columns);
}

void fill_with_nans(const solver *s, void *data, int64_t count) {
    linalg_scalar nan = NAN;
    __imag__ nan = NAN;
    for (int64_t i = 0; data && i < count; i++)
        write_scalar(s, (char *)data + (size_t)i * s->size, nan);
}

/* Rows without gaps are one long row. */
double largest_part(const solver *s, matrix a, int64_t rows, int64_t columns) {
    if (a.row_stride == columns) return s->kernels->largest_part(&a, 1, (size_t)(rows * columns));
    return s->kernels->largest_part(&a, (size_t)rows, (size_t)columns);
}

void scale_block(const solver *s, matrix a, int64_t rows, int64_t columns, int exponent) {
    if (a.row_stride == columns)
        s->kernels->scale_by_power_of_two(&a, 1, (size_t)(rows * columns), exponent);
    else
        s->kernels->scale_by_power_of_two(&a, (size_t)rows, (size_t)columns, exponent);
}

bool scale_near_one(const solver *s, matrix a, int64_t rows, int64_t columns, int *exponent) {
    enum { NEAR = 4 };
    const double largest = largest_part(s, a, rows, columns);
    if (!isfinite(largest)) return false;
    *exponent = largest == 0 ? 0 : ilogb(largest);
    if (*exponent >= -NEAR && *exponent <= NEAR) *exponent = 0;
    scale_block(s, a, rows, columns, -*exponent);
    return true;
}

int headroom(const solver *s) { return part_dtype(s->dtype) == TN_F32 ? 32 : 64; }

int headroom_for(const solver *s, double largest) {
    const double highest = part_dtype(s->dtype) == TN_F32 ? FLT_MAX : DBL_MAX;
    return largest > ldexp(highest, -headroom(s)) ? headroom(s) : 0;
}
