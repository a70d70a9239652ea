/* A pass: nests that run one after the other on a block of one axis, and then on the next block. So
 * a reduction along rows can feed more work on those rows while they are in cache, and what only
 * the pass reads needs room for one block. */
#ifndef RUNTIME_FUSION_PASS_H
#define RUNTIME_FUSION_PASS_H

#include "runtime/fusion/nest.h"

typedef struct {
    evaluation *evaluation;
    nest *first, *end; /* along next_to_run */
    axis_set axes;     /* along which it could be cut, if it has several nests */
    int axis;
    int64_t size, block, blocks, blocks_per_task, tasks;
    int64_t step; /* of which a block is a multiple */
    int inner_axis;
    int64_t parts; /* of each block along that axis, which are tasks of their own */
    int workers;
    size_t workspace_bytes; /* of each worker: block buffers, then the nests' workspaces */
    size_t state_bytes;     /* of each task, for reductions along the axis */
    char *workspaces, *states;
} pass;

/* The axes along which blocks of a nest are independent, or have few reductions to merge. */
axis_set cuttable_axes(const nest *loops);

/* Each of these runs the work and leaves the new storage in the outputs' `elements`. They return
 * false after an error, having written nothing that a user can see. */
bool run_pass(pass *p);
bool run_write_pass(pass *p);

/* Whether an elementwise nest can run on the blocks of a product's result. */
bool can_follow_product(const nest *product, const nest *loops);
bool run_product_pass(pass *p);

/* The steps of run_pass, which those share. */

/* Gives each output its storage, and each port its address. */
bool place_outputs(const pass *p, nest *loops);
void cut_into_blocks(pass *p);
/* Tiles and assembles a nest, and finds it room. */
bool compile_nest(pass *p, nest *loops, const int64_t *extents);
/* Cuts a compiled pass of one elementwise nest finer, so that its workers get equal shares. Blocks
 * stay at least so long. */
void share_evenly(pass *p, int64_t least_block);
/* The caller frees `workspaces`. */
bool allocate_workspaces(pass *p);
/* For the start of a task. Other threads prepare their own, or the caller would wait for each. */
char *workspace_for(const pass *p, int worker);
region block_of(const pass *p, const nest *loops, int64_t block, char *buffers);

#endif
