/* A tape is an observer with a flat list of records, found by tensor id. Tensors never point at it,
 * so there are no cycles and no recursion, and many threads can watch the same weights. */
#ifndef AUTODIFF_TAPE_H
#define AUTODIFF_TAPE_H

#include "autodiff/rule.h"

/* An operand or result of a recorded call. */
typedef struct value {
    struct record *origin; /* the record that made it, if its gradient is wanted */
    tn_tensor *saved;      /* only if a rule reads it */
    uint64_t storage_id, version;
    tn_dtype dtype;
    int32_t rank;
    const int64_t *dims;
    struct value *branches[2]; /* once it is in the tape's tree of storage */
} value;

/* A call, or with no operands a source. A call's further results have records of their own, which
 * are in the index but not in the list. */
typedef struct record {
    struct record *earlier;
    struct record *first_result, *next_result; /* of the same call */
    tn_tensor *gradient;                       /* of the result, during a sweep */
    struct slices *slices; /* the terms of that gradient that are indexed slices */
    const void *attributes;
    op_id op;
    uint8_t follows; /* these three are the marks of subgraph.h */
    bool moves, reaches_target;
    size_t count;
    value result, operands[];
} record;

typedef struct {
    uint64_t id; /* 0 in a free entry */
    void *found;
} index_entry;

typedef struct tape {
    observer observer;
    thread_state *thread;
    record *latest;
    bool stale;          /* something that it saw has been written */
    bool has_tainted;    /* see taint.h */
    unsigned rule_flags; /* of all its calls together */

    /* A digital search tree of the storage in the records up to `planted`. Only writes grow it. */
    value *storage_tree;
    const record *planted;

    index_entry *index; /* open addressing, at most half full */
    size_t index_size, indexed;
    index_entry newest; /* the entry with the highest id, which the next op mostly reads */

    struct chunk *chunks; /* records are carved from these */
    char *free_space;
    size_t free_bytes;

    /* The sweep under way, for subgraph.h. */
    struct {
        tn_tensor *target, *seed;
        struct kept_gradient *kept;
    } sweep;

    size_t source_count;
    record *sources[];
} tape;

/* The open tape behind a handle, or NULL after an error. */
tape *find_tape(thread_state *thread, tn_tape *handle, const char *function);

/* What the index has for `id`, or NULL. For a tensor's id, that is the record that made it. */
void *find_record(const tape *t, uint64_t id);

/* Has the index give `found` for `id`. False after an error. */
bool set_record(tape *t, uint64_t id, void *found, const char *function);

/* Memory that lasts as long as the tape, or NULL after an error. `bytes` is a multiple of 8. */
void *carve(tape *t, size_t bytes, const char *function);

extern const rule *const op_rules[OP_COUNT] __attribute__((visibility("hidden")));

static inline const partial *partial_of(op_id op, size_t operand) {
    const char *roles = op_table[op].operands;
    size_t at = 0;
    while (at < operand && roles[at + 1] != '*') at++;
    return &op_rules[op]->operands[at];
}

tn_shape shape_of_value(const value *v);

#endif
