/* GPT-2, from the folder of openai-community/gpt2. */
#ifndef BENCH_MODELS_GPT2_H
#define BENCH_MODELS_GPT2_H

#include "examples/support/models/layers.h"

enum { GPT2_LAYERS = 12, GPT2_PARAMETERS = 4 + 12 * GPT2_LAYERS };

typedef struct {
    layer attention_norm, qkv, attention_out, mlp_norm, mlp_in, mlp_out;
} gpt2_block;

typedef struct {
    bool is_packed;   /* for inference; otherwise it can be trained */
    tn_tensor *words; /* [vocabulary, width], or its packed transpose; also the last layer */
    tn_tensor *positions;
    gpt2_block blocks[GPT2_LAYERS];
    layer final_norm;
    tn_tensor *parameters[GPT2_PARAMETERS];
    size_t count;
} gpt2;

/* Into the open scope. */
bool gpt2_load(gpt2 *m, const char *folder, bool is_packed);

kv_cache gpt2_cache(int64_t capacity);

/* From tokens [batch, time] to the logits that follow the last `wanted` of them. The cache, which
 * may be NULL, takes the tokens in. */
tn_tensor *gpt2_logits(const gpt2 *m, kv_cache *cache, tn_tensor *tokens, int64_t wanted);

#endif
