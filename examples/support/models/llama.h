/* Decoders of the Llama family: Llama 2 and 3, SmolLM2, TinyLlama, Mistral and Qwen2. */
#ifndef EXAMPLES_MODELS_LLAMA_H
#define EXAMPLES_MODELS_LLAMA_H

#include "layers.h"

typedef enum { QUERY, KEY, VALUE, ATTENTION_OUT, GATE, UP, DOWN, PROJECTIONS } projection;

/* LoRA adds x a' b' to a projection's result, times a scale. Both are NULL where there is none. */
typedef struct {
    tn_tensor *a, *b; /* [rank, inputs] and [outputs, rank] */
} adapter;

typedef struct {
    tn_tensor *attention_gain, *mlp_gain;
    layer qkv, attention_out, gate_and_up, down;
    adapter adapters[PROJECTIONS];
} llama_block;

typedef struct {
    int64_t layers, width, heads, kv_heads, depth, window, vocabulary;
    linear_module modules[PROJECTIONS];
    int64_t inputs[PROJECTIONS];
    double epsilon, adapter_scale;
    layer embedding, head;      /* both [width, vocabulary], and often the same */
    tn_tensor *cosines, *sines; /* [context, depth / 2] */
    tn_tensor *final_gain;
    llama_block *blocks;
} llama;

/* Loads the weights into the open scope, as they are stored (`bits` 0) or quantized to 8 or 4 bits,
 * for texts of up to `context` tokens. llama_free is due whether or not this succeeds. */
bool llama_load(llama *m, const char *folder, int bits, int64_t context);
void llama_free(llama *m);

/* The longest text that the model was trained for, or 0 after an error. */
int64_t llama_longest_context(const char *folder);

/* For the whole of the model's context. */
kv_cache llama_cache(const llama *m);

/* Reads more tokens [1, time] into the cache, and gives the logits [vocabulary] of the next. */
tn_tensor *llama_continue(const llama *m, kv_cache *cache, tn_tensor *tokens);

/* From tokens [batch, time] to the logits of each one's successor, [batch, time, vocabulary]. */
tn_tensor *llama_logits(const llama *m, tn_tensor *tokens);

#endif
