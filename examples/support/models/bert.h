/* BERT encoders, such as MiniLM, and sentence embeddings from them. */
#ifndef EXAMPLES_MODELS_BERT_H
#define EXAMPLES_MODELS_BERT_H

#include "layers.h"

typedef struct {
    layer qkv, attention_out, attention_norm, mlp_in, mlp_out, mlp_norm;
} bert_block;

typedef struct {
    int64_t layers, width, heads;
    int64_t longest;  /* text, in tokens */
    bool pools_first; /* a sentence is its first token's state, and not the mean of all */
    double epsilon;
    tn_tensor *words, *positions; /* the second includes the first sentence's type */
    layer embedding_norm;
    bert_block *blocks;
} bert;

/* Loads the weights into the open scope. bert_free is due whether or not this succeeds. */
bool bert_load(bert *m, const char *folder);
void bert_free(bert *m);

/* From tokens [batch, time] to states [batch, time, width]. `is_real` is false for padding. */
tn_tensor *bert_states(const bert *m, tn_tensor *tokens, tn_tensor *is_real);

/* Likewise to embeddings [batch, width] of unit length. */
tn_tensor *bert_embeddings(const bert *m, tn_tensor *tokens, tn_tensor *is_real);

#endif
