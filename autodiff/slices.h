/* Terms of a gradient that are indexed slices. They wait in a list until the gradient is complete,
 * so that any number of lookups in a table cost their own rows, and one pass over it at most. */
#ifndef AUTODIFF_SLICES_H
#define AUTODIFF_SLICES_H

#include "autodiff/tape.h"

/* Keeps a reference to the term. False after an error. */
bool defer_slices(thread_state *thread, record *into, tn_tensor *term);

/* Empties the list into the record's gradient. That is indexed slices for a source without a dense
 * term, and otherwise dense. False after an error. */
bool add_deferred_slices(thread_state *thread, record *r);

void drop_deferred_slices(thread_state *thread, record *r);

#endif
