/* Restoring into tensors that share memory, as tied weights do. */
#ifndef RUNTIME_IO_TIED_H
#define RUNTIME_IO_TIED_H

#include "runtime/io/footprint.h"

/* Fails if writing `values`, which are contiguous, into the tensors of `map` would put two
 * different values in one place, so that the earlier would be lost. */
tn_status check_ties(const place *at, const memory_map *map, const char *const *names,
                     tn_tensor *const *values);

#endif
