/* The forward pass. Each block normalizes its input and adds attention to it, and then likewise a
 * gated feed-forward layer. */
#include "llama.h"

/* A long prompt is read in chunks, which bounds the memory of its activations. */
enum { CHUNK_TOKENS = 256 };

/* What the blocks of one pass share. */
typedef struct {
    const llama *model;
    const kv_cache *cache;
    tn_tensor *cosines, *sines; /* of these positions */
} pass;

/* The gains stay in the dtype that they are stored in. */
static tn_tensor *norm(const llama *m, tn_tensor *gain, tn_tensor *x) {
    return tn_rms_norm(x, tn_cast(gain, TN_F32), m->epsilon);
}

/* What an adapter adds to the projection of x. */
static tn_tensor *correction(const llama *m, adapter lora, tn_tensor *x) {
    tn_tensor *narrow = tn_multiply(tn_matmul(x, tn_transpose(lora.a)), tn_num(m->adapter_scale));
    return tn_matmul(narrow, tn_transpose(lora.b));
}

/* `y` is the projection of `x` by the frozen weights. */
static tn_tensor *adapted(const llama *m, adapter lora, tn_tensor *x, tn_tensor *y) {
    return lora.a ? tn_add(y, correction(m, lora, x)) : y;
}

/* The heads of the queries, then of the keys, and then of the values. */
static tn_tensor *all_heads(const llama *m, const llama_block *b, tn_tensor *x) {
    tn_tensor *qkv = linear(b->qkv, x), *parts[3];
    if (b->adapters[QUERY].a || b->adapters[KEY].a || b->adapters[VALUE].a) {
        for (int64_t which = QUERY, first = 0; which <= VALUE; first += m->modules[which++].outputs)
            parts[which] =
                adapted(m, b->adapters[which], x, columns(qkv, first, m->modules[which].outputs));
        qkv = tn_concat(parts, 3, -1);
    }
    return split_heads(qkv, m->depth, 0, m->heads + 2 * m->kv_heads);
}

/* For the last `wanted` positions. */
static tn_tensor *attention(const pass *p, int64_t index, tn_tensor *x, int64_t wanted) {
    const llama *m = p->model;
    const llama_block *b = &m->blocks[index];
    const int64_t first_key = m->heads, first_value = m->heads + m->kv_heads;
    tn_tensor *heads = all_heads(m, b, x);
    tn_tensor *rotated = tn_rotary_embedding(tn_slice(heads, 1, 0, first_value, 1), p->cosines,
                                             p->sines, TN_ROTARY_HALVES);
    tn_tensor *keys = tn_slice(rotated, 1, first_key, first_value, 1);
    tn_tensor *values = tn_slice(heads, 1, first_value, INT64_MAX, 1);
    tn_tensor *queries = last_positions(tn_slice(rotated, 1, 0, first_key, 1), wanted);
    tn_tensor *mixed =
        join_heads(attend_causally(p->cache, index, queries, keys, values, m->window));
    return adapted(m, b->adapters[ATTENTION_OUT], mixed, linear(b->attention_out, mixed));
}

static tn_tensor *feed_forward(const llama *m, const llama_block *b, tn_tensor *x) {
    const int64_t hidden = m->modules[GATE].outputs;
    tn_tensor *both = linear(b->gate_and_up, x);
    tn_tensor *gate = adapted(m, b->adapters[GATE], x, columns(both, 0, hidden));
    tn_tensor *up = adapted(m, b->adapters[UP], x, columns(both, hidden, hidden));
    tn_tensor *gated = tn_multiply(tn_silu(gate), up);
    return adapted(m, b->adapters[DOWN], gated, linear(b->down, gated));
}

/* The final states of the last `wanted` positions. Of the others, the last block needs only the
 * keys and values. */
static tn_tensor *final_states(const llama *m, const kv_cache *cache, tn_tensor *tokens,
                               int64_t wanted) {
    const int64_t start = cache ? cache->length : 0, time = tn_dim(tokens, 1);
    const pass p = {m, cache, tn_slice(m->cosines, 0, start, start + time, 1),
                    tn_slice(m->sines, 0, start, start + time, 1)};
    tn_tensor *x = look_up(m->embedding.weights, tokens);
    for (int64_t i = 0; i < m->layers; i++) {
        const llama_block *b = &m->blocks[i];
        const int64_t kept = i == m->layers - 1 ? wanted : time;
        tn_scope scope = tn_scope_begin_fused();
        tn_tensor *y = attention(&p, i, norm(m, b->attention_gain, x), kept);
        y = tn_add(last_positions(x, kept), y);
        y = tn_keep(tn_add(y, feed_forward(m, b, norm(m, b->mlp_gain, y))));
        tn_release(x);
        tn_scope_end(scope);
        x = y;
    }
    return norm(m, m->final_gain, x);
}

kv_cache llama_cache(const llama *m) {
    return make_cache(m->layers, m->kv_heads, tn_dim(m->cosines, 0), m->depth);
}

tn_tensor *llama_continue(const llama *m, kv_cache *cache, tn_tensor *tokens) {
    const int64_t time = tn_dim(tokens, 1);
    tn_tensor *logits = NULL;
    for (int64_t first = 0; first < time && tn_error_code() == TN_OK; first += CHUNK_TOKENS) {
        tn_scope scope = tn_scope_begin();
        tn_tensor *chunk = tn_slice(tokens, 1, first, first + CHUNK_TOKENS, 1);
        tn_tensor *state = final_states(m, cache, chunk, 1);
        cache->length += tn_dim(chunk, 1);
        if (first + CHUNK_TOKENS >= time)
            logits = tn_keep(tn_reshape(linear(m->head, state), TN_SHAPE(m->vocabulary)));
        tn_scope_end(scope);
    }
    return logits;
}

tn_tensor *llama_logits(const llama *m, tn_tensor *tokens) {
    return linear(m->head, final_states(m, NULL, tokens, tn_dim(tokens, 1)));
}
