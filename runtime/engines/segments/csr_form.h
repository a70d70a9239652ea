/* The CSR form of a sparse matrix's entries. A matrix keeps those of itself and of its transpose,
 * each from its first product on, since its indices never change. */
#ifndef RUNTIME_ENGINES_SEGMENTS_CSR_FORM_H
#define RUNTIME_ENGINES_SEGMENTS_CSR_FORM_H

#include "runtime/core/dispatch.h"

/* Row i has entries [starts[i], starts[i + 1]). */
typedef struct {
    int64_t *columns;
    int64_t *order; /* where each entry was among the given ones, or NULL if they were sorted */
    int64_t starts[];
} csr_form;

/* A reference to contiguous i64 indices [n, 2] in a tensor that can keep their CSR forms. */
tn_tensor *with_room_for_csr(thread_state *thread, tn_tensor *indices, const char *function);

/* For i64 vectors of coordinates that are in range. If they are the two columns of such a tensor,
 * that keeps the form. Otherwise `unkept` gets it too, for the caller to free. NULL after an error.
 */
const csr_form *csr_form_of(const op_call *call, tn_tensor *rows, tn_tensor *columns,
                            int64_t height, csr_form **unkept);

/* Copies a vector with an element for each entry, in the form's order, to contiguous memory. */
void list_in_order(const csr_form *form, void *to, const tn_tensor *x);

#endif
