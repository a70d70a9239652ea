/* A loop nest: elementwise calls of one shape, and reductions of their values, that run as one.
 * Its axes are those of that shape without the ones of size 1. It runs a tile at a time: rows and
 * columns along two of the axes, few enough that the tile's buffers stay in L1. */
#ifndef RUNTIME_FUSION_NEST_H
#define RUNTIME_FUSION_NEST_H

#include "runtime/engines/reduction.h"
#include "runtime/fusion/partition.h"

/* Two axes of size 1 follow the real ones, so that any nest has rows and columns. */
enum { NEST_AXES = TN_MAX_RANK + 2, NONE = -1 };

typedef enum {
    PORT_INPUT,
    PORT_OUTPUT,
    PORT_TERMS,  /* values that only a reduction reads, in a buffer */
    PORT_REDUCED /* a reduction's result, with strides of 0 along the reduced axes */
} port_role;

/* Memory that a nest reads or writes. */
typedef struct port {
    port_role role;
    tn_tensor *tensor;
    node *node;          /* whose result an output is */
    struct nest *source; /* whose output an input is, or NULL */
    struct port *output; /* that one */
    staging staging;
    int64_t strides[NEST_AXES];
    bool needs_vectors; /* a single element will not do for its reader */
    int uses;           /* operands that read it */
    int value;          /* that it gives */

    const reducer *reducer; /* for PORT_REDUCED, of the values in port `terms` */
    int terms;
    atomic_bool *overflowed; /* for a float sum: set if a result is not finite */
    struct port *sum;        /* of PORT_TERMS that a step computes, and that only this sum reads */

    /* Set by the pass. A block buffer belongs to a worker, and holds one block at a time. */
    int readers;                    /* of an output: ports of nests that have not run */
    const struct port *written_by;  /* of an input: an output of the same pass */
    int8_t written_axes[NEST_AXES]; /* the writer's axis for each of its own, or NONE */
    axis_set aligned;               /* along which a block reads just the same block */
    bool is_block_buffer;
    size_t block_offset;
    char *data;          /* unless it is a block buffer */
    tn_tensor *elements; /* a reference to the new storage of an output */

    /* Set by the tiling. */
    bool is_scalar, is_staged;
    bool repeats_row;  /* one row serves the whole tile */
    bool adds_rows;    /* and the machine adds each row of terms to it */
    bool is_whole_sum; /* which gives the result: set in both ports, and no reducer takes part */
    bool folds;        /* the machine adds up each chunk of terms to one vector */
    size_t buffer_offset, tail_offset, state_offset;
} port;

/* A value of each element, in static single assignment. Halves are held as f32. */
typedef struct {
    int port; /* that holds it, or NONE */
    size_t size;
    bool is_flags; /* bools, as floats of that size */
    int last_use;  /* an operation */
    int action;    /* in which it is computed */
    bool crosses;  /* a later action reads it */
    int slot;
} nest_value;

typedef struct {
    map_kernel *kernel;
    const kernel_steps *steps; /* NULL if the kernel is called */
    tn_dtype lanes;            /* of the machine that runs the steps */
    basic_op basic;
    const compound *compound; /* whose steps these are, or NULL */
    const void *attributes;
    int count, in[MAP_MAX_INPUTS], out;
    int action;
} operation;

/* What runs on a whole row of a tile before the next does: instructions, or one call of a kernel.
 */
typedef struct {
    const fusion_kernels *machine;
    const instruction *program;
    machine_loop *sum_rows; /* if that can stand in for the machine's loop */
    const operation *call;
    unsigned scalars;
} action;

typedef struct nest {
    struct nest *next, *next_to_run;
    node *members, *last_member;
    bool is_alone;     /* it is one call with stored operands, which its own form can run */
    bool has_survivor; /* a member that stays pending */
    bool has_reader, is_scheduled, is_in_pass;

    int rank;
    int64_t dims[NEST_AXES], count;
    bool reduces;
    axis_set reduced;
    int cost; /* of an element, in the pool's units */

    int port_count, value_count, operation_count;
    port *ports;
    nest_value *values;
    operation *operations;

    /* The loops, outermost first. From `kept_loops` on, they run along reduced axes. */
    int64_t unmerged_dims[NEST_AXES];
    int order[NEST_AXES], loop_count, kept_loops;
    int rows_axis, columns_axis;
    int64_t tile_rows, tile_columns;
    bool is_flat;     /* a tile's rows lie end to end in every port, and run as one */
    bool is_in_place; /* an output is also an input */

    int action_count, slot_count;
    action *actions;
    size_t *slot_offsets; /* in a worker's workspace, of the slots that follow the ports' */
    size_t chunk;         /* the longest among its machines, or 1 */

    size_t workspace_offset, workspace_bytes; /* of each worker */
    size_t capacity, state_bytes;             /* of the reductions' state for one tile of outputs */
    size_t own_state_offset;                  /* within the workspace */
    size_t shared_state_offset;               /* within a task's, if tasks share the reductions */
} nest;

/* The reduced axes of a reduction, as its nest numbers them. */
axis_set nest_axes_of(thread_state *thread, const node *n);

/* Fills in the axes, ports, values and operations. False after an error. */
bool lower_nest(evaluation *e, nest *loops);

/* Joins neighbouring axes that every port runs through, but none of `apart` to the one after it. A
 * joined axis stays, with size 1. */
void merge_axes(nest *loops, axis_set apart);

/* Chooses the tiles and the order of loops, for regions that reach at most `extents`. */
void choose_tiling(nest *loops, const int64_t *extents);

static inline int64_t tile_step(const nest *loops, int axis) {
    return axis == loops->columns_axis ? loops->tile_columns
           : axis == loops->rows_axis  ? loops->tile_rows
                                       : 1;
}

static inline int64_t reduced_length(const nest *loops) {
    int64_t length = 1;
    for (int axis = 0; axis < loops->rank; axis++)
        length *= has_axis(loops->reduced, axis) ? loops->dims[axis] : 1;
    return length;
}

/* The length of a row of terms, after the machine has folded it. */
static inline int64_t folded_length(const port *terms, int64_t columns) {
    const int64_t chunk = (int64_t)fusion_slots[computing_dtype(terms->staging.stored)].chunk;
    return terms->folds ? divide_up(columns, chunk) * chunk / CHUNK_VECTORS : columns;
}

static inline bool is_scalar_value(const nest *loops, int value) {
    const int home = loops->values[value].port;
    return home != NONE && loops->ports[home].is_scalar;
}

/* Which argument an operation's step should hold in the accumulator, where that has the value
 * `accumulator` before; NONE if it has no step for these operands. */
int argument_to_hold(const nest *loops, const operation *op, int accumulator);
int form_holding(const nest *loops, const operation *op, int held);

/* Replaces neighbouring operations by compound ones. False after an error. */
bool select_steps(evaluation *e, nest *loops);

/* Writes the actions, and lays out a worker's workspace. False after an error. */
bool assemble_nest(evaluation *e, nest *loops);

/* Where the reductions' state lives. Unless `shared` is NULL, it outlasts the region. */
typedef struct {
    char *shared;
    bool starts, finishes;
    /* With `merges`, nothing is computed: so many states, `merge_step` apart, become one. */
    int64_t merges;
    size_t merge_step;
} reduction_phase;

typedef struct {
    int64_t first[NEST_AXES], extents[NEST_AXES];
    char *buffers; /* where the block buffers are */
} region;

/* The bytes at the start of a workspace that loops.c keeps its tables in. */
size_t table_bytes(const nest *loops);

/* `workspace` is the worker's, for the whole pass. */
void prepare_workspace(const nest *loops, char *workspace);
void run_region(const nest *loops, const region *part, char *workspace, reduction_phase phase);

#endif
