/* .safetensors: the header's length in 8 bytes, the header in JSON, and then the data, which the
 * header's tensors cover exactly. */
#ifndef RUNTIME_IO_SAFETENSORS_H
#define RUNTIME_IO_SAFETENSORS_H

#include "runtime/io/format.h"

#define METADATA_KEY "__metadata__"
#define RESERVED_PREFIX "tenon."
#define CHECKPOINT_KEY RESERVED_PREFIX "checkpoint"

/* "F32" and so on; for a quantized dtype, the name of its codes' type; NULL if there is none. */
const char *safetensors_type_name(tn_dtype dtype);

bool is_reserved_key(const char *key);

tn_status write_safetensors(const place *at, FILE *file, const contents *saved);

#endif
