/* Shapes and lists of axes, both small values that are passed by copy. */
#ifndef TENON_DIMS_H
#define TENON_DIMS_H

#include "base.h"

#define TN_MAX_RANK 12

/* A dimension or rank that is not known; in tn_reshape, "infer it". */
#define TN_UNKNOWN (-1)

/* A tensor's shape is always fully known; shape.h works with partly known ones too. */
typedef struct {
    int64_t rank;
    int64_t dims[TN_MAX_RANK];
} tn_shape;

/* A negative axis counts from the end. A count of -1 means every axis. */
typedef struct {
    int32_t count;
    int32_t axes[TN_MAX_RANK];
} tn_axes;

/* The `flags` of an op, joined by |. An op refuses a flag that does not apply to it. */
enum {
    TN_KEEP_DIMS = 1,    /* reductions: leave reduced axes in place with size 1 */
    TN_EXCLUSIVE = 2,    /* scans: leave each element out of its own result */
    TN_REVERSE = 4,      /* scans: run from the end */
    TN_TRANSPOSE_A = 8,  /* products: swap the last two axes of the first operand */
    TN_TRANSPOSE_B = 16, /* products: those of the second */
    TN_CONJUGATE_A = 32, /* products: conjugate the first operand */
    TN_CONJUGATE_B = 64, /* products: the second */
    TN_DESCENDING = 128, /* sorts: put the largest first */
    TN_CAUSAL = 256,     /* attention: hide later keys from each query */
    TN_READ_ONLY = 512,  /* exports: ask the other library not to write */
    TN_AFTER_TIES = 4096 /* searches: count equal elements too */
};

/* TN_SHAPE(2, 3) and TN_AXES(0, -1) take 1 to TN_MAX_RANK integers; more do not compile. */
#ifdef __cplusplus

extern "C++" {
template <typename... Dims> constexpr tn_shape tn_shape_literal(Dims... dims) {
    static_assert(sizeof...(dims) <= TN_MAX_RANK, "more than TN_MAX_RANK dimensions");
    return tn_shape{sizeof...(dims), {static_cast<int64_t>(dims)...}};
}
template <typename... Axes> constexpr tn_axes tn_axes_literal(Axes... axes) {
    static_assert(sizeof...(axes) <= TN_MAX_RANK, "more than TN_MAX_RANK axes");
    return tn_axes{sizeof...(axes), {static_cast<int32_t>(axes)...}};
}
}

#define TN_SHAPE(...) (tn_shape_literal(__VA_ARGS__))
#define TN_AXES(...) (tn_axes_literal(__VA_ARGS__))
#define TN_SCALAR (tn_shape{0, {0}})
#define TN_NO_AXES (tn_axes{0, {0}})
#define TN_ALL_AXES (tn_axes{-1, {0}})

#else

#define TN_LENGTH_(...) (sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
/* The array size is negative, and so an error, past the limit. */
#define TN_RANK_(...)                                                                              \
    ((int)sizeof(char[TN_LENGTH_(__VA_ARGS__) <= TN_MAX_RANK ? (int)TN_LENGTH_(__VA_ARGS__) : -1]))

#define TN_SHAPE(...) ((tn_shape){TN_RANK_(__VA_ARGS__), {__VA_ARGS__}})
#define TN_AXES(...) ((tn_axes){TN_RANK_(__VA_ARGS__), {__VA_ARGS__}})
#define TN_SCALAR ((tn_shape){0, {0}})
#define TN_NO_AXES ((tn_axes){0, {0}})
#define TN_ALL_AXES ((tn_axes){-1, {0}})

#endif

#endif
