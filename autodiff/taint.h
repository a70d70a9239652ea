/* No tape records a write, so no gradient can pass through one. Memory into which a watched value
 * was written is tainted, and so is what is computed from it alone. A sweep that meets a tainted
 * tensor fails, where it would otherwise give a zero that the user does not mean. A gradient that a
 * backward callback passes through pointers counts as written. */
#ifndef AUTODIFF_TAINT_H
#define AUTODIFF_TAINT_H

#include "autodiff/tape.h"

/* Stands as the origin of every tainted tensor. Only its address is used. */
extern record tainted;

bool is_in_tainted_memory(const tape *t, const tn_tensor *x);

/* The record that made `x`, or `&tainted`, or NULL for a constant. */
static inline record *origin_of(const tape *t, const tn_tensor *x) {
    record *origin = find_record(t, x->id);
    return !origin && UNLIKELY(t->has_tainted) && is_in_tainted_memory(t, x) ? &tainted : origin;
}

/* A tape's on_transfer. */
tn_status taint_destination(observer *self, const tn_tensor *destination, const tn_tensor *source,
                            bool overwrites, const char *function);

tn_status taint_results(tape *t, const observed_call *call);

#endif
