/* One record describes an op: how to draw a call, make it, and work out its answer. The harness
 * crosses it with dtypes, layouts, ISAs, threads, gradients, bad arguments and failed allocations.
 */
#ifndef TEST_RECORD_H
#define TEST_RECORD_H

#include "array.h"
#include "suite.h"

enum { MAX_OPERANDS = 8, MAX_RESULTS = 8, MAX_ARITY = 3, MAX_ATTRIBUTES = 8 };

typedef struct Record Record;

typedef enum {
    TINY,   /* for gradients: a few elements, away from 0 and without ties */
    MODEST, /* up to about a thousand elements, with zeros and ties */
    LARGE   /* enough to be split between threads */
} TrialSize;

/* One drawn call. */
typedef struct {
    const Record *record;
    tn_dtype dtype; /* under test; the refusal test draws unaccepted ones too */
    TrialSize size;
    int round; /* counts the draws of this dtype and size, for cycling through cases */
    uint64_t random_state;

    int count; /* of tensor operands */
    Array in[MAX_OPERANDS];

    /* Attributes, which mean what the record's own functions make of them. */
    int axis;
    tn_axes axes, other_axes;
    tn_shape shape;
    unsigned flags;
    tn_dtype to;
    int64_t ints[MAX_ATTRIBUTES];
    double reals[MAX_ATTRIBUTES];

    int result_count;
    Array out[MAX_RESULTS];           /* what the reference expects */
    tn_tensor *more[MAX_RESULTS - 1]; /* a call's results after the one that it returns */
} Trial;

/* Where an operand's values lie. Without bounds, floats are in [-4, 4] and integers anywhere. */
typedef struct {
    double low, high;                        /* special values ignore these */
    bool (*admits)(tn_dtype dtype, Value x); /* filters every value, the special ones too */
} Domain;

typedef enum {
    GRADIENT_UNSTATED,
    DIFFERENTIABLE, /* twice in each float operand, but see `once_in` and `never_in` */
    ZERO_GRADIENT,  /* zeros, whatever finite differences say */
    NO_GRADIENT     /* no float result depends on a float operand, or asking is an error */
} GradientKind;

/* An elementwise function and its scalar references. Integers and bools use `integer`, whose result
 * is wrapped; a missing reference falls back to the next wider one. */
typedef struct {
    tn_tensor *(*function)(tn_tensor *);
    Integer (*integer)(Integer);
    Real (*real)(Real);
    Value (*value)(Value);
} UnaryForm;

typedef struct {
    tn_tensor *(*function)(tn_tensor *, tn_tensor *);
    Integer (*integer)(Integer, Integer);
    Real (*real)(Real, Real);
    Value (*value)(Value, Value);
} BinaryForm;

typedef struct {
    tn_tensor *(*function)(tn_tensor *, tn_tensor *, tn_tensor *);
    Real (*real)(Real, Real, Real);
} TernaryForm;

#define UNARY(op, ...) .name = #op, .unary = {.function = tn_##op, __VA_ARGS__}
#define BINARY(op, ...) .name = #op, .binary = {.function = tn_##op, __VA_ARGS__}
#define TERNARY(op, ...) .name = #op, .ternary = {.function = tn_##op, __VA_ARGS__}
#define OPERAND(position) (1u << (position))

struct Record {
    const char *name; /* the public function, without tn_ */
    int dtypes;       /* the accepted set; all others must be refused */

    /* An elementwise op has one of the forms, which stands in for `draw`, `call` and `reference`.
     * `element` is a scalar reference that also sees the dtype and the attributes. */
    UnaryForm unary;
    BinaryForm binary;
    TernaryForm ternary;
    Value (*element)(const Trial *t, const Value *x);
    tn_dtype (*result_dtype)(const Trial *t); /* NULL: the dtype under test */

    void (*draw)(Trial *t);                      /* adds the operands and sets the attributes */
    tn_tensor *(*call)(Trial *t, tn_tensor **x); /* `x` holds the operands, in their order */
    void (*reference)(Trial *t);                 /* adds the results and fills them in */
    void (*refusals)(Trial *t);                  /* REFUSES lines; `t` has no operands yet */
    Domain domain[MAX_OPERANDS];
    int rounds;   /* draws for each dtype, if the default of 8 is too few */
    bool is_view; /* the result may share its operand's storage */

    /* 0 asks for the reference rounded to nearest even. Halves get that many ULPs of f32 and one
     * rounding. Complex results get at least 8, of their modulus. */
    double ulps;
    double f64_ulps;        /* for f64 and c128, where it differs */
    double least_magnitude; /* below this the bound is absolute */
    bool any_zero_sign;     /* -0 and +0 are both right */

    GradientKind gradient;
    unsigned once_in, never_in; /* masks of OPERAND(i) */
};

/* Enrols an array of records in the file's suite, each as a case under its name. */
#define RECORDS(table)                                                                             \
    BEFORE_MAIN enrol_table_##table(void) { enrol_records(__FILE__, table, COUNT_OF(table)); }

void enrol_records(const char *file, const Record *table, int count);

/* For `draw`: numbers in [low, high], and true once in `n` times. */
int64_t draw_integer(Trial *t, int64_t low, int64_t high);
Real draw_real(Trial *t, Real low, Real high);
bool one_in(Trial *t, int n);

/* A shape of the trial's size. Successive rounds give the least rank, an empty shape, a long odd
 * axis, and then any. draw_filled_shape is never empty. */
tn_shape draw_shape(Trial *t, int least_rank, int most_rank);
tn_shape draw_filled_shape(Trial *t, int least_rank, int most_rank);

/* A shape that broadcasts to `shape`, and is often equal to it. */
tn_shape draw_broadcastable(Trial *t, tn_shape shape);

/* Axes of `shape`, written from either end: one; all in any order; and any subset. */
int draw_axis(Trial *t, tn_shape shape);
tn_axes draw_order(Trial *t, tn_shape shape);
tn_axes draw_axes(Trial *t, tn_shape shape);

/* Append an operand, whose values may then be edited: one from its domain, or i32 or i64 indices
 * in [0, limit). */
Array *draw_operand(Trial *t, tn_dtype dtype, tn_shape shape);
Array *draw_indices(Trial *t, tn_shape shape, int64_t limit);

/* For `reference`: append a result of zeros. With add_summed_result the reference also fills in
 * `magnitude`, as a rule with the sum of the terms' magnitudes. */
Array *add_result(Trial *t, tn_dtype dtype, tn_shape shape);
Array *add_summed_result(Trial *t, tn_dtype dtype, tn_shape shape);

/* For `refusals` that several records share: calls the record's op. */
tn_tensor *call_op(Trial *t, tn_tensor **x);

/* For `result_dtype`: bool, part_dtype of the dtype under test, and the attribute `to`. */
tn_dtype gives_bool(const Trial *t);
tn_dtype gives_part(const Trial *t);
tn_dtype gives_requested(const Trial *t);

#endif
