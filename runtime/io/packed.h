/* Packed tensors in safetensors. The metadata maps "tenon.packed.<name>" to text such as
 * {"version":1,"bits":4,"in":576}. Exact weights have 0 bits, and are stored as dense ones.
 * Quantized ones are a u8 matrix with a row for each output: its codes, and then its scales. */
#ifndef RUNTIME_IO_PACKED_H
#define RUNTIME_IO_PACKED_H

#include "runtime/io/notes.h"

/* The type of the entry that holds a dense or packed tensor. */
typedef struct {
    tn_dtype dtype;
    tn_shape shape;
    int64_t bytes;
} stored_type;

stored_type stored_type_of(tn_tensor *x);

/* Writes that entry's bytes. */
tn_status write_stored(const place *at, FILE *file, tn_tensor *x);

/* If `x` is packed, says how in `metadata`, for the entry at `at`. */
tn_status record_packing(const place *at, json_writer *metadata, tn_tensor *x);

/* Takes over `x`. Gives it back, or the packed tensor that the bundle says it stands for. */
tn_tensor *restore_packing(const place *at, const tn_bundle *bundle, tn_tensor *x);

#endif
