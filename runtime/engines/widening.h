/* For ops whose kernels take f32 or f64 alone. */
#ifndef RUNTIME_ENGINES_WIDENING_H
#define RUNTIME_ENGINES_WIDENING_H

#include "runtime/core/dispatch.h"

enum { WIDENED_MAX_INPUTS = 4 };

/* Calls `run` with contiguous operands and the result in the computing dtype, so that a half rounds
 * once, and skips an empty result. Where that takes large copies, it goes a few images at a time.
 * Bit i of `batched` says that the first axis of operand i counts images, as that of operand 0
 * does. Without BATCHED_RESULT, the result is a sum over them. */
enum { BATCHED_RESULT = 1 << WIDENED_MAX_INPUTS };
tn_status run_by_images(const op_call *call, tn_tensor *result, unsigned batched,
                        tn_status (*run)(const op_call *call, tn_tensor *result));

/* Here bit i of `in_parts` leaves operand i in its dtype, as the result is: tasks convert their
 * parts of those. One that is not contiguous may be laid out in the result, so `run` must be able
 * to work in place. */
enum { ALL_INPUTS = (1 << WIDENED_MAX_INPUTS) - 1 };
tn_status run_in_parts(const op_call *call, tn_tensor *result, unsigned in_parts,
                       tn_status (*run)(const op_call *call, tn_tensor *result));

/* Buffers of the computing dtype, `each` for every worker. All zero bits are none. The caller
 * frees `data`. */
typedef struct {
    char *data;
    size_t each, bytes;
} rooms;

tn_status open_rooms(const op_call *call, int workers, size_t each, int64_t elements, rooms *r);

static inline void *room_of(const rooms *r, int worker, size_t index) {
    return r->data ? r->data + ((size_t)worker * r->each + index) * r->bytes : NULL;
}

/* Elements of a contiguous half from `first` on, widened into `room` or narrowed out of it. For
 * other dtypes `room` is NULL, and kernels work in place. */
const void *widen_part(const tn_tensor *x, int64_t first, int64_t count, void *room);
void narrow_part(tn_tensor *result, int64_t first, int64_t count, const void *room);

#endif
