/* Reverse-mode gradients. A tape records, on its thread, the ops that depend on its sources. Tapes
 * nest and may end in any order. A tape never records its own backward pass, but the others do, so
 * derivatives go to any order. A holomorphic f passes back g * conj(f'(z)). */
#ifndef TENON_TAPE_H
#define TENON_TAPE_H

#include "error.h"

TN_BEGIN_API

typedef struct tn_tape tn_tape;

/* Starts recording. The sources are dense tensors of floating-point or complex dtype. The tape
 * holds its own references, and ends with the innermost open scope unless tn_tape_end comes first.
 */
tn_tape *tn_tape_begin(tn_tensor *const *sources, size_t count);

/* Differentiates the sum of `target`, as often as wanted. `gradients` receives one new tensor for
 * each of the `count` sources, of its shape and dtype, or NULLs on failure. A source that the
 * target ignores gets zeros. Gradients are dense, except through tn_embedding. TN_ERROR_STATE if
 * the tape has ended or is another thread's, or after a write to a source or to an operand or
 * result of a recorded op, or if the target depends on a source through a write. A write on another
 * thread is noticed only where it would change a gradient. */
tn_status tn_gradients(tn_tape *tape, tn_tensor *target, tn_tensor **gradients, size_t count);

/* The vector-Jacobian product: tn_gradients with each element of `target` weighted by `seed`, which
 * has the target's shape and dtype or is a number scalar. */
tn_status tn_vjp(tn_tape *tape, tn_tensor *target, tn_tensor *seed, tn_tensor **gradients,
                 size_t count);

/* Stops recording and frees the tape. NULL is allowed; an ended tape is TN_ERROR_STATE. */
void tn_tape_end(tn_tape *tape);

TN_END_API

#endif
