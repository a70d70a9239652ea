/* Making, reading and writing tensors. The makers refuse quantized dtypes, which need a range. */
#ifndef TENON_TENSOR_H
#define TENON_TENSOR_H

#include "dims.h"
#include "dtype.h"
#include "error.h"

TN_BEGIN_API

typedef enum {
    TN_NO_LAYOUT = -1,
    TN_DENSE = 0,
    TN_SPARSE = 1,
    TN_INDEXED_SLICES = 2,
    TN_PACKED = 3
} tn_layout;

/* Copies row-major `data`, which may be NULL if the shape is empty. Any byte but 0 is true. */
tn_tensor *tn_from_data(tn_dtype dtype, tn_shape shape, const void *data);

/* Borrows `data`, aligned for its dtype, without copying. `strides` count elements and may be zero
 * or negative; NULL means row-major. `release`, unless NULL, runs once when the last view is gone,
 * and not at all if this call fails. */
tn_tensor *tn_wrap(tn_dtype dtype, tn_shape shape, const int64_t *strides, void *data,
                   void (*release)(void *user), void *user);

/* Number scalars take the dtype of the call's other value operands; where there are none, f64, or
 * i64 if all come from tn_int. The call fails if that dtype is bool or quantized, if the value
 * overflows it, or if it is an integer type and the value is no integer. A number scalar is no tape
 * source, parameter or destination. */
tn_tensor *tn_num(double value);
tn_tensor *tn_int(int64_t value);

tn_tensor *tn_zeros(tn_dtype dtype, tn_shape shape);
tn_tensor *tn_ones(tn_dtype dtype, tn_shape shape);

/* TN_ERROR_RANGE if `value` overflows the dtype, or is no integer and the dtype is. For bool, any
 * value but 0 is true. */
tn_tensor *tn_full(tn_dtype dtype, tn_shape shape, double value);

/* The same with the dtype and shape of the dense tensor `x`, on which they do not depend. */
tn_tensor *tn_zeros_like(tn_tensor *x);
tn_tensor *tn_ones_like(tn_tensor *x);
tn_tensor *tn_full_like(tn_tensor *x, double value);

/* A row-major tensor for the caller to fill, through tn_mutable_data or tn_assign. Until then its
 * elements are whatever the memory last held, except that bools are false. */
tn_tensor *tn_empty(tn_dtype dtype, tn_shape shape);
tn_tensor *tn_empty_like(tn_tensor *x);

/* A matrix with ones on its main diagonal, and zeros elsewhere. */
tn_tensor *tn_eye(tn_dtype dtype, int64_t rows, int64_t columns);

/* For NULL these give TN_NO_DTYPE, TN_NO_LAYOUT, an unknown rank, and TN_UNKNOWN. */
tn_dtype tn_dtype_of(const tn_tensor *x);
tn_layout tn_layout_of(const tn_tensor *x);
tn_shape tn_shape_of(const tn_tensor *x);
int64_t tn_elements_of(const tn_tensor *x);

/* The size of one axis; a negative axis counts from the end. TN_UNKNOWN after an error. */
int64_t tn_dim(const tn_tensor *x, int axis);

/* Whether `x` is dense and row-major without gaps, as all but views and wrapped memory are. tn_copy
 * makes such a tensor of any other. For NULL it is false. */
bool tn_is_contiguous(const tn_tensor *x);

/* Fills in, for each axis of a dense tensor, how many elements apart its neighbours lie in memory.
 * A stride may be zero or negative. */
tn_status tn_strides_of(const tn_tensor *x, int64_t strides[TN_MAX_RANK]);

/* The address of the first element of a dense tensor, from which its strides lead to the others. It
 * is valid as long as `x` or a view of its storage is, and NULL only on failure. */
const void *tn_data(tn_tensor *x);

/* The same for writing, with the rules of tn_assign's destination. This call counts as the write,
 * so ask again for each later one, or a tape cannot tell that it is stale, and ops that wait in a
 * fused scope see that write. */
void *tn_mutable_data(tn_tensor *x);

/* Copies the elements out in row-major order. `bytes` is the size of `buffer`; too few is
 * TN_ERROR_ARGUMENT. Bools come out as 0 or 1. */
tn_status tn_read(tn_tensor *x, void *buffer, size_t bytes);

/* The value of a real or bool tensor with one element, or NaN with an error. */
double tn_item(tn_tensor *x);

/* A row-major copy in storage of its own. Its gradient is the identity. */
tn_tensor *tn_copy(tn_tensor *x);

/* Writes `source`, broadcast, into `destination` and so into all views of it. The two may overlap,
 * but a destination that overlaps itself or was imported read-only is refused. No tape records a
 * write: one that has seen the destination's storage goes stale, and a gradient that would have to
 * pass through the write is an error, unless `source` comes from tn_stop_gradient. */
tn_status tn_assign(tn_tensor *destination, tn_tensor *source);

/* Fails if tn_assign would refuse `x` as a destination. This is no write, and stales no tape. */
tn_status tn_check_writable(tn_tensor *x);

/* destination += source and destination -= source, for numbers, with the rules of tn_assign. */
tn_status tn_assign_add(tn_tensor *destination, tn_tensor *source);
tn_status tn_assign_subtract(tn_tensor *destination, tn_tensor *source);

TN_END_API

#endif
