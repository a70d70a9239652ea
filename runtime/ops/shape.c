/* The algebra of partly known shapes. */
#include "runtime/ops/shape.h"

#include <inttypes.h>

#include "runtime/base/dims.h"
#include "runtime/base/error.h"

static const tn_shape unknown_rank = {.rank = TN_UNKNOWN};

static bool is_rank(int64_t rank) { return rank >= TN_UNKNOWN && rank <= TN_MAX_RANK; }

tn_status check_partial_shape(const char *function, const tn_shape *shape) {
    if (!is_rank(shape->rank))
        return fail(function, TN_ERROR_SHAPE, "rank %" PRId64 " is neither unknown nor in [0, %d]",
                    shape->rank, TN_MAX_RANK);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < TN_UNKNOWN)
            return fail(function, TN_ERROR_SHAPE, "%s: dimension %d is negative",
                        SHAPE_TEXT(*shape), axis);
    return TN_OK;
}

tn_status check_shape_output(const char *function, const void *output) {
    return output ? TN_OK : fail(function, TN_ERROR_ARGUMENT, "the output pointer is NULL");
}

static tn_status check_pair(const char *function, const tn_shape *a, const tn_shape *b) {
    tn_status status = check_partial_shape(function, a);
    return status != TN_OK ? status : check_partial_shape(function, b);
}

static tn_status deliver(const char *function, tn_shape shape, tn_shape *output) {
    tn_status status = check_shape_output(function, output);
    if (status == TN_OK) *output = shape;
    return status;
}

/* A constructor has no status to return, so its malformed shape carries the failure onward. */
static tn_shape constructed(const char *function, tn_shape shape) {
    check_partial_shape(function, &shape);
    return shape;
}

static tn_shape unknown_dims(int64_t rank) {
    tn_shape shape = {.rank = rank};
    for (int axis = 0; axis < rank && axis < TN_MAX_RANK; axis++) shape.dims[axis] = TN_UNKNOWN;
    return shape;
}

tn_shape tn_shape_scalar(void) { return TN_SCALAR; }

tn_shape tn_shape_vector(int64_t length) { return constructed("shape_vector", TN_SHAPE(length)); }

tn_shape tn_shape_matrix(int64_t rows, int64_t columns) {
    return constructed("shape_matrix", TN_SHAPE(rows, columns));
}

tn_shape tn_shape_unknown(int64_t rank) { return constructed("shape_unknown", unknown_dims(rank)); }

tn_status tn_shape_create(const int64_t *dims, size_t rank, tn_shape *shape) {
    const char *function = "shape_create";
    if (rank > TN_MAX_RANK)
        return fail(function, TN_ERROR_SHAPE, "rank %zu is above the limit of %d", rank,
                    TN_MAX_RANK);
    if (!dims && rank > 0)
        return fail(function, TN_ERROR_ARGUMENT, "dims is NULL for rank %zu", rank);
    tn_shape created = {.rank = (int64_t)rank};
    for (size_t axis = 0; axis < rank; axis++) created.dims[axis] = dims[axis];
    tn_status status = check_partial_shape(function, &created);
    return status != TN_OK ? status : deliver(function, created, shape);
}

static bool has_dim(const tn_shape *shape, int64_t size) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == size) return true;
    return false;
}

static bool check_defined(const char *function, const tn_shape *shape) {
    return check_partial_shape(function, shape) == TN_OK && shape->rank != TN_UNKNOWN &&
           !has_dim(shape, TN_UNKNOWN);
}

bool tn_shape_is_defined(tn_shape shape) { return check_defined("shape_is_defined", &shape); }

int64_t tn_shape_elements(tn_shape shape) {
    const char *function = "shape_elements";
    if (!check_defined(function, &shape)) return TN_UNKNOWN;
    if (has_dim(&shape, 0)) return 0; /* even if the other dimensions would overflow */
    int64_t product = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (__builtin_mul_overflow(product, shape.dims[axis], &product)) {
            fail(function, TN_ERROR_SHAPE, "%s has 2^63 elements or more", SHAPE_TEXT(shape));
            return TN_UNKNOWN;
        }
    }
    return product;
}

bool tn_shape_equal(tn_shape a, tn_shape b) {
    if (check_pair("shape_equal", &a, &b) != TN_OK || a.rank != b.rank) return false;
    for (int axis = 0; axis < a.rank; axis++)
        if (a.dims[axis] != b.dims[axis]) return false;
    return true;
}

/* Adds what `other` knows to `shape`; false if they contradict each other. */
static bool refine(tn_shape *shape, const tn_shape *other) {
    if (other->rank == TN_UNKNOWN) return true;
    if (shape->rank == TN_UNKNOWN) *shape = unknown_dims(other->rank);
    if (shape->rank != other->rank) return false;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t known = other->dims[axis];
        if (known == TN_UNKNOWN) continue;
        if (shape->dims[axis] != TN_UNKNOWN && shape->dims[axis] != known) return false;
        shape->dims[axis] = known;
    }
    return true;
}

bool tn_shape_compatible(tn_shape a, tn_shape b) {
    return check_pair("shape_compatible", &a, &b) == TN_OK && refine(&a, &b);
}

tn_status tn_shape_merge(tn_shape a, tn_shape b, tn_shape *merged) {
    const char *function = "shape_merge";
    tn_status status = check_pair(function, &a, &b);
    if (status != TN_OK) return status;
    tn_shape result = a;
    if (!refine(&result, &b))
        return fail(function, TN_ERROR_SHAPE, "%s and %s: %s differ", SHAPE_TEXT(a), SHAPE_TEXT(b),
                    a.rank == b.rank ? "known dimensions" : "ranks");
    return deliver(function, result, merged);
}

tn_status tn_shape_concat(tn_shape a, tn_shape b, tn_shape *joined) {
    const char *function = "shape_concat";
    tn_status status = check_pair(function, &a, &b);
    if (status != TN_OK) return status;
    if (a.rank == TN_UNKNOWN || b.rank == TN_UNKNOWN)
        return deliver(function, unknown_rank, joined);
    if (a.rank + b.rank > TN_MAX_RANK)
        return fail(function, TN_ERROR_SHAPE, "%s and %s: rank %d is above the limit of %d",
                    SHAPE_TEXT(a), SHAPE_TEXT(b), (int)(a.rank + b.rank), TN_MAX_RANK);
    for (int axis = 0; axis < b.rank; axis++) a.dims[a.rank++] = b.dims[axis];
    return deliver(function, a, joined);
}

/* Python's rule: a forward slice is clamped to [0, rank], a backward one to [-1, rank - 1]. */
static int64_t clamp_bound(int64_t bound, int64_t rank, int64_t step) {
    int64_t lowest = step > 0 ? 0 : -1, highest = lowest + rank;
    if (bound < 0) bound += rank;
    return bound < lowest ? lowest : bound > highest ? highest : bound;
}

tn_status tn_shape_slice(tn_shape shape, int64_t start, int64_t stop, int64_t step,
                         tn_shape *sliced) {
    const char *function = "shape_slice";
    tn_status status = check_partial_shape(function, &shape);
    if (status != TN_OK) return status;
    if (step == 0) return fail(function, TN_ERROR_ARGUMENT, "the step is 0");
    if (shape.rank == TN_UNKNOWN) return deliver(function, unknown_rank, sliced);

    start = clamp_bound(start, shape.rank, step);
    stop = clamp_bound(stop, shape.rank, step);
    bool empty = step > 0 ? start >= stop : start <= stop;
    tn_shape result = {.rank = empty ? 0 : (stop - start - (step > 0 ? 1 : -1)) / step + 1};
    for (int axis = 0; axis < result.rank; axis++)
        result.dims[axis] = shape.dims[start + axis * step];
    return deliver(function, result, sliced);
}

typedef enum { EXACTLY, AT_LEAST, AT_MOST } rank_relation;

static tn_status require_rank(const char *function, tn_shape shape, rank_relation relation,
                              int64_t rank, tn_shape *result) {
    static const char *const words[] = {"exactly", "at least", "at most"};
    tn_status status = check_partial_shape(function, &shape);
    if (status != TN_OK) return status;
    if (rank < 0) return fail(function, TN_ERROR_ARGUMENT, "rank %" PRId64 " is negative", rank);
    if (rank > TN_MAX_RANK && relation != AT_MOST)
        return fail(function, TN_ERROR_SHAPE, "rank %" PRId64 " is above the limit of %d", rank,
                    TN_MAX_RANK);
    if (shape.rank == TN_UNKNOWN)
        return deliver(function, relation == EXACTLY ? unknown_dims(rank) : unknown_rank, result);
    if ((shape.rank < rank && relation != AT_MOST) || (shape.rank > rank && relation != AT_LEAST))
        return fail(function, TN_ERROR_SHAPE, "%s has rank %d, not %s %" PRId64, SHAPE_TEXT(shape),
                    (int)shape.rank, words[relation], rank);
    return deliver(function, shape, result);
}

tn_status tn_shape_with_rank(tn_shape shape, int64_t rank, tn_shape *result) {
    return require_rank("shape_with_rank", shape, EXACTLY, rank, result);
}

tn_status tn_shape_with_rank_at_least(tn_shape shape, int64_t rank, tn_shape *result) {
    return require_rank("shape_with_rank_at_least", shape, AT_LEAST, rank, result);
}

tn_status tn_shape_with_rank_at_most(tn_shape shape, int64_t rank, tn_shape *result) {
    return require_rank("shape_with_rank_at_most", shape, AT_MOST, rank, result);
}

tn_status tn_shape_broadcast(tn_shape a, tn_shape b, tn_shape *broadcast) {
    const char *function = "shape_broadcast";
    tn_status status = check_pair(function, &a, &b);
    if (status != TN_OK) return status;
    if (a.rank == TN_UNKNOWN || b.rank == TN_UNKNOWN)
        return deliver(function, unknown_rank, broadcast);

    tn_shape result = {.rank = a.rank > b.rank ? a.rank : b.rank};
    for (int back = 1; back <= result.rank; back++) {
        int64_t x = back <= a.rank ? a.dims[a.rank - back] : 1;
        int64_t y = back <= b.rank ? b.dims[b.rank - back] : 1;
        bool x_yields = x == 1 || (x == TN_UNKNOWN && y != 1);
        if (!x_yields && y != x && y != 1 && y != TN_UNKNOWN)
            return fail(function, TN_ERROR_SHAPE, "%s and %s do not broadcast along axis %d",
                        SHAPE_TEXT(a), SHAPE_TEXT(b), -back);
        result.dims[result.rank - back] = x_yields ? y : x;
    }
    return deliver(function, result, broadcast);
}
