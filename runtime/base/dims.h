/* Checks and arithmetic on the fully known shapes of tensors, and on axes. */
#ifndef RUNTIME_BASE_DIMS_H
#define RUNTIME_BASE_DIMS_H

#include "tenon.h"

/* Text for messages, valid to the end of the enclosing block. */
#define SHAPE_TEXT(shape) shape_text(shape, (char[TN_SHAPE_TEXT_BYTES]){0})
const char *shape_text(tn_shape shape, char *buffer);

/* Bit i stands for axis i. */
typedef uint32_t axis_set;

static inline bool has_axis(axis_set set, int64_t axis) { return set >> axis & 1; }

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }

/* Small ops plan with many quotients that are 1 or `a`, and a division is a tenth of their time. */
static inline int64_t divide_up(int64_t a, int64_t b) {
    if (!__builtin_constant_p(b) && a > 0 && (a <= b || b == 1)) return b == 1 ? a : 1;
    return (a + b - 1) / b;
}

static inline int64_t round_up(int64_t a, int64_t step) { return divide_up(a, step) * step; }

static inline bool same_shape(const tn_shape *a, const tn_shape *b) {
    if (a->rank != b->rank) return false;
    for (int64_t i = 0; i < a->rank; i++)
        if (a->dims[i] != b->dims[i]) return false;
    return true;
}

/* The product of the dimensions in [first, last), of a shape that passed count_elements. */
static inline int64_t dims_product(const tn_shape *shape, int64_t first, int64_t last) {
    int64_t product = 1;
    for (int64_t i = first; i < last; i++) product *= shape->dims[i];
    return product;
}

/* Checks any shape for use by a tensor, and returns its elements; or -1 after an error. The bytes
 * must fit in 63 bits even with empty axes taken as 1, so that no stride overflows. */
int64_t count_elements(const char *function, const tn_shape *shape, size_t element_size);

/* Appends dims [first, last) of `from`. Fails past the rank limit. */
tn_status append_dims(const char *function, tn_shape *shape, const tn_shape *from, int64_t first,
                      int64_t last);

/* Widens `shape` to what it and `other` broadcast to. False if they do not; it sets no error. */
bool broadcast_into(tn_shape *shape, const tn_shape *other);

/* Whether `from` broadcasts to exactly `to`. */
bool broadcasts_to(const tn_shape *from, const tn_shape *to);

/* An axis in [0, rank); or -1 after an error. */
int resolve_axis(const char *function, int axis, int64_t rank);

/* Fails for a senseless count, an axis out of range, or a repeated one. */
tn_status resolve_axes(const char *function, const tn_axes *axes, int64_t rank, axis_set *set);

tn_axes axes_of_set(axis_set set);

/* The shape without the axes, or with size 1 there. Dimensions past its rank are left alone. */
void reduce_shape(tn_shape *reduced, const tn_shape *shape, axis_set axes, bool keep_dims);

#endif
