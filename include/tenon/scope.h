/* Ownership. Every returned handle has one owner: the calling thread's innermost open scope, or
 * the caller if none is open. Storage is shared and counted underneath. Only its own thread may
 * keep, persist or release a scoped handle; a caller's handle may be released on any thread. */
#ifndef TENON_SCOPE_H
#define TENON_SCOPE_H

#include "base.h"

TN_BEGIN_API

/* Ids are positive and never reused. */
typedef int64_t tn_scope;

/* Opens a scope on this thread; the thread's exit closes it at the latest. Scopes nest to any
 * depth. Past 32 they take memory, and the id is 0 if there is none. */
tn_scope tn_scope_begin(void);

/* The same, but ops in it and in its inner scopes wait, and run together in few passes over memory.
 * What nobody needs is never stored. Results and errors are those of an ordinary scope, except that
 * reductions may round differently, and that memory can run out later than the call. Reading a
 * value just works. Until the outermost fused scope ends, it counts as reading and writing its
 * tensors: hold their locks until then, and hand none to another thread before. */
tn_scope tn_scope_begin_fused(void);

/* Releases the scope's tensors, ends the tapes begun in it, and closes inner scopes left open.
 * An id that is not open on this thread is TN_ERROR_STATE. */
void tn_scope_end(tn_scope scope);

/* Passes `x` to the scope around its owner, or to the caller if there is none. Returns `x`,
 * which may be NULL. */
tn_tensor *tn_keep(tn_tensor *x);

/* Passes `x` to the caller, who ends it with tn_release. Returns `x`, which may be NULL. */
tn_tensor *tn_persist(tn_tensor *x);

/* Ends the handle now, in a scope or not. NULL is allowed. */
void tn_release(tn_tensor *x);

TN_END_API

#endif
