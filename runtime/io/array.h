/* An array as a file describes it, and making a tensor of its bytes. */
#ifndef RUNTIME_IO_ARRAY_H
#define RUNTIME_IO_ARRAY_H

#include "runtime/io/source.h"

typedef struct {
    tn_dtype dtype;     /* TN_NO_DTYPE for one that Tenon lacks */
    char type_name[80]; /* in the file's words */
    tn_shape shape;     /* the rank may pass TN_MAX_RANK, and then the later dims are missing */
    bool column_major, big_endian;
    bool has_zero_dim, oversized;
    uint64_t nonzero_bytes; /* the element size times every dim but the zeros */
} array;

/* A scalar, to which array_add_dim appends the axes. */
array array_of(tn_dtype dtype);
void array_add_dim(array *described, int64_t dim);

/* The size of the data, or 0 for a type that Tenon lacks. Fails past 2^62 bytes. */
tn_status array_bytes(const place *at, const array *described, uint64_t *bytes);

/* Reads the array into a row-major tensor, once it is sure that `from` holds that much. */
tn_tensor *read_array(source *from, const array *described);

/* The same for a row-major little-endian array that is all of `from`, a file source. Where that is
 * possible and pays, the tensor gets a private mapping of the file instead of a copy. */
tn_tensor *map_array(source *from, const array *described);

#endif
