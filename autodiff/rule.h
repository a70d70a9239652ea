/* Gradient rules. Each row of the op table has one, named <id>_rule, or the library does not link.
 * A rule gives, for each operand, a function of public ops and what that function reads. */
#ifndef AUTODIFF_RULE_H
#define AUTODIFF_RULE_H

#include "runtime/internal.h"

enum { RULE_OPERANDS = 4 };

/* A rule's place in a long list of operands. It starts at zeros for each call, whose operands are
 * asked for in rising order, so that a running sum over them takes linear time. */
typedef struct {
    size_t operand;
    int64_t offset;
    tn_tensor *together[MAX_RESULTS]; /* references, once gradient_among has made them */
} operand_cursor;

/* One recorded call, on the way back. */
typedef struct {
    tn_tensor *gradient;      /* of the result, with its shape and dtype */
    tn_tensor *x, *y, *z, *w; /* the first operands; NULL unless read */
    tn_tensor *result;        /* NULL unless read */
    const void *attributes;
    size_t operand; /* whose gradient is wanted */
    size_t count;
    const struct record *record;
    operand_cursor *cursor;
} backward;

/* Any operand, which must have been read; and the shape and dtype of one, which need not be. */
tn_tensor *operand_value(const backward *b, size_t index);
tn_shape operand_shape(const backward *b, size_t index);
int64_t operand_rank(const backward *b, size_t index);
tn_dtype operand_dtype(const backward *b, size_t index);
tn_shape result_shape(const backward *b);

/* For a call with several results: the gradient of one, which is NULL if the target does not depend
 * on it, as is b->gradient for the first; and its value, which READS_RESULT saves for all. */
tn_tensor *result_gradient(const backward *b, size_t index);
tn_tensor *result_value(const backward *b, size_t index);

/* Whether the sweep will ask for the gradient of an operand. */
bool is_wanted(const backward *b, size_t index);

/* Returns the operand's gradient, or NULL after an error. It runs in a scope of its own, may return
 * a tensor that it was given, and may leave axes along which the operand was broadcast. It may also
 * return indexed slices of the operand's shape; the gradient that it is given is always dense. */
typedef tn_tensor *gradient_fn(const backward *b);

enum {
    READS_X = 1,
    READS_Y = 2,
    READS_Z = 4,
    READS_W = 8,
    READS_RESULT = 16,
    READS_OWN = 32,
    READS_ALL = 64,
    /* The two kinds of call at which a subgraph may be cut; see subgraph.h. */
    MAY_MEET_TIES = 128,
    IS_OPAQUE = 256
};

typedef struct {
    gradient_fn *gradient; /* NULL: there is none, and asking for it is an error */
    unsigned flags;
} partial;

/* Where the row ends in *, the partial of the starred operand serves all from there on. */
typedef struct {
    partial operands[RULE_OPERANDS];
} rule;

#define OP(id, ...) extern const rule id##_rule;
#include "runtime/core/table/all.def"
#undef OP

/* The mark of an op whose result is never a float. */
#define NO_GRADIENT                                                                                \
    {                                                                                              \
        {                                                                                          \
            { NULL, 0 }                                                                            \
        }                                                                                          \
    }

/* The gradient as it is. */
tn_tensor *pass_through(const backward *b);

/* The mark of an operand with a zero gradient, which is then neither recorded nor computed. */
tn_tensor *zero_gradient(const backward *b);

/* Fills in the gradients of the first operands, or at least of those that are wanted. */
typedef tn_status gradients_fn(const backward *b, tn_tensor *gradients[MAX_RESULTS]);

/* For operands whose gradients are cheaper to compute together. This gives the wanted operand's,
 * and calls `all` once for each recorded call. */
tn_tensor *gradient_among(const backward *b, gradients_fn *all);

/* Sums over the axes along which `shape` is broadcast to the terms, which may be NULL. */
tn_tensor *sum_to_shape(tn_tensor *terms, const tn_shape *shape);

/* by_slope(gradient, y), for a primitive that multiplies by a costly slope at y. Higher derivatives
 * need that slope again and again, so for them it is a tensor of its own, which a fused sweep
 * computes once. The bits are the same either way. */
tn_tensor *times_slope(tn_tensor *(*by_slope)(tn_tensor *, tn_tensor *), tn_tensor *gradient,
                       tn_tensor *y);

/* What a custom op's callback makes of a contiguous gradient. */
tn_tensor *run_backward_callback(const backward *b, tn_tensor *incoming);

/* conj(x), or `x` itself if it is real. */
tn_tensor *conjugated(tn_tensor *x);

/* An f64 scalar whose gradient in either tensor is the other. */
tn_tensor *real_inner_product(tn_tensor *x, tn_tensor *y);

#endif
