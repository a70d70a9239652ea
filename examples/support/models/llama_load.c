#include "llama.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LAYERS = 4096 };
static const char model_types[] = "llama, mistral, qwen2";

static void read_sizes(llama *m, const model_folder *f) {
    m->layers = config_size(f, "num_hidden_layers", 0);
    m->width = config_size(f, "hidden_size", 0);
    m->heads = config_size(f, "num_attention_heads", 0);
    m->kv_heads = config_size(f, "num_key_value_heads", m->heads);
    m->depth = config_size(f, "head_dim", m->width / m->heads);
    m->vocabulary = config_size(f, "vocab_size", 0);
    m->epsilon = number_member(f->config, "rms_norm_eps", 1e-6);
    if (!strcmp(text_member(f->config, "model_type", ""), "mistral") &&
        member(f->config, "sliding_window"))
        m->window = config_size(f, "sliding_window", 0);
    expect_config(f, "hidden_act", "silu");

    const int64_t hidden = config_size(f, "intermediate_size", 0);
    const int64_t all = m->heads * m->depth, shared = m->kv_heads * m->depth;
    const linear_module modules[] = {{"self_attn.q_proj", all},    {"self_attn.k_proj", shared},
                                     {"self_attn.v_proj", shared}, {"self_attn.o_proj", m->width},
                                     {"mlp.gate_proj", hidden},    {"mlp.up_proj", hidden},
                                     {"mlp.down_proj", m->width}};
    memcpy(m->modules, modules, sizeof modules);
    for (projection p = 0; p < PROJECTIONS; p++)
        m->inputs[p] = p == ATTENTION_OUT ? all : p == DOWN ? hidden : m->width;
}

/* Llama 3.1 slows the waves that are long beside its first context, and leaves the short ones. */
static double llama3_frequency(yajl_val rope, double frequency) {
    const double low = number_member(rope, "low_freq_factor", 1),
                 high = number_member(rope, "high_freq_factor", 4);
    const double turns =
        number_member(rope, "original_max_position_embeddings", 8192) * frequency / (8 * atan(1));
    const double kept = fmin(fmax((turns - low) / (high - low), 0), 1);
    return frequency * (kept + (1 - kept) / number_member(rope, "factor", 1));
}

static bool make_rotary_tables(llama *m, const model_folder *f, int64_t context) {
    yajl_val rope = member(f->config, member(f->config, "rope_parameters") ? "rope_parameters"
                                                                           : "rope_scaling");
    const char *type = text_member(rope, "rope_type", text_member(rope, "type", "default"));
    const double base =
        number_member(rope, "rope_theta", number_member(f->config, "rope_theta", 1e4));
    const bool is_linear = !strcmp(type, "linear"), is_llama3 = !strcmp(type, "llama3");
    if (!is_linear && !is_llama3 && strcmp(type, "default") != 0)
        return FAIL("%s/config.json: the rotary scaling '%s' is not supported", f->path, type);
    const int64_t pairs = m->depth / 2;
    tn_scope scope = tn_scope_begin();
    tn_tensor *frequencies = tn_empty(TN_F64, TN_SHAPE(pairs));
    double *each = tn_mutable_data(frequencies);
    for (int64_t i = 0; each && i < pairs; i++) {
        each[i] = pow(base, -(double)i / (double)pairs);
        if (is_linear) each[i] /= number_member(rope, "factor", 1);
        if (is_llama3) each[i] = llama3_frequency(rope, each[i]);
    }
    tn_tensor *positions = tn_range(tn_num(0), tn_num((double)context), tn_num(1));
    tn_tensor *angles = tn_multiply(tn_expand_dims(positions, 1), frequencies);
    m->cosines = tn_keep(tn_cast(tn_cos(angles), TN_F32));
    m->sines = tn_keep(tn_cast(tn_sin(angles), TN_F32));
    tn_scope_end(scope);
    return m->cosines && m->sines;
}

static llama_block load_block(const llama *m, const model_folder *f, tn_packing packing) {
    const tn_shape width = TN_SHAPE(m->width);
    llama_block b = {.attention_gain = load_weights(f, "input_layernorm", "weight", width)};
    b.qkv = load_linear(f, m->modules + QUERY, 3, m->width, packing);
    b.attention_out =
        load_linear(f, m->modules + ATTENTION_OUT, 1, m->inputs[ATTENTION_OUT], packing);
    b.mlp_gain = load_weights(f, "post_attention_layernorm", "weight", width);
    b.gate_and_up = load_linear(f, m->modules + GATE, 2, m->width, packing);
    b.down = load_linear(f, m->modules + DOWN, 1, m->inputs[DOWN], packing);
    return b;
}

/* The tables of the vocabulary are the largest weights. They come first, so that the copy in which
 * each is read never adds to the whole model. An error in them goes straight into the logits, so
 * they keep 8 bits even where the rest have 4. */
static void load_all_weights(llama *m, model_folder *f, int bits) {
    const tn_packing of_tables = bits ? TN_PACK_8_BITS : TN_PACK_EXACT;
    m->embedding = load_linear(f, &(linear_module){"model.embed_tokens", m->vocabulary}, 1,
                               m->width, of_tables);
    m->head =
        flag_member(f->config, "tie_word_embeddings", false)
            ? m->embedding
            : load_linear(f, &(linear_module){"lm_head", m->vocabulary}, 1, m->width, of_tables);
    tn_trim_cache();
    m->final_gain = load_weights(f, "model.norm", "weight", TN_SHAPE(m->width));
    m->blocks = allocate((size_t)m->layers, sizeof *m->blocks);
    for (int i = 0; i < m->layers && tn_error_code() == TN_OK; i++) {
        set_prefix(f, "model.layers.%d.", i);
        m->blocks[i] = load_block(m, f, bits == 4 ? TN_PACK_4_BITS : of_tables);
    }
}

static bool is_supported(const llama *m, const model_folder *f) {
    if (m->layers > MOST_LAYERS)
        return FAIL("%s: it has more than %d layers", f->path, MOST_LAYERS);
    return !flag_member(f->config, "use_sliding_window", false) ||
           FAIL("%s/config.json: use_sliding_window is not supported", f->path);
}

bool llama_load(llama *m, const char *folder, int bits, int64_t context) {
    *m = (llama){0};
    if (bits != 0 && bits != 4 && bits != 8)
        return FAIL("weights can be quantized to 8 or 4 bits, not %d", bits);
    model_folder f;
    if (folder_open(&f, folder, model_types)) read_sizes(m, &f);
    if (tn_error_code() == TN_OK && is_supported(m, &f) && make_rotary_tables(m, &f, context))
        load_all_weights(m, &f, bits);
    return folder_close(&f);
}

void llama_free(llama *m) { free(m->blocks); }

int64_t llama_longest_context(const char *folder) {
    model_folder f;
    folder_open(&f, folder, model_types);
    const int64_t context = config_size(&f, "max_position_embeddings", 2048);
    return folder_close(&f) ? context : 0;
}
