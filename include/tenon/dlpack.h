/* Sharing memory with other libraries through DLPack 1.x, for numbers and bools.
 *
 * Only the struct's tag is declared here, so DLPack's own header may come before this one, after
 * it, or not at all. No tape notices a write that the other library makes, nor one through a second
 * import of the same memory. */
#ifndef TENON_DLPACK_H
#define TENON_DLPACK_H

#include "dims.h"

struct DLManagedTensorVersioned;

TN_BEGIN_API

/* Borrows host memory, pinned or not, under the rules of tn_wrap. Success takes `managed` over: its
 * deleter runs once, on the thread that lets go of the last view. After a failure it is still the
 * caller's. NULL fails the call and keeps the pending error.
 *
 * If it is flagged read-only, a write to the result or to a view of it is TN_ERROR_ARGUMENT. So is
 * another device or major version. A type that Tenon lacks is TN_ERROR_DTYPE. */
tn_tensor *tn_from_dlpack(struct DLManagedTensorVersioned *managed);

/* Lends out a dense tensor's memory, which then lasts until the deleter is called, once, on any
 * thread. No scope owns the result.
 *
 * The only flag is TN_READ_ONLY. What tn_assign would not write to is flagged read-only anyway.
 * Negative strides, on which PyTorch aborts, are the one case that is copied, and flagged so. */
struct DLManagedTensorVersioned *tn_to_dlpack(tn_tensor *x, unsigned flags);

TN_END_API

#endif
