/* Whether elements share memory. */
#ifndef RUNTIME_CORE_OVERLAP_H
#define RUNTIME_CORE_OVERLAP_H

#include "runtime/core/tensor.h"

typedef struct {
    int64_t first, end;
} element_span;

/* From the lowest element of a dense tensor that is not empty, to just past its highest, as offsets
 * from the base's element at index 0. The elements need not exist yet. */
element_span span_of(const tn_tensor *x);

/* Whether the address ranges of two dense tensors meet; interleaved tensors count as meeting. */
bool may_overlap(const tn_tensor *a, const tn_tensor *b);

/* The same for a tensor and a buffer. */
bool may_overlap_buffer(const tn_tensor *x, const void *buffer, size_t bytes);

/* Whether a dense tensor is no number scalar, not read-only, and has no two elements at one
 * address. */
bool is_writable(const tn_tensor *x);

/* Fails unless `x` is dense and writable. `role` names it in the message. */
tn_status check_parameter(const char *function, const char *role, const tn_tensor *x);

/* The same for a destination. It also refuses a copy that the user may take for a view, unless an
 * optimizer holds it, which shows that the copy itself is what they use. */
tn_status check_writable(const char *function, const char *role, const tn_tensor *x);

/* check_writable without the gate of is_given, for a write that may wait. */
tn_status check_destination(const char *function, const char *role, const tn_tensor *x);

#endif
