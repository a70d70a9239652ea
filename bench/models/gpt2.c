#include "gpt2.h"

enum { WIDTH = 768, HEADS = 12, DEPTH = WIDTH / HEADS, WORDS = 50257, POSITIONS = 1024 };

static tn_tensor *listed(gpt2 *m, tn_tensor *parameter) {
    return m->parameters[m->count++] = parameter;
}

static tn_tensor *packed(tn_tensor *weights) {
    tn_tensor *result = tn_pack(weights, TN_PACK_EXACT);
    tn_release(weights);
    return result;
}

/* GPT-2 stores its weights as [inputs, outputs]. */
static layer load_dense(gpt2 *m, const model_folder *f, const char *name, int64_t inputs,
                        int64_t outputs) {
    tn_tensor *weights = load_f32(f, name, "weight", TN_SHAPE(inputs, outputs));
    weights = listed(m, m->is_packed ? packed(weights) : weights);
    return (layer){weights, listed(m, load_f32(f, name, "bias", TN_SHAPE(outputs)))};
}

static layer load_norm(gpt2 *m, const model_folder *f, const char *name) {
    const layer l = load_layer_norm(f, name, WIDTH);
    listed(m, l.weights);
    listed(m, l.bias);
    return l;
}

bool gpt2_load(gpt2 *m, const char *folder, bool is_packed) {
    *m = (gpt2){.is_packed = is_packed};
    model_folder f;
    if (!folder_open(&f, folder, "gpt2")) return folder_close(&f);
    m->words = listed(
        m, is_packed
               ? load_linear(&f, &(linear_module){"wte", WORDS}, 1, WIDTH, TN_PACK_EXACT).weights
               : load_f32(&f, "wte", "weight", TN_SHAPE(WORDS, WIDTH)));
    m->positions = listed(m, load_f32(&f, "wpe", "weight", TN_SHAPE(POSITIONS, WIDTH)));
    m->final_norm = load_norm(m, &f, "ln_f");
    for (int i = 0; i < GPT2_LAYERS; i++) {
        gpt2_block *b = &m->blocks[i];
        set_prefix(&f, "h.%d.", i);
        b->attention_norm = load_norm(m, &f, "ln_1");
        b->qkv = load_dense(m, &f, "attn.c_attn", WIDTH, 3 * WIDTH);
        b->attention_out = load_dense(m, &f, "attn.c_proj", WIDTH, WIDTH);
        b->mlp_norm = load_norm(m, &f, "ln_2");
        b->mlp_in = load_dense(m, &f, "mlp.c_fc", WIDTH, 4 * WIDTH);
        b->mlp_out = load_dense(m, &f, "mlp.c_proj", 4 * WIDTH, WIDTH);
    }
    return folder_close(&f);
}

kv_cache gpt2_cache(int64_t capacity) { return make_cache(GPT2_LAYERS, HEADS, capacity, DEPTH); }

static tn_tensor *norm(layer l, tn_tensor *x) { return tn_layer_norm(x, l.weights, l.bias, 1e-5); }

/* For the last `wanted` positions. */
static tn_tensor *run_block(const gpt2_block *b, const kv_cache *cache, int index, tn_tensor *x,
                            int64_t wanted) {
    tn_tensor *qkv = linear(b->qkv, norm(b->attention_norm, x)), *heads[3];
    for (int i = 0; i < 3; i++) heads[i] = split_heads(qkv, DEPTH, i * HEADS, HEADS);
    tn_tensor *mixed =
        attend_causally(cache, index, last_positions(heads[0], wanted), heads[1], heads[2], 0);
    x = tn_add(last_positions(x, wanted), linear(b->attention_out, join_heads(mixed)));
    return tn_add(x, linear(b->mlp_out, tn_gelu_tanh(linear(b->mlp_in, norm(b->mlp_norm, x)))));
}

tn_tensor *gpt2_logits(const gpt2 *m, kv_cache *cache, tn_tensor *tokens, int64_t wanted) {
    const int64_t start = cache ? cache->length : 0, time = tn_dim(tokens, 1);
    tn_tensor *x = m->is_packed ? look_up(m->words, tokens) : tn_embedding(m->words, tokens);
    x = tn_add(x, tn_slice(m->positions, 0, start, start + time, 1));
    for (int i = 0; i < GPT2_LAYERS; i++) {
        tn_scope scope = tn_scope_begin_fused();
        tn_tensor *y =
            tn_keep(run_block(&m->blocks[i], cache, i, x, i == GPT2_LAYERS - 1 ? wanted : time));
        tn_release(x);
        tn_scope_end(scope);
        x = y;
    }
    if (cache) cache->length += time;
    return tn_matmul(norm(m->final_norm, x), m->is_packed ? m->words : tn_transpose(m->words));
}
