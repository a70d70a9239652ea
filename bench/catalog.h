/* The ops that can be timed by name. */
#ifndef BENCH_CATALOG_H
#define BENCH_CATALOG_H

#include "trial.h"

/* `operands` has a letter for each tensor. These take a shape from the command line, or else the
 * one before:
 *   x  in [-4, 4], or integers from 1 to 100    p  in [0.1, 10]      u  in [0, 1]
 *   g  in [1.1, 10]     n  whole, from 1 to 4     h  whole, below 1000     b  bools
 *   d  like x, with a dominant diagonal
 *   *  any number more like the one before
 * These are i64 vectors, one element for each row of the first operand:
 *   r  rows of it     i  segment ids, ten rows to a segment     s  the same, sorted     l  columns
 *
 * One of the functions is set. */
typedef struct catalog_op {
    const char *name, *operands;
    tn_tensor *(*unary)(tn_tensor *);
    tn_tensor *(*binary)(tn_tensor *, tn_tensor *);
    tn_tensor *(*ternary)(tn_tensor *, tn_tensor *, tn_tensor *);
    tn_tensor *(*list)(tn_tensor *const *, size_t);
    tn_tensor *(*over_axes)(tn_tensor *, tn_axes, unsigned);
    tn_tensor *(*along_axis)(tn_tensor *, int, unsigned);
    tn_tensor *(*unsorted)(tn_tensor *, tn_tensor *, int64_t);
    tn_tensor *(*gathering)(tn_tensor *, tn_tensor *, tn_tensor *, int64_t);
    tn_tensor *(*other)(trial *);
    bool is_product;  /* it does 2 k operations for each result, with k the first's last size */
    bool reads_twice; /* without an axis, no result is known until all operands have been read */
} catalog_op;

/* NULL if there is none. */
const catalog_op *op_at(size_t index);
const catalog_op *find_op(const char *name);

/* The `axis` of a trial without --axis: reductions take every axis, and other ops the last. */
enum { NO_AXIS = INT32_MIN };

tn_tensor *call_op(trial *t);

/* For the parts of the catalog, each of which ends with a row of zeros. */
extern const catalog_op array_ops[], linalg_ops[], layer_ops[];

#define PUBLIC(kind, op) .name = #op, .kind = tn_##op
#define WRAPPED(op) .name = #op, .other = (op)

static inline tn_axes axes(const trial *t) {
    return t->axis == NO_AXIS ? TN_ALL_AXES : TN_AXES(t->axis);
}
static inline int one_axis(const trial *t) { return t->axis == NO_AXIS ? -1 : t->axis; }

#endif
