/* Row-major host arrays, on which the references work, and index arithmetic for them. */
#ifndef TEST_ARRAY_H
#define TEST_ARRAY_H

#include "value.h"

typedef struct {
    tn_dtype dtype;
    tn_shape shape;
    int64_t count;
    Value *at;
    Real *magnitude;      /* of an expected result: what its ULPs are taken of, if not itself */
    float min, max;       /* the range of a quantized array */
    bool holds_indices;   /* so the harness leaves its values as they were drawn */
    unsigned repeat_axes; /* a mask of axes along which the values repeat */
} Array;

typedef struct {
    int64_t at[TN_MAX_RANK];
} Index;

/* A shape as seen from one axis: element (o, i, n) is at (o * length + i) * inner + n. */
typedef struct {
    int64_t outer, length, inner;
} AxisSplit;

/* Zeroed memory that lasts until the end of the trial, or else of the test. Not thread-safe. */
void *host_alloc(size_t bytes);

/* Zeros, in memory from host_alloc. */
Array host_array(tn_dtype dtype, tn_shape shape);

/* Copies between the host and the library. */
Array array_of(tn_tensor *x);
tn_tensor *tensor_of(const Array *array);

int64_t count_of_shape(tn_shape shape);
bool shapes_match(tn_shape a, tn_shape b);

/* The dimensions of `a`, then those of `b`; and dimensions [first, end) of `shape`. */
tn_shape joined_dims(tn_shape a, tn_shape b);
tn_shape dims_between(tn_shape shape, int64_t first, int64_t end);

/* What two compatible shapes broadcast to. */
tn_shape common_shape(tn_shape a, tn_shape b);

/* These take negative axes too. axis_mask has bit i set if `axes` names axis i. */
int plain_axis(tn_shape shape, int axis);
unsigned axis_mask(tn_shape shape, tn_axes axes);
AxisSplit split_at(tn_shape shape, int axis);

Index unravel(tn_shape shape, int64_t position);
int64_t ravel(tn_shape shape, Index index);

/* The position in `from` that broadcasting to `to` shows at `position`. */
int64_t broadcast_position(tn_shape from, tn_shape to, int64_t position);

#endif
