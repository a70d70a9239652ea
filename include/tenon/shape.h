/* Shapes that may be partly known: a dimension, or the rank itself, may be TN_UNKNOWN. A shape is
 * malformed if its rank is above TN_MAX_RANK, or if its rank or a dimension is below TN_UNKNOWN.
 * All functions but tn_shape_format refuse such a shape with TN_ERROR_SHAPE; the predicates then
 * give false. A failing call leaves its output shape as it was. */
#ifndef TENON_SHAPE_H
#define TENON_SHAPE_H

#include "dims.h"
#include "error.h"

/* Buffer sizes that hold the text of any shape, with its terminator, and the proto of any shape. */
#define TN_SHAPE_TEXT_BYTES (22 * TN_MAX_RANK + 1)
#define TN_SHAPE_PROTO_BYTES (13 * TN_MAX_RANK)

TN_BEGIN_API

/* A bad argument sets the error and gives a malformed shape, which later calls refuse in turn. */
tn_shape tn_shape_scalar(void);
tn_shape tn_shape_vector(int64_t length);
tn_shape tn_shape_matrix(int64_t rows, int64_t columns);

/* `rank` unknown dimensions; for TN_UNKNOWN, an unknown rank. */
tn_shape tn_shape_unknown(int64_t rank);

/* `dims` may be NULL if `rank` is 0. */
tn_status tn_shape_create(const int64_t *dims, size_t rank, tn_shape *shape);

/* Whether the rank and every dimension are known. */
bool tn_shape_is_defined(tn_shape shape);

/* The product of the dimensions, or TN_UNKNOWN unless the shape is fully defined. A product above
 * INT64_MAX gives TN_UNKNOWN with TN_ERROR_SHAPE. */
int64_t tn_shape_elements(tn_shape shape);

/* Whether both say the same: an unknown equals an unknown and nothing else. */
bool tn_shape_equal(tn_shape a, tn_shape b);

/* Whether one tensor could fit both. This is not transitive, and it does not broadcast. */
bool tn_shape_compatible(tn_shape a, tn_shape b);

/* All that either of two compatible shapes knows: [2, ?] and [?, 3] give [2, 3]. */
tn_status tn_shape_merge(tn_shape a, tn_shape b, tn_shape *merged);

/* The dimensions of `a`, then those of `b`. The rank is unknown if either is. */
tn_status tn_shape_concat(tn_shape a, tn_shape b, tn_shape *joined);

/* The dimensions start:stop:step, by the rules of tn_slice. An unknown rank stays unknown. */
tn_status tn_shape_slice(tn_shape shape, int64_t start, int64_t stop, int64_t step,
                         tn_shape *sliced);

/* `shape` itself, if its rank is exactly, at least or at most `rank`, which is not negative. An
 * unknown rank passes; tn_shape_with_rank turns it into `rank` unknown dimensions. */
tn_status tn_shape_with_rank(tn_shape shape, int64_t rank, tn_shape *result);
tn_status tn_shape_with_rank_at_least(tn_shape shape, int64_t rank, tn_shape *result);
tn_status tn_shape_with_rank_at_most(tn_shape shape, int64_t rank, tn_shape *result);

/* The shape of an elementwise result, by NumPy's rules. An unknown dimension is taken to fit: with
 * 1 it stays unknown, and with any other size it gives that size. An unknown rank stays unknown. */
tn_status tn_shape_broadcast(tn_shape a, tn_shape b, tn_shape *broadcast);

/* Writes "[2, ?, 3]", "[]" or "<unknown>" as snprintf would: at most `capacity` bytes, terminator
 * included, and returns the length of the whole text. A NULL `buffer` takes nothing. It never
 * fails: a malformed shape reads "[2, -5]" or "<rank 13>". */
size_t tn_shape_format(tn_shape shape, char *buffer, size_t capacity);

/* Reads a serialized TensorShapeProto; `bytes` may be NULL if `size` is 0. Dimension names are
 * dropped. As in protobuf, unknown fields are skipped, and so is a field of the wrong wire type.
 * TN_ERROR_FORMAT for broken encoding, groups nested more than 100 deep, a malformed shape, or
 * dimensions beside an unknown rank. */
tn_status tn_shape_from_proto(const void *bytes, size_t size, tn_shape *shape);

/* Writes the bytes that TensorFlow would, and their number to `size`. A NULL `buffer` with a
 * `capacity` of 0 asks for that number alone. Too small a buffer is TN_ERROR_ARGUMENT and stays
 * unwritten, but `size` is still set. */
tn_status tn_shape_to_proto(tn_shape shape, void *buffer, size_t capacity, size_t *size);

TN_END_API

#endif
