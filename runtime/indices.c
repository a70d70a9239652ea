#include "runtime/indices.h"

#include <inttypes.h>

#include "runtime/move.h"

/* Sets the error for the first of the `faults`, of which the values hold at least one. */
static void report_fault(const char *function, const int64_t *values, int64_t size,
                         const char *noun, unsigned faults) {
    int64_t at = 0;
    if (faults & INDEX_DESCENT) {
        while (values[at] <= values[at + 1]) at++;
        fail(function, TN_ERROR_RANGE,
             "%s %" PRId64 ", at position %" PRId64 ", follows %" PRId64 ": they must be sorted",
             noun, values[at + 1], at + 1, values[at]);
        return;
    }
    while (values[at] < size && (values[at] >= 0 || !(faults & INDEX_NEGATIVE))) at++;
    fail(function, TN_ERROR_RANGE,
         "%s %" PRId64 ", at position %" PRId64 ", is outside [0, %" PRId64 ")", noun, values[at],
         at, size);
}

tn_tensor *surveyed_indices(const op_call *call, tn_tensor *indices, int64_t size, const char *noun,
                            unsigned refused, unsigned *found) {
    tn_tensor *wide = contiguous_as(call->thread, indices, TN_I64, call->name);
    if (!wide) return NULL;
    *found = index_slots[TN_I64].survey(wide->data, (size_t)wide->count, size);
    if (!(*found & refused)) return wide;
    report_fault(call->name, wide->data, size, noun, *found & refused);
    tensor_drop(call->thread, wide);
    return NULL;
}

tn_tensor *checked_indices(const op_call *call, tn_tensor *indices, int64_t size,
                           const char *noun) {
    unsigned found = 0;
    return surveyed_indices(call, indices, size, noun, INDEX_OUTSIDE, &found);
}
