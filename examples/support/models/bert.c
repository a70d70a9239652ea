#include "bert.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LAYERS = 4096 };

static layer load_dense(const model_folder *f, const char *name, int64_t inputs, int64_t outputs) {
    return load_linear(f, &(linear_module){name, outputs}, 1, inputs, TN_PACK_EXACT);
}

static bert_block load_block(const model_folder *f, int64_t width) {
    const int64_t hidden = config_size(f, "intermediate_size", 0);
    const linear_module qkv[] = {{"attention.self.query", width},
                                 {"attention.self.key", width},
                                 {"attention.self.value", width}};
    bert_block b = {.qkv = load_linear(f, qkv, 3, width, TN_PACK_EXACT)};
    b.attention_out = load_dense(f, "attention.output.dense", width, width);
    b.attention_norm = load_layer_norm(f, "attention.output.LayerNorm", width);
    b.mlp_in = load_dense(f, "intermediate.dense", width, hidden);
    b.mlp_out = load_dense(f, "output.dense", hidden, width);
    b.mlp_norm = load_layer_norm(f, "output.LayerNorm", width);
    return b;
}

static void load_all_weights(bert *m, model_folder *f) {
    const char *root = has_weights(f, "bert.embeddings.word_embeddings", "weight") ? "bert." : "";
    const int64_t words = config_size(f, "vocab_size", 0),
                  types = config_size(f, "type_vocab_size", 2);
    set_prefix(f, "%sembeddings.", root);
    m->words = load_f32(f, "word_embeddings", "weight", TN_SHAPE(words, m->width));
    tn_tensor *type = tn_slice(
        load_f32(f, "token_type_embeddings", "weight", TN_SHAPE(types, m->width)), 0, 0, 1, 1);
    m->positions =
        tn_add(load_f32(f, "position_embeddings", "weight", TN_SHAPE(m->longest, m->width)), type);
    m->embedding_norm = load_layer_norm(f, "LayerNorm", m->width);
    m->blocks = allocate((size_t)m->layers, sizeof *m->blocks);
    for (int i = 0; i < m->layers && tn_error_code() == TN_OK; i++) {
        set_prefix(f, "%sencoder.layer.%d.", root, i);
        m->blocks[i] = load_block(f, m->width);
    }
}

/* NULL if the file is not there, or after an error. */
static yajl_val read_if_present(const char *folder, const char *name) {
    return tn_error_code() == TN_OK && folder_has(folder, name) ? read_json(folder, name) : NULL;
}

/* The settings of sentence-transformers. Without them, the mean is taken over the longest text. */
static void read_pooling(bert *m, const char *folder) {
    yajl_val limits = read_if_present(folder, "sentence_bert_config.json");
    yajl_val pooling = read_if_present(folder, "1_Pooling/config.json");
    const int64_t longest = index_value(member(limits, "max_seq_length"));
    if (longest > 0 && longest < m->longest) m->longest = longest;
    const char *mode = flag_member(pooling, "pooling_mode_cls_token", false)    ? "cls"
                       : flag_member(pooling, "pooling_mode_mean_tokens", true) ? "mean"
                                                                                : "other";
    mode = text_member(pooling, "pooling_mode", mode);
    m->pools_first = !strcmp(mode, "cls");
    if ((!m->pools_first && strcmp(mode, "mean") != 0) || folder_has(folder, "2_Dense"))
        tn_set_error(TN_ERROR_FORMAT,
                     "%s: only the mean or the first token can be pooled, with no layer after it",
                     folder);
    yajl_tree_free(limits);
    yajl_tree_free(pooling);
}

bool bert_load(bert *m, const char *folder) {
    model_folder f;
    folder_open(&f, folder, "bert");
    *m = (bert){.layers = config_size(&f, "num_hidden_layers", 0)};
    m->width = config_size(&f, "hidden_size", 0);
    m->heads = config_size(&f, "num_attention_heads", 0);
    m->longest = config_size(&f, "max_position_embeddings", 512);
    m->epsilon = number_member(f.config, "layer_norm_eps", 1e-12);
    expect_config(&f, "hidden_act", "gelu");
    expect_config(&f, "position_embedding_type", "absolute");
    if (tn_error_code() == TN_OK && (m->layers > MOST_LAYERS || m->width % m->heads))
        tn_set_error(
            TN_ERROR_FORMAT,
            "%s/config.json: it needs at most %d layers, and heads that divide hidden_size", folder,
            MOST_LAYERS);
    if (tn_error_code() == TN_OK) load_all_weights(m, &f);
    if (tn_error_code() == TN_OK) read_pooling(m, folder);
    return folder_close(&f);
}

void bert_free(bert *m) { free(m->blocks); }

static tn_tensor *norm(const bert *m, layer l, tn_tensor *x) {
    return tn_layer_norm(x, l.weights, l.bias, m->epsilon);
}

static tn_tensor *attention(const bert *m, const bert_block *b, tn_tensor *x, tn_tensor *visible) {
    tn_tensor *qkv = linear(b->qkv, x), *heads[3];
    for (int i = 0; i < 3; i++)
        heads[i] = split_heads(qkv, m->width / m->heads, i * m->heads, m->heads);
    const tn_attention_options options = {.mask = &visible};
    return linear(b->attention_out,
                  join_heads(tn_attention_with(heads[0], heads[1], heads[2], options)));
}

tn_tensor *bert_states(const bert *m, tn_tensor *tokens, tn_tensor *is_real) {
    const int64_t batch = tn_dim(tokens, 0), time = tn_dim(tokens, 1);
    tn_tensor *visible = tn_reshape(is_real, TN_SHAPE(batch, 1, 1, time));
    tn_tensor *x = tn_add(tn_embedding(m->words, tokens), tn_slice(m->positions, 0, 0, time, 1));
    x = norm(m, m->embedding_norm, x);
    for (const bert_block *b = m->blocks; b < m->blocks + m->layers; b++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor *y = norm(m, b->attention_norm, tn_add(x, attention(m, b, x, visible)));
        y = tn_add(y, linear(b->mlp_out, tn_gelu(linear(b->mlp_in, y))));
        y = tn_keep(norm(m, b->mlp_norm, y));
        tn_release(x);
        tn_scope_end(scope);
        x = y;
    }
    return x;
}

/* Scaling to unit length makes a sum as good as a mean. */
tn_tensor *bert_embeddings(const bert *m, tn_tensor *tokens, tn_tensor *is_real) {
    tn_tensor *states = bert_states(m, tokens, is_real);
    states = m->pools_first ? tn_slice(states, 1, 0, 1, 1)
                            : tn_where(tn_expand_dims(is_real, -1), states, tn_num(0));
    tn_tensor *sums = tn_sum(states, TN_AXES(1), 0);
    return tn_divide(sums, tn_sqrt(tn_sum(tn_square(sums), TN_AXES(1), TN_KEEP_DIMS)));
}
