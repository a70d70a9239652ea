/* Steps that make, rearrange, write and read tensors. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"

enum { MAX_WRAPPED = 4096 };

/* The buffer is exactly as long as the strides need, so that any step outside it is caught. */
static void wrap(void) {
    const tn_dtype type = dtype();
    const tn_shape dims = shape();
    int64_t strides[TN_MAX_RANK] = {0}, before = 0, after = 0;
    for (int64_t i = 0; i < dims.rank && i < TN_MAX_RANK; i++) {
        strides[i] = integer();
        if (dims.dims[i] <= 1) continue;
        if (dims.dims[i] > MAX_WRAPPED || strides[i] > MAX_WRAPPED || strides[i] < -MAX_WRAPPED)
            strides[i] = 0;
        *(strides[i] < 0 ? &before : &after) += llabs(strides[i]) * (dims.dims[i] - 1);
    }
    if (before + after > MAX_WRAPPED) return;
    char *buffer = calloc((size_t)(before + 1 + after), tn_dtype_size(type));
    tn_tensor *x =
        tn_wrap(type, dims, strides, buffer + before * tn_dtype_size(type), free, buffer);
    if (!x) free(buffer);
    made("wrap", x);
}

/* What the memory last held would make a finding hard to repeat. */
static void fill(const char *function, tn_tensor *empty) {
    void *data = empty ? tn_mutable_data(empty) : NULL;
    if (data) memset(data, 0, (size_t)tn_elements_of(empty) * tn_dtype_size(tn_dtype_of(empty)));
    made(function, empty);
}

static void copy_in(tn_tensor *x) {
    tn_tensor *copy = for_this_step(tn_copy(x));
    const void *data = copy ? tn_data(copy) : NULL;
    tn_error_clear();
    if (data) MAKE(from_data, tn_dtype_of(copy), tn_shape_of(copy), data);
}

void step_make(tn_tensor *x) {
    tn_tensor *start = below(2) ? beside(x, TN_SCALAR) : NULL;
    switch (below(19)) {
    case 0: MAKE(copy, fresh(dtype(), shape())); break;
    case 1: MAKE(zeros, dtype(), shape()); break;
    case 2: MAKE(ones, dtype(), shape()); break;
    case 3: MAKE(full, dtype(), shape(), number()); break;
    case 4: MAKE(full_like, x, number()); break;
    case 5: MAKE(eye, dtype(), dimension(), dimension()); break;
    case 6: MAKE(random_uniform, stream(), dtype(), shape(), number(), number()); break;
    case 7: MAKE(random_normal, stream(), dtype(), shape(), number(), number()); break;
    case 8: MAKE(random_permutation, stream(), dimension()); break;
    case 9: MAKE(range, start ? start : x, beside(x, TN_SCALAR), beside(x, TN_SCALAR)); break;
    case 10: MAKE(linspace, start ? start : x, beside(x, TN_SCALAR), dimension()); break;
    case 11: MAKE(glorot_uniform, stream(), dtype(), shape()); break;
    case 12: MAKE(glorot_normal, stream(), dtype(), shape()); break;
    case 13: MAKE(he_uniform, stream(), dtype(), shape()); break;
    case 14: MAKE(he_normal, stream(), dtype(), shape()); break;
    case 15: fill("empty", tn_empty(dtype(), shape())); break;
    case 16: fill("empty_like", tn_empty_like(x)); break;
    case 17: copy_in(x); break;
    default: wrap();
    }
}

static void permute(tn_tensor *x) {
    tn_axes order = {(int32_t)last_axes(x, TN_MAX_RANK).rank, {0}};
    const int32_t turn = (int32_t)below(TN_MAX_RANK);
    for (int32_t i = 0; i < order.count; i++) order.axes[i] = (i + turn) % order.count;
    MAKE(permute, x, rarely() ? axes() : order);
}

static void broadcast(tn_tensor *x) {
    const tn_shape own = last_axes(x, TN_MAX_RANK - 1);
    tn_shape wider = {own.rank + 1, {dimension()}};
    for (int64_t i = 0; i < own.rank; i++)
        wider.dims[i + 1] = own.dims[i] == 1 ? dimension() : own.dims[i];
    MAKE(broadcast_to, x, rarely() ? shape() : wider);
}

void step_view(tn_tensor *x) {
    switch (below(10)) {
    case 0: MAKE(reshape, x, shape()); break;
    case 1: MAKE(reshape, x, TN_SHAPE(dimension(), TN_UNKNOWN)); break;
    case 2: MAKE(slice, x, axis(), integer(), integer(), integer()); break;
    case 3:
        MAKE(strided_slice, x, (int64_t[]){integer(), integer()}, (int64_t[]){integer(), integer()},
             below(2) ? NULL : (int64_t[]){integer(), integer()}, below(3));
        break;
    case 4: MAKE(flip, x, axes()); break;
    case 5: MAKE(squeeze, x, axes()); break;
    case 6: MAKE(expand_dims, x, axis()); break;
    case 7: MAKE(transpose, x); break;
    case 8: permute(x); break;
    default: broadcast(x);
    }
}

void step_join(tn_tensor *x) {
    const int64_t rank = rarely() ? integer() : last_axes(x, TN_MAX_RANK).rank;
    tensor_list list = operands_like(x);
    const int64_t sizes[MAX_LIST] = {TN_UNKNOWN, integer(), integer(), integer()};
    switch (below(7)) {
    case 0: MAKE(concat, list.at, list.count, axis()); break;
    case 1: MAKE(stack, list.at, list.count, axis()); break;
    case 2: MAKE(add_n, list.at, list.count); break;
    case 3:
        MAKE(accumulate_n, list.at, list.count, below(2) ? shape() : (tn_shape){.rank = -1});
        break;
    case 4: MAKE(tile, x, small_shape(rank)); break;
    case 5:
        MAKE(pad, x, small_shape(rank), small_shape(rank), (tn_pad_mode)below(4), number());
        break;
    default:
        filled(DO(split, x, axis(), below(2) ? sizes : NULL, list.count, list.at), list.at,
               list.count);
    }
}

void step_index(tn_tensor *x) {
    const int along = axis();
    tn_shape picked = last_axes(x, TN_MAX_RANK);
    const int64_t count = picked.dims[0] = dimension();
    switch (below(6)) {
    case 0: MAKE(gather, x, indices(shape(), size_along(x, along)), along); break;
    case 1:
        MAKE(scatter_add, x, indices(TN_SHAPE(count), size_along(x, 0)), beside(x, picked), along);
        break;
    case 2: MAKE(one_hot, indices(shape(), count), count, dtype()); break;
    case 3: MAKE(matrix_band_part, x, integer(), integer()); break;
    case 4: MAKE(embedding, x, indices(shape(), size_along(x, 0))); break;
    default: MAKE(cast, x, dtype());
    }
}

void step_layout(tn_tensor *x) {
    const int64_t count = size_along(x, 0);
    tn_shape whole = last_axes(x, TN_MAX_RANK);
    whole.dims[0] = dimension();
    const tn_shape sparse = shape();
    switch (below(5)) {
    case 0:
        MAKE(sparse, indices(TN_SHAPE(count, sparse.rank), 1 + below(3)),
             beside(x, TN_SHAPE(count)), sparse);
        break;
    case 1: MAKE(indexed_slices, indices(TN_SHAPE(count), whole.dims[0]), x, whole); break;
    case 2: MAKE(to_sparse, x); break;
    case 3: MAKE(values_of, x); break;
    default: MAKE(to_dense, x);
    }
}

void step_write(tn_tensor *x) {
    switch (below(4)) {
    case 0: DO(assign, x, like(x)); break;
    case 1: DO(assign_add, x, like(x)); break;
    case 2: DO(assign_subtract, x, like(x)); break;
    default: check_outcome("mutable_data", !tn_mutable_data(x));
    }
}

/* Whatever can be exported can be imported. */
void step_dlpack(tn_tensor *x) {
    const bool has_version = below(2);
    void *lent = has_version ? (void *)tn_to_dlpack(x, flags(TN_READ_ONLY))
                             : (void *)tn_to_dlpack_unversioned(x);
    check_outcome(has_version ? "to_dlpack" : "to_dlpack_unversioned", !lent);
    if (!lent) return;
    tn_set_memory_limit(0);
    tn_tensor *back = has_version ? tn_from_dlpack(lent) : tn_from_dlpack_unversioned(lent);
    tn_set_memory_limit(MEMORY_LIMIT);
    REQUIRE(back && tn_shape_equal(tn_shape_of(back), tn_shape_of(x)));
    hold(back);
}

void step_read(tn_tensor *x) {
    const size_t capacity = below(256);
    char *buffer = malloc(capacity);
    int64_t strides[TN_MAX_RANK];
    float low, high;
    switch (below(9)) {
    case 0: check_outcome("format", tn_format(x, buffer, capacity) == 0); break;
    case 1: DO(read, x, buffer, capacity); break;
    case 2: DO(strides_of, x, strides); break;
    case 3: DO(quantized_range, x, &low, &high); break;
    case 4: check_outcome("data", !tn_data(x)); break;
    case 5: check_outcome("dim", tn_dim(x, axis()) == TN_UNKNOWN); break;
    case 6: DO(check_writable, x); break;
    case 7: check_outcome("float_limits_of", isnan(tn_float_limits_of(dtype()).epsilon)); break;
    default: tn_item(x); check_outcome("item", tn_error_code() != TN_OK);
    }
    free(buffer);
}

void step_shape(tn_tensor *x) {
    const tn_shape a = shape(), b = below(2) ? shape() : last_axes(x, TN_MAX_RANK);
    tn_shape result = a;
    char text[TN_SHAPE_TEXT_BYTES];
    size_t size;
    switch (below(9)) {
    case 0: DO(shape_merge, a, b, &result); break;
    case 1: DO(shape_concat, a, b, &result); break;
    case 2: DO(shape_broadcast, a, b, &result); break;
    case 3: DO(shape_slice, a, integer(), integer(), integer(), &result); break;
    case 4: DO(shape_with_rank, a, integer(), &result); break;
    case 5: DO(shape_with_rank_at_least, a, integer(), &result); break;
    case 6: DO(shape_with_rank_at_most, a, integer(), &result); break;
    case 7: DO(shape_create, a.dims, below(TN_MAX_RANK + 1), &result); break;
    default: DO(shape_to_proto, a, text, below(TN_SHAPE_PROTO_BYTES), &size);
    }
    REQUIRE(tn_shape_format(result, text, sizeof text) < sizeof text);
}
