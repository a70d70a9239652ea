#include "layers.h"

enum { MOST_MODULES = 3 };

static tn_tensor *joined(tn_tensor **parts, size_t count) {
    return count == 1 ? parts[0] : tn_concat(parts, count, 0);
}

layer load_linear(const model_folder *f, const linear_module *modules, size_t count, int64_t inputs,
                  tn_packing packing) {
    const bool has_bias = has_weights(f, modules[0].name, "bias");
    tn_tensor *weights[MOST_MODULES] = {NULL}, *biases[MOST_MODULES] = {NULL};
    tn_scope scope = tn_scope_begin();
    for (size_t i = 0; i < count; i++) {
        weights[i] =
            load_weights(f, modules[i].name, "weight", TN_SHAPE(modules[i].outputs, inputs));
        if (has_bias)
            biases[i] = load_f32(f, modules[i].name, "bias", TN_SHAPE(modules[i].outputs));
    }
    const layer l = {tn_keep(tn_pack(tn_transpose(joined(weights, count)), packing)),
                     has_bias ? tn_keep(joined(biases, count)) : NULL};
    tn_scope_end(scope);
    return l;
}

/* The oldest checkpoints call the two gamma and beta. */
layer load_layer_norm(const model_folder *f, const char *module, int64_t width) {
    const bool is_old = has_weights(f, module, "gamma");
    tn_tensor *gain = load_f32(f, module, is_old ? "gamma" : "weight", TN_SHAPE(width));
    return (layer){gain, load_f32(f, module, is_old ? "beta" : "bias", TN_SHAPE(width))};
}

tn_tensor *linear(layer l, tn_tensor *x) {
    return l.bias ? tn_linear(x, l.weights, l.bias) : tn_matmul(x, l.weights);
}

tn_tensor *look_up(tn_tensor *table, tn_tensor *tokens) {
    return tn_copy(tn_permute(tn_cast(tn_gather(table, tokens, 1), TN_F32), TN_AXES(1, 2, 0)));
}

tn_tensor *last_positions(tn_tensor *x, int64_t count) {
    return count == tn_dim(x, -2) ? x : tn_slice(x, -2, -count, INT64_MAX, 1);
}

tn_tensor *columns(tn_tensor *x, int64_t first, int64_t count) {
    return tn_slice(x, -1, first, first + count, 1);
}

tn_tensor *split_heads(tn_tensor *x, int64_t depth, int64_t first, int64_t count) {
    x = tn_reshape(x, TN_SHAPE(tn_dim(x, 0), tn_dim(x, 1), TN_UNKNOWN, depth));
    return tn_permute(tn_slice(x, 2, first, first + count, 1), TN_AXES(0, 2, 1, 3));
}

tn_tensor *join_heads(tn_tensor *x) {
    return tn_reshape(tn_permute(x, TN_AXES(0, 2, 1, 3)),
                      TN_SHAPE(tn_dim(x, 0), tn_dim(x, 2), TN_UNKNOWN));
}

kv_cache make_cache(int64_t layers, int64_t heads, int64_t capacity, int64_t depth) {
    const tn_shape shape = TN_SHAPE(layers, heads, capacity, depth);
    return (kv_cache){tn_empty(TN_F32, shape), tn_empty(TN_F32, shape), 0};
}

/* Writes `fresh` after the first `length` positions of a layer, and returns all that it now holds.
 */
static tn_tensor *extended(tn_tensor *store, int64_t layer_index, int64_t length,
                           tn_tensor *fresh) {
    const int64_t end = length + tn_dim(fresh, 2);
    tn_tensor *all = tn_slice(tn_slice(store, 0, layer_index, layer_index + 1, 1), 2, 0, end, 1);
    return tn_assign(tn_slice(all, 2, length, end, 1), fresh) == TN_OK ? all : NULL;
}

tn_tensor *attend_causally(const kv_cache *cache, int64_t layer_index, tn_tensor *queries,
                           tn_tensor *keys, tn_tensor *values, int64_t window) {
    if (cache) {
        keys = extended(cache->keys, layer_index, cache->length, keys);
        values = extended(cache->values, layer_index, cache->length, values);
    }
    const tn_attention_options options = {.causal_from_end = true, .window = window};
    return tn_attention_with(queries, keys, values, options);
}
