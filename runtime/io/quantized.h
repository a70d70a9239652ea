/* Quantized tensors in safetensors. The entry holds the codes as plain integers, and the metadata
 * maps "tenon.quantized.<name>" to the text {"version":1,"min":-1.0,"max":3.0}. */
#ifndef RUNTIME_IO_QUANTIZED_H
#define RUNTIME_IO_QUANTIZED_H

#include "runtime/io/notes.h"

/* The integer dtype of a quantized one's codes; any other dtype as it is. */
tn_dtype code_dtype(tn_dtype dtype);

/* If `x` is quantized, adds its range to `metadata`, for the entry at `at`. */
tn_status record_range(const place *at, json_writer *metadata, tn_tensor *x);

/* Takes over `x`. Gives it back, or its quantized form if the bundle has a range for the entry. */
tn_tensor *restore_range(const place *at, const tn_bundle *bundle, tn_tensor *x);

#endif
