#include "runtime/indices.h"

#include <inttypes.h>

#include "runtime/move.h"

tn_tensor *checked_indices(const op_call *call, tn_tensor *indices, int64_t size,
                           const char *noun) {
    tn_tensor *wide = contiguous_as(call->thread, indices, TN_I64, call->name);
    if (!wide || index_slots[TN_I64].all_below(wide->data, (size_t)wide->count, size)) return wide;
    const int64_t *values = wide->data;
    int64_t at = 0;
    while (values[at] >= 0 && values[at] < size) at++;
    fail(call->name, TN_ERROR_RANGE,
         "%s %" PRId64 ", at position %" PRId64 ", is outside [0, %" PRId64 ")", noun, values[at],
         at, size);
    tensor_drop(call->thread, wide);
    return NULL;
}
