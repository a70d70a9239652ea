/* Host memory, host arrays and their index arithmetic. */
#include "internal.h"

struct HostBlock {
    HostBlock *previous;
    max_align_t data[];
};

static HostBlock *newest_block;

void *host_alloc(size_t bytes) {
    HostBlock *block = calloc(1, sizeof *block + bytes);
    if (!block) FAIL("no host memory for %zu bytes", bytes);
    block->previous = newest_block;
    newest_block = block;
    return block->data;
}

HostBlock *host_mark(void) { return newest_block; }

void host_free_since(HostBlock *mark) {
    while (newest_block != mark) {
        HostBlock *block = newest_block;
        newest_block = block->previous;
        free(block);
    }
}

Array host_array(tn_dtype dtype, tn_shape shape) {
    int64_t count = count_of_shape(shape);
    Value *values = host_alloc((size_t)count * sizeof *values);
    return (Array){
        .dtype = dtype, .shape = shape, .count = count, .at = values, .min = -1, .max = 3};
}

Packed pack_array(const Array *array) {
    size_t size = tn_dtype_size(array->dtype), bytes = size * (size_t)array->count;
    Packed packed = {array->dtype, array->shape, bytes, host_alloc(bytes)};
    for (int64_t i = 0; i < array->count; i++)
        encode_value(array->dtype, array->at[i], packed.data + (size_t)i * size);
    return packed;
}

Packed pack_tensor(tn_tensor *x) {
    if (!x) FAIL("no tensor: %s", tn_error_message());
    size_t bytes = tn_dtype_size(tn_dtype_of(x)) * (size_t)count_of_shape(tn_shape_of(x));
    Packed packed = {tn_dtype_of(x), tn_shape_of(x), bytes, host_alloc(bytes)};
    if (tn_read(x, packed.data, bytes) != TN_OK) FAIL("%s", tn_error_message());
    return packed;
}

Value packed_at(const Packed *packed, int64_t position) {
    return decode_value(packed->dtype,
                        packed->data + (size_t)position * tn_dtype_size(packed->dtype));
}

Array array_of(tn_tensor *x) {
    Packed packed = pack_tensor(x);
    Array array = host_array(packed.dtype, packed.shape);
    for (int64_t i = 0; i < array.count; i++) array.at[i] = packed_at(&packed, i);
    if (among(array.dtype, QUANTIZED)) tn_quantized_range(x, &array.min, &array.max);
    return array;
}

tn_tensor *tensor_of(const Array *array) {
    Packed packed = pack_array(array);
    return place_operand(array, &packed, OWNED).tensor;
}

int64_t count_of_shape(tn_shape shape) {
    int64_t count = 1;
    for (int i = 0; i < shape.rank; i++) count *= shape.dims[i];
    return count;
}

bool shapes_match(tn_shape a, tn_shape b) {
    if (a.rank != b.rank) return false;
    for (int i = 0; i < a.rank; i++)
        if (a.dims[i] != b.dims[i]) return false;
    return true;
}

tn_shape joined_dims(tn_shape a, tn_shape b) {
    if (a.rank + b.rank > TN_MAX_RANK) FAIL("a drawn shape is past the rank limit");
    for (int i = 0; i < b.rank; i++) a.dims[a.rank++] = b.dims[i];
    return a;
}

tn_shape dims_between(tn_shape shape, int64_t first, int64_t end) {
    tn_shape part = TN_SCALAR;
    for (int64_t i = first; i < end; i++) part.dims[part.rank++] = shape.dims[i];
    return part;
}

tn_shape common_shape(tn_shape a, tn_shape b) {
    if (a.rank < b.rank) return common_shape(b, a);
    for (int i = 0; i < b.rank; i++)
        if (b.dims[i] != 1) a.dims[a.rank - b.rank + i] = b.dims[i];
    return a;
}

int plain_axis(tn_shape shape, int axis) { return axis < 0 ? axis + (int)shape.rank : axis; }

unsigned axis_mask(tn_shape shape, tn_axes axes) {
    unsigned mask = axes.count < 0 ? (1u << shape.rank) - 1 : 0;
    for (int i = 0; i < axes.count; i++) mask |= 1u << plain_axis(shape, axes.axes[i]);
    return mask;
}

AxisSplit split_at(tn_shape shape, int axis) {
    axis = plain_axis(shape, axis);
    return (AxisSplit){count_of_shape(dims_between(shape, 0, axis)), shape.dims[axis],
                       count_of_shape(dims_between(shape, axis + 1, shape.rank))};
}

Index unravel(tn_shape shape, int64_t position) {
    Index index = {{0}};
    for (int64_t i = shape.rank - 1; i >= 0; i--) {
        index.at[i] = position % shape.dims[i];
        position /= shape.dims[i];
    }
    return index;
}

int64_t ravel(tn_shape shape, Index index) {
    int64_t position = 0;
    for (int i = 0; i < shape.rank; i++) position = position * shape.dims[i] + index.at[i];
    return position;
}

int64_t broadcast_position(tn_shape from, tn_shape to, int64_t position) {
    int64_t source = 0, stride = 1;
    for (int back = 1; back <= from.rank; back++) {
        int64_t length = to.dims[to.rank - back];
        if (from.dims[from.rank - back] != 1) {
            source += position % length * stride;
            stride *= length;
        }
        position /= length;
    }
    return source;
}
