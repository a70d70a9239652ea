/* Tensors from the user's data and from constants. */
#include <string.h>

#include "runtime/base/element.h"
#include "runtime/core/scope.h"
#include "runtime/engines/move.h"
#include "runtime/ops/make.h"

tn_tensor *copy_from_data(thread_state *thread, tn_dtype dtype, const tn_shape *shape,
                          const void *data, const char *function) {
    int64_t count = count_elements(function, shape, dtype_size(dtype));
    if (count < 0) return NULL;
    if (count && !data)
        return REFUSE(function, TN_ERROR_ARGUMENT, "the data of %s is NULL", SHAPE_TEXT(*shape));
    tn_tensor *x = tensor_new(thread, dtype, shape, function);
    if (!x || !count) return x;
    if (dtype == TN_BOOL)
        convert_run(cast_slots[TN_U8].to[TN_BOOL], x->data, data, (size_t)count);
    else
        memcpy(x->data, data, tensor_bytes(x));
    return x;
}

tn_tensor *tn_from_data(tn_dtype dtype, tn_shape shape, const void *data) {
    if (check_dtype("from_data", "the dtype", dtype, DTYPES_PLAIN)) return NULL;
    thread_state *thread = current_thread();
    return adopt(thread, copy_from_data(thread, dtype, &shape, data, "from_data"));
}

/* Whether the span of the strides, in bytes, has room to spare in 63 bits. */
static bool strides_fit(const tn_shape *shape, const int64_t *strides, size_t size) {
    double span = 0;
    for (int64_t i = 0; i < shape->rank; i++)
        if (shape->dims[i] > 1)
            span += (double)shape->dims[i] *
                    (strides[i] < 0 ? -(double)strides[i] : (double)strides[i]);
    return span * (double)size <= 0x1p62;
}

tn_tensor *borrow(thread_state *thread, tn_dtype dtype, const tn_shape *shape, const loan *memory,
                  const char *function) {
    STANDARD_FLOAT_MODE;
    int64_t count = count_elements(function, shape, dtype_size(dtype));
    if (count < 0) return NULL;
    const size_t alignment = dtype_size(part_dtype(dtype));
    if (count && !memory->data)
        return REFUSE(function, TN_ERROR_ARGUMENT, "the data of %s is NULL", SHAPE_TEXT(*shape));
    if (count && (uintptr_t)memory->data % alignment)
        return REFUSE(function, TN_ERROR_ARGUMENT,
                      "%s data must be aligned to %zu bytes; tn_from_data copies from anywhere",
                      dtypes[dtype].name, alignment);
    if (count && memory->strides && !strides_fit(shape, memory->strides, dtype_size(dtype)))
        return REFUSE(function, TN_ERROR_SHAPE,
                      "%s: the strides span more than the limit of 2^62 bytes", SHAPE_TEXT(*shape));

    tn_tensor *x = tensor_allocate(thread, dtype, shape, 0, function);
    if (!x) return NULL;
    if (count) x->data = memory->data;
    x->storage.borrowed = true;
    x->storage.read_only = memory->read_only;
    x->storage.release = memory->release;
    x->storage.user = memory->user;
    if (memory->strides) tensor_set_strides(x, memory->strides);
    return x;
}

tn_tensor *tn_wrap(tn_dtype dtype, tn_shape shape, const int64_t *strides, void *data,
                   void (*release)(void *user), void *user) {
    if (check_dtype("wrap", "the dtype", dtype, DTYPES_PLAIN)) return NULL;
    const loan memory = {.data = data, .strides = strides, .release = release, .user = user};
    thread_state *thread = current_thread();
    return adopt(thread, borrow(thread, dtype, &shape, &memory, "wrap"));
}

static tn_tensor *number(tn_dtype dtype, any_element value, const char *function) {
    static const tn_shape scalar = {0, {0}};
    thread_state *thread = current_thread();
    tn_tensor *x = tensor_allocate(thread, dtype, &scalar, sizeof value.i64, function);
    if (!x) return NULL;
    *(int64_t *)x->data = value.i64;
    x->is_number = true;
    return adopt(thread, x);
}

tn_tensor *tn_num(double value) { return number(TN_F64, (any_element){.f64 = value}, "num"); }
tn_tensor *tn_int(int64_t value) { return number(TN_I64, (any_element){.i64 = value}, "int"); }

static tn_tensor *make_filled(const char *function, tn_dtype dtype, const tn_shape *shape,
                              double value) {
    STANDARD_FLOAT_MODE;
    thread_state *thread = current_thread();
    any_element element;
    if (check_dtype(function, "the dtype", dtype, DTYPES_PLAIN) ||
        element_from_number(function, dtype, value, &element))
        return NULL;
    tn_tensor *x = tensor_new(thread, dtype, shape, function);
    span_begin(thread);
    if (x && x->count == 1)
        memcpy(x->data, &element, dtype_size(dtype));
    else if (x)
        fill_tensor(x, &element);
    span_end(thread, function, x ? tensor_bytes(x) : 0);
    return adopt(thread, x);
}

tn_tensor *tn_zeros(tn_dtype dtype, tn_shape shape) {
    return make_filled("zeros", dtype, &shape, 0);
}
tn_tensor *tn_ones(tn_dtype dtype, tn_shape shape) { return make_filled("ones", dtype, &shape, 1); }
tn_tensor *tn_full(tn_dtype dtype, tn_shape shape, double value) {
    return make_filled("full", dtype, &shape, value);
}

static tn_tensor *make_like(const char *function, const tn_tensor *x, double value) {
    return check_layout(function, x) ? NULL : make_filled(function, x->dtype, &x->shape, value);
}

tn_tensor *tn_zeros_like(tn_tensor *x) { return make_like("zeros_like", x, 0); }
tn_tensor *tn_ones_like(tn_tensor *x) { return make_like("ones_like", x, 1); }
tn_tensor *tn_full_like(tn_tensor *x, double value) { return make_like("full_like", x, value); }

static tn_tensor *make_empty(const char *function, tn_dtype dtype, const tn_shape *shape) {
    /* Kernels rely on every bool being 0 or 1. */
    if (dtype == TN_BOOL) return make_filled(function, dtype, shape, 0);
    if (check_dtype(function, "the dtype", dtype, DTYPES_PLAIN)) return NULL;
    thread_state *thread = current_thread();
    return adopt(thread, tensor_new(thread, dtype, shape, function));
}

tn_tensor *tn_empty(tn_dtype dtype, tn_shape shape) { return make_empty("empty", dtype, &shape); }

tn_tensor *tn_empty_like(tn_tensor *x) {
    return check_layout("empty_like", x) ? NULL : make_empty("empty_like", x->dtype, &x->shape);
}

tn_tensor *tn_eye(tn_dtype dtype, int64_t rows, int64_t columns) {
    STANDARD_FLOAT_MODE;
    tn_tensor *x = make_filled("eye", dtype, &TN_SHAPE(rows, columns), 0);
    if (!x || !x->count) return x;
    any_element one;
    (void)element_from_number("eye", dtype, 1, &one); /* every dtype holds it */
    copy_slots[dtype].tile(&(matrix){x->data, 0, columns + 1}, &(matrix){&one, 0, 0}, 1,
                           (size_t)least(rows, columns));
    return x;
}
