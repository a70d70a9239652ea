#include "autodiff/slices.h"

/* Inside a sweep, its name takes the place of this one. */
static const char name[] = "gradients";

typedef struct slices {
    struct slices *next;
    tn_tensor *term;
    size_t count; /* of terms from here on */
} slices;

bool defer_slices(thread_state *thread, record *into, tn_tensor *term) {
    slices *first = memory_allocate(thread, sizeof *first, name);
    if (!first) return false;
    *first =
        (slices){into->slices, tensor_retain(term), into->slices ? into->slices->count + 1 : 1};
    into->slices = first;
    return true;
}

void drop_deferred_slices(thread_state *thread, record *r) {
    for (slices *next = NULL; r->slices; r->slices = next) {
        next = r->slices->next;
        tensor_drop(thread, r->slices->term);
        memory_free(thread, r->slices);
    }
}

/* The entries of all terms, end to end. */
static tn_tensor *joined(thread_state *thread, const slices *list) {
    const size_t count = list->count;
    if (count == 1) return list->term;
    tn_tensor **indices = memory_allocate_array(thread, count, 2 * sizeof(tn_tensor *), name);
    if (!indices) return NULL;
    tn_tensor **values = indices + count;
    size_t i = 0;
    for (const slices *at = list; at; at = at->next, i++) {
        indices[i] = at->term->indices;
        values[i] = at->term->values;
    }
    tn_tensor *all = tn_indexed_slices(tn_concat(indices, count, 0), tn_concat(values, count, 0),
                                       list->term->shape);
    memory_free(thread, indices);
    return all;
}

/* The dense term of a half may be in f32 by now. */
static tn_tensor *added_to_dense(tn_tensor *dense, const tn_tensor *all) {
    if (!dense) dense = tn_broadcast_to(tn_zeros(all->dtype, TN_SCALAR), all->shape);
    if (!dense) return NULL;
    return tn_scatter_add(dense, all->indices, cast_if_needed(all->values, dense->dtype), 0);
}

bool add_deferred_slices(thread_state *thread, record *r) {
    composite c;
    composite_begin_on(thread, &c, name);
    tn_tensor *total = joined(thread, r->slices);
    if (total && (r->gradient || r->first_result->count))
        total = added_to_dense(r->gradient, total);
    if (total) {
        tensor_drop(thread, r->gradient);
        r->gradient = tensor_retain(total);
    }
    composite_end(&c, NULL);
    drop_deferred_slices(thread, r);
    return total;
}
