/* Sharing memory with other libraries through DLPack, for numbers and bools.
 *
 * Only the structs' tags are declared here, so DLPack's own header may come before this one, after
 * it, or not at all. No tape notices a write that the other library makes, nor one through a second
 * import of the same memory. */
#ifndef TENON_DLPACK_H
#define TENON_DLPACK_H

#include "dims.h"

struct DLManagedTensorVersioned;
struct DLManagedTensor;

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

/* The same two for the struct without a version, in Python's capsules named "dltensor", which is
 * what TensorFlow and JAX speak. It has no flags. So an import is read-only, as the arrays of those
 * two are immutable. An export is a copy unless the tensor is writable, and contiguous on an
 * address that is a multiple of 64, as TensorFlow requires. */
tn_tensor *tn_from_dlpack_unversioned(struct DLManagedTensor *managed);
struct DLManagedTensor *tn_to_dlpack_unversioned(tn_tensor *x);

TN_END_API

#endif
