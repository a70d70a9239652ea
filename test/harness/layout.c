/* Lays an operand out in memory in different ways. Padding is all ones, which is NaN, true
 * and a bad index, so that reading it spoils the answer. */
#include "internal.h"

enum { PADDING = 3, PADDING_BYTE = 0xff };

/* Sets the strides and the first element's offset, and returns the elements spanned. */
static int64_t choose_strides(const Array *array, Layout layout, int64_t *strides, int64_t *first) {
    int64_t rank = array->shape.rank, span = layout == STEPPED ? 2 : 1;
    for (int64_t i = 0; i < rank; i++) {
        int64_t axis = layout == PERMUTED ? i : rank - 1 - i, length = array->shape.dims[axis];
        if (layout == ZERO_STRIDE && array->repeat_axes >> axis & 1) continue;
        strides[axis] = layout == REVERSED ? -span : span;
        if (length > 0) span *= length;
        if (layout == STEPPED) span++;
    }
    *first = layout == REVERSED ? span - 1 : 0;
    return span;
}

static void spread_elements(const Packed *packed, const int64_t *strides, char *first) {
    int64_t size = (int64_t)tn_dtype_size(packed->dtype), offset = 0;
    Index index = {{0}};
    for (size_t done = 0; done < packed->bytes; done += (size_t)size) {
        memcpy(first + offset * size, packed->data + done, (size_t)size);
        for (int64_t axis = packed->shape.rank - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++index.at[axis] < packed->shape.dims[axis]) break;
            offset -= strides[axis] * index.at[axis];
            index.at[axis] = 0;
        }
    }
}

static Placed copy_into_library(const Array *array, const Packed *packed) {
    Placed placed = {0};
    choose_strides(array, CONTIGUOUS, placed.strides, &(int64_t){0});
    placed.tensor =
        among(array->dtype, QUANTIZED)
            ? tn_from_quantized(array->dtype, array->shape, packed->data, array->min, array->max)
            : tn_from_data(array->dtype, array->shape, packed->data);
    return placed;
}

/* The row-major shape that view_of turns into the array's. */
static tn_shape stored_shape(const Array *array, Layout layout) {
    tn_shape shape = array->shape;
    for (int64_t axis = 0, last = shape.rank - 1; axis <= last; axis++) {
        if (layout == PERMUTED) shape.dims[axis] = array->shape.dims[last - axis];
        if (layout == STEPPED && axis == last) shape.dims[axis] = 2 * shape.dims[axis] + 1;
        if (layout == ZERO_STRIDE && array->repeat_axes >> axis & 1) shape.dims[axis] = 1;
    }
    return shape;
}

static tn_tensor *view_of(tn_tensor *stored, tn_shape shape, Layout layout) {
    tn_axes backwards = {(int32_t)shape.rank, {0}};
    for (int i = 0; i < backwards.count; i++) backwards.axes[i] = -1 - i;
    switch (layout) {
    case PERMUTED: return tn_permute(stored, backwards);
    case STEPPED: return tn_slice(stored, -1, 0, -1, 2);
    case REVERSED: return tn_flip(stored, backwards);
    default: return tn_broadcast_to(stored, shape);
    }
}

/* tn_wrap takes no range, so a quantized operand is a view of the library's own storage. */
static Placed place_as_view(const Array *array, const Packed *packed, Layout layout) {
    Placed placed = {0};
    Array stored = {.shape = stored_shape(array, layout)};
    int64_t first = 0;
    if (layout == STEPPED) {
        choose_strides(&stored, CONTIGUOUS, placed.strides, &first);
        placed.strides[array->shape.rank - 1] = 2;
    } else {
        choose_strides(array, layout, placed.strides, &first);
    }
    size_t size = tn_dtype_size(array->dtype), bytes = size * (size_t)count_of_shape(stored.shape);
    char *codes = memset(host_alloc(bytes), PADDING_BYTE, bytes);
    spread_elements(packed, placed.strides, codes + (size_t)first * size);
    tn_tensor *x = tn_from_quantized(array->dtype, stored.shape, codes, array->min, array->max);
    placed.tensor = view_of(x, array->shape, layout);
    return placed;
}

Placed place_operand(const Array *array, const Packed *packed, Layout layout) {
    if (layout == OWNED) return copy_into_library(array, packed);
    if (among(array->dtype, QUANTIZED))
        return packed->bytes && array->shape.rank ? place_as_view(array, packed, layout)
                                                  : copy_into_library(array, packed);

    Placed placed = {0};
    int64_t first, span = choose_strides(array, layout, placed.strides, &first);
    /* A contiguous operand ends with its block, so that AddressSanitizer sees a read past it. */
    int64_t after = layout == CONTIGUOUS ? 0 : PADDING;
    size_t size = tn_dtype_size(array->dtype);
    placed.bytes = (size_t)(PADDING + span + after) * size;
    placed.memory = memset(host_alloc(placed.bytes), PADDING_BYTE, placed.bytes);

    char *data = placed.memory + (size_t)(PADDING + first) * size;
    spread_elements(packed, placed.strides, data);
    for (size_t i = 0; array->dtype == TN_BOOL && i < placed.bytes; i++)
        if (placed.memory[i]) placed.memory[i] = (char)(1 << i % 8); /* as true as 1 */
    placed.snapshot = memcpy(host_alloc(placed.bytes), placed.memory, placed.bytes);
    placed.tensor = tn_wrap(array->dtype, array->shape, placed.strides, data, NULL, NULL);
    return placed;
}

bool is_untouched(const Placed *placed, const Packed *packed) {
    if (placed->memory) return memcmp(placed->memory, placed->snapshot, placed->bytes) == 0;
    return memcmp(pack_tensor(placed->tensor).data, packed->data, packed->bytes) == 0;
}
