#include "runtime/core/overlap.h"

#include <stdlib.h>

element_span span_of(const tn_tensor *x) {
    element_span span = {x->offset, x->offset + 1};
    for (int64_t i = 0; i < x->shape.rank; i++) {
        const int64_t reach = (x->shape.dims[i] - 1) * x->strides[i];
        *(reach < 0 ? &span.first : &span.end) += reach;
    }
    return span;
}

typedef struct {
    uintptr_t first, end;
} address_range;

static address_range addresses_of(const tn_tensor *x) {
    const int64_t size = (int64_t)dtype_size(x->dtype);
    const element_span span = span_of(x);
    return (address_range){(uintptr_t)x->data + (uintptr_t)((span.first - x->offset) * size),
                           (uintptr_t)x->data + (uintptr_t)((span.end - x->offset) * size)};
}

bool may_overlap(const tn_tensor *a, const tn_tensor *b) {
    if (!a->count || !b->count) return false;
    address_range first = addresses_of(a);
    address_range second = addresses_of(b);
    return first.first < second.end && second.first < first.end;
}

bool may_overlap_buffer(const tn_tensor *x, const void *buffer, size_t bytes) {
    if (!x->count) return false;
    address_range own = addresses_of(x);
    return own.first < (uintptr_t)buffer + bytes && (uintptr_t)buffer < own.end;
}

/* Elements are surely distinct if each stride passes the reach of all the smaller ones. Every view
 * of distinct elements is like that; only tn_wrap can interleave axes, which counts as overlap. */
static bool overlaps_itself(const tn_tensor *x) {
    for (int64_t i = 0; !x->contiguous && i < x->shape.rank; i++) {
        if (x->shape.dims[i] == 1) continue;
        int64_t reach = 0;
        for (int64_t j = 0; j < x->shape.rank; j++)
            if (j != i && llabs(x->strides[j]) <= llabs(x->strides[i]))
                reach += (x->shape.dims[j] - 1) * llabs(x->strides[j]);
        if (llabs(x->strides[i]) <= reach) return true;
    }
    return false;
}

static bool is_read_only(const tn_tensor *x) {
    return x->base->storage.borrowed && x->base->storage.read_only;
}

bool is_writable(const tn_tensor *x) {
    return !x->is_number && !is_read_only(x) && !overlaps_itself(x);
}

static tn_status check_may_write(const char *function, const char *role, const tn_tensor *x) {
    tn_status status = check_layout(function, x);
    if (status || is_writable(x)) return status;
    if (x->is_number)
        return fail(function, TN_ERROR_ARGUMENT,
                    "%s cannot be a number scalar; make one with tn_full", role);
    if (is_read_only(x))
        return fail(function, TN_ERROR_ARGUMENT,
                    "%s %s was imported read-only; tn_copy makes a writable one", role,
                    SHAPE_TEXT(x->shape));
    return fail(function, TN_ERROR_ARGUMENT, "%s %s overlaps itself", role, SHAPE_TEXT(x->shape));
}

tn_status check_parameter(const char *function, const char *role, const tn_tensor *x) {
    const tn_status status = check_may_write(function, role, x);
    return status ? status : check_dense(function, x);
}

tn_status check_writable(const char *function, const char *role, const tn_tensor *x) {
    const tn_status status = check_destination(function, role, x);
    return status ? status : check_dense(function, x);
}

tn_status check_destination(const char *function, const char *role, const tn_tensor *x) {
    const tn_status status = check_may_write(function, role, x);
    if (status || !x->base->storage.is_reshaped_copy || x->base->storage.optimizers) return status;
    return fail(function, TN_ERROR_ARGUMENT,
                "%s %s comes from a tn_reshape that had to copy, so a write would not reach the "
                "original; if a copy is meant, make it with tn_copy",
                role, SHAPE_TEXT(x->shape));
}
