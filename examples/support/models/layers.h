/* The parts that transformers share. Activations are f32, whatever the weights are. */
#ifndef EXAMPLES_MODELS_LAYERS_H
#define EXAMPLES_MODELS_LAYERS_H

#include "folder.h"

/* A linear layer, whose bias may be NULL; or a layer norm's gain and bias. */
typedef struct {
    tn_tensor *weights, *bias;
} layer;

/* One of PyTorch's linear modules, whose weights are [outputs, inputs]. */
typedef struct {
    const char *name;
    int64_t outputs;
} linear_module;

/* Up to three modules that read the same input, side by side as one packed layer. */
layer load_linear(const model_folder *f, const linear_module *modules, size_t count, int64_t inputs,
                  tn_packing packing);
layer load_layer_norm(const model_folder *f, const char *module, int64_t width);

tn_tensor *linear(layer l, tn_tensor *x);

/* The f32 embeddings [batch, time, width] of tokens, from packed weights [width, vocabulary]. */
tn_tensor *look_up(tn_tensor *table, tn_tensor *tokens);

/* The last `count` along the axis before the last, which counts positions. */
tn_tensor *last_positions(tn_tensor *x, int64_t count);

/* Columns [first, first + count) of x [batch, time, width], as a view. */
tn_tensor *columns(tn_tensor *x, int64_t first, int64_t count);

/* From [batch, time, heads * depth] to [batch, heads, time, depth], and back. Of the heads, the
 * first takes `count` from `first` on. */
tn_tensor *split_heads(tn_tensor *x, int64_t depth, int64_t first, int64_t count);
tn_tensor *join_heads(tn_tensor *x);

/* The keys and values of the tokens that a decoder has read, for one sequence. */
typedef struct {
    tn_tensor *keys, *values; /* [layers, heads, capacity, depth] */
    int64_t length;           /* lower it to forget the last tokens */
} kv_cache;

kv_cache make_cache(int64_t layers, int64_t heads, int64_t capacity, int64_t depth);

/* Causal attention on [batch, heads, time, depth]. With a cache, these keys and values go in after
 * its `length`, and the queries see the earlier ones too. A `window` of 0 is none. */
tn_tensor *attend_causally(const kv_cache *cache, int64_t layer_index, tn_tensor *queries,
                           tn_tensor *keys, tn_tensor *values, int64_t window);

#endif
