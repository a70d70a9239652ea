/* Reading a tensor's properties and elements. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "runtime/base/element.h"
#include "runtime/core/deferral.h"
#include "runtime/core/overlap.h"
#include "runtime/engines/move.h"

static bool present(const tn_tensor *x, const char *function) {
    if (!is_present(x)) fail_null(function);
    return x;
}

tn_dtype tn_dtype_of(const tn_tensor *x) { return present(x, "dtype_of") ? x->dtype : TN_NO_DTYPE; }
tn_layout tn_layout_of(const tn_tensor *x) {
    return present(x, "layout_of") ? x->layout : TN_NO_LAYOUT;
}
int64_t tn_elements_of(const tn_tensor *x) {
    return present(x, "elements_of") ? x->count : TN_UNKNOWN;
}

tn_shape tn_shape_of(const tn_tensor *x) {
    tn_shape shape = {present(x, "shape_of") ? x->shape.rank : TN_UNKNOWN, {0}};
    for (int64_t i = 0; i < shape.rank; i++) shape.dims[i] = x->shape.dims[i];
    return shape;
}

int64_t tn_dim(const tn_tensor *x, int axis) {
    const int resolved = present(x, "dim") ? resolve_axis("dim", axis, x->shape.rank) : -1;
    return resolved < 0 ? TN_UNKNOWN : x->shape.dims[resolved];
}

bool tn_is_contiguous(const tn_tensor *x) { return present(x, "is_contiguous") && x->contiguous; }

tn_status tn_strides_of(const tn_tensor *x, int64_t strides[TN_MAX_RANK]) {
    const tn_status status = check_layout("strides_of", x);
    if (status) return status;
    if (!strides) return fail("strides_of", TN_ERROR_ARGUMENT, "the array of strides is NULL");
    memcpy(strides, x->strides, (size_t)x->shape.rank * sizeof *strides);
    return TN_OK;
}

const void *tn_data(tn_tensor *x) {
    if (check_dense("data", x)) return NULL;
    expose_storage(current_thread(), x, false);
    return x->data;
}

static tn_status copy_out(tn_tensor *x, void *buffer) {
    thread_state *thread = current_thread();
    if (!x->contiguous && (uintptr_t)buffer % dtype_size(part_dtype(x->dtype)) == 0 &&
        !may_overlap_buffer(x, buffer, tensor_bytes(x))) {
        int64_t strides[TN_MAX_RANK];
        for (int64_t i = 0; i < x->shape.rank; i++)
            strides[i] = dims_product(&x->shape, i + 1, x->shape.rank);
        const staging as_is = staging_as_is(x->dtype);
        copy_elements((iterator_operand){buffer, &x->shape, strides, true, as_is},
                      whole_tensor(x, as_is));
        return TN_OK;
    }
    tn_tensor *packed = contiguous_as(thread, x, x->dtype, "read");
    if (!packed) return TN_ERROR_MEMORY;
    memmove(buffer, packed->data, tensor_bytes(x));
    tensor_drop(thread, packed);
    return TN_OK;
}

tn_status tn_read(tn_tensor *x, void *buffer, size_t bytes) {
    STANDARD_FLOAT_MODE;
    tn_status status = check_dense("read", x);
    if (status || x->count == 0) return status;
    if (!buffer || bytes < tensor_bytes(x))
        return fail("read", TN_ERROR_ARGUMENT, "%s %s takes %zu bytes, and the buffer has %zu",
                    dtypes[x->dtype].name, SHAPE_TEXT(x->shape), tensor_bytes(x),
                    buffer ? bytes : 0);
    status = copy_out(x, buffer);
    if (!status && x->dtype == TN_BOOL) normalize_bools(buffer, (size_t)x->count);
    return status;
}

double tn_item(tn_tensor *x) {
    STANDARD_FLOAT_MODE;
    if (check_dense("item", x) ||
        check_dtype("item", "the tensor", x->dtype, DTYPES_REAL | DTYPES_BOOL))
        return NAN;
    if (x->count == 1) return element_to_double(x->dtype, x->data);
    fail("item", TN_ERROR_SHAPE, "%s has %" PRId64 " elements, not one", SHAPE_TEXT(x->shape),
         x->count);
    return NAN;
}
