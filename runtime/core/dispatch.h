/* The one path of every primitive: validate, infer, allocate, run, notify observers. */
#ifndef RUNTIME_CORE_DISPATCH_H
#define RUNTIME_CORE_DISPATCH_H

#include "runtime/core/scope.h"
#include "runtime/core/table.h"

/* One call. By the time a form sees it, the inputs are dense, have the dtypes that the row asks
 * for, and are no number scalars. */
typedef struct {
    thread_state *thread;
    const op_row *op;
    const char *name;
    tn_tensor *const *inputs;
    size_t count;
    const void *attributes;
    tn_dtype dtype; /* of the value operands */
} op_call;

/* What inference finds out. It starts with the row's result dtype and the values' range. */
typedef struct {
    tn_dtype dtype;
    quantized_range range;
    tn_shape shape;                       /* undefined past its rank */
    int64_t offset, strides[TN_MAX_RANK]; /* of a view, within the first input */
} op_result;

enum { MAX_RESULTS = 4 };

struct reduction;
struct result_block;

typedef struct op_form {
    /* Checks shapes and attributes, and describes the result. It changes nothing. */
    tn_status (*infer)(const op_call *call, op_result *result);
    /* Fills a new contiguous result, which may be empty. NULL if the result is a view. */
    tn_status (*run)(const op_call *call, tn_tensor *result);
    size_t attribute_bytes; /* of plain data, which observers may copy */
    /* In place of `run`, for a primitive with `result_count` results. `infer` then gets an array,
     * and may leave out any but the first by setting its dtype to TN_NO_DTYPE. That one is NULL. */
    tn_status (*run_several)(const op_call *call, tn_tensor *const *results);
    size_t result_count;
    /* Either lets calls wait in a fused scope, as elementwise ones do. A reduction describes the
     * job that `run` gives its engine. A product runs with an epilogue (engines/products.h). */
    struct reduction (*describe)(const op_call *call, tn_tensor *result);
    tn_status (*run_then)(const op_call *call, tn_tensor *result,
                          void (*epilogue)(void *context, const struct result_block *block,
                                           int worker),
                          void *context);
    /* A call that fuses with nothing need not force its operands either, if `infer` reads no
     * elements and `run` can lack only memory. */
    bool can_wait;
    /* Each element of the result comes from the same place in the broadcast operands. */
    bool by_element;
    /* The whole of a one-operand call on a tensor that is not dense. NULL refuses those. */
    tn_tensor *(*apply_to_sparse)(op_id id, tn_tensor *x, const void *attributes);
} op_form;

static inline bool works_by_element(op_id id) { return op_table[id].form->by_element; }

/* Returns a handle in the current scope, or NULL after an error. */
tn_tensor *dispatch(op_id id, tn_tensor *const *inputs, size_t count, const void *attributes);

/* DISPATCH(OP_gather, &attributes, x, indices) */
#define DISPATCH(id, attributes, ...)                                                              \
    dispatch(id, (tn_tensor *[]){__VA_ARGS__},                                                     \
             sizeof((tn_tensor *[]){__VA_ARGS__}) / sizeof(tn_tensor *), attributes)

/* The same for a form with `run_several`, whose operands are no number scalars. `results` receives
 * its result_count handles, or NULLs after an error. */
tn_status dispatch_several(op_id id, tn_tensor *const *inputs, size_t count, const void *attributes,
                           tn_tensor **results);

#define DISPATCH_SEVERAL(id, attributes, results, ...)                                             \
    dispatch_several(id, (tn_tensor *[]){__VA_ARGS__},                                             \
                     sizeof((tn_tensor *[]){__VA_ARGS__}) / sizeof(tn_tensor *), attributes,       \
                     results)

/* Tells the observers of a finished call, and hands over its result. On failure it drops that. */
tn_tensor *conclude_observed(thread_state *thread, op_id id, tn_tensor *const *inputs, size_t count,
                             const void *attributes, tn_tensor *result);

static inline tn_dtype result_dtype(result_rule rule, tn_dtype values) {
    switch (rule) {
    case RESULT_SAME: return values;
    case RESULT_BOOL: return TN_BOOL;
    case RESULT_U8: return TN_U8;
    case RESULT_I64: return TN_I64;
    case RESULT_F64: return TN_F64;
    case RESULT_PART: return part_dtype(values);
    default: return values == TN_F32 ? TN_C64 : TN_C128;
    }
}

/* A reference to the number scalar `x` as an ordinary scalar of `dtype`; NULL after an error. */
tn_tensor *number_as(thread_state *thread, const tn_tensor *x, tn_dtype dtype,
                     const char *function);

/* Fails unless `x` has the dtype and the quantized range of `first`. */
tn_status check_same_values(const char *name, const tn_tensor *first, const tn_tensor *x);

/* Fails if `inputs` is NULL, empty, or holds a NULL. It is a gate, as is_given is. */
tn_status check_list(const char *function, tn_tensor *const *inputs, size_t count);

#endif
