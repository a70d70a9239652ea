/* Dot, cross and outer products of vectors that lie along one axis. */
#include "runtime/core/dispatch.h"
#include "runtime/ops/einsum.h"
#include "runtime/ops/matrix.h"

static tn_status check_operands(const char *name, const tn_tensor *a, const tn_tensor *b) {
    tn_status status = check_dense(name, a);
    if (status || (status = check_numbers(name, b))) return status;
    return check_same_values(name, a, b);
}

/* Finds the broadcast shape, and returns the axis in it; or -1 after an error. */
static int find_common_axis(const char *name, const tn_tensor *a, const tn_tensor *b, int axis,
                            tn_shape *shape) {
    if (check_operands(name, a, b)) return -1;
    *shape = a->shape;
    const char *fault = "they do not broadcast";
    if (broadcast_into(shape, &b->shape)) {
        axis = resolve_axis(name, axis, shape->rank);
        const int64_t back = shape->rank - axis;
        if (axis < 0 ||
            (back <= least(a->shape.rank, b->shape.rank) &&
             a->shape.dims[a->shape.rank - back] == b->shape.dims[b->shape.rank - back]))
            return axis;
        fault = "both need the axis, with one size";
    }
    fail(name, TN_ERROR_SHAPE, "%s and %s: %s", SHAPE_TEXT(a->shape), SHAPE_TEXT(b->shape), fault);
    return -1;
}

/* Its labels are the last of the `rank` axes of the broadcast shape. */
static term aligned_term(tn_tensor *x, int64_t own_rank, int64_t rank) {
    term t = {x, (int)own_rank, {0}};
    for (int i = 0; i < t.rank; i++) t.labels[i] = (uint8_t)(rank - own_rank + i);
    return t;
}

tn_tensor *tn_vector_dot(tn_tensor *a, tn_tensor *b, int axis) {
    const char *name = "vector_dot";
    tn_shape shape;
    axis = find_common_axis(name, a, b, axis, &shape);
    if (axis < 0) return NULL;
    composite c;
    composite_begin(&c, name);
    contraction terms;
    terms.count = 2;
    terms.terms[0] = aligned_term(dtype_in(a->dtype, DTYPES_COMPLEX) ? tn_conjugate(a) : a,
                                  a->shape.rank, shape.rank);
    terms.terms[1] = aligned_term(b, b->shape.rank, shape.rank);
    terms.result.rank = 0;
    for (int i = 0; i < shape.rank; i++) {
        terms.sizes[i] = shape.dims[i];
        if (i != axis) terms.result.labels[terms.result.rank++] = (uint8_t)i;
    }
    return composite_end(&c, terms.terms[0].x ? contract_terms(&terms) : NULL);
}

/* Along the last axis, element i of the result is element i + 1, modulo 3. */
static tn_tensor *rotated(tn_tensor *x) {
    return tn_concat((tn_tensor *[]){tn_slice(x, -1, 1, 3, 1), tn_slice(x, -1, 0, 1, 1)}, 2, -1);
}

static tn_tensor *cross_along_last(tn_tensor *a, tn_tensor *b) {
    if (a && !dtype_in(a->dtype, DTYPES_COMPLEX)) return tn_cross(a, b);
    return rotated(tn_subtract(tn_multiply(a, rotated(b)), tn_multiply(rotated(a), b)));
}

tn_tensor *tn_cross_along(tn_tensor *a, tn_tensor *b, int axis) {
    const char *name = "cross_along";
    tn_shape shape;
    axis = find_common_axis(name, a, b, axis, &shape);
    if (axis < 0) return NULL;
    if (shape.dims[axis] != 3)
        return REFUSE(name, TN_ERROR_SHAPE, "axis %d of %s does not have size 3", axis,
                      SHAPE_TEXT(shape));
    const int last = (int)shape.rank - 1;
    tn_axes exchange = axes_of_set(((axis_set)1 << shape.rank) - 1);
    exchange.axes[axis] = last;
    exchange.axes[last] = axis;
    composite c;
    composite_begin(&c, name);
    tn_tensor *product = cross_along_last(tn_permute(tn_broadcast_to(a, shape), exchange),
                                          tn_permute(tn_broadcast_to(b, shape), exchange));
    return composite_end(&c, axis == last ? product : tn_copy(tn_permute(product, exchange)));
}

tn_tensor *tn_outer(tn_tensor *a, tn_tensor *b) {
    const char *name = "outer";
    if (check_operands(name, a, b)) return NULL;
    if (a->shape.rank != 1 || b->shape.rank != 1)
        return REFUSE(name, TN_ERROR_SHAPE, "%s and %s are not both vectors", SHAPE_TEXT(a->shape),
                      SHAPE_TEXT(b->shape));
    composite c;
    composite_begin(&c, name);
    return composite_end(&c, tn_multiply(tn_expand_dims(a, 1), b));
}
