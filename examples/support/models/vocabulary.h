/* The second half of a tokenizer: its vocabulary, and how a word is spelt in it. That is by
 * byte-pair encoding (BPE) or by WordPiece. */
#ifndef EXAMPLES_MODELS_VOCABULARY_H
#define EXAMPLES_MODELS_VOCABULARY_H

#include "text_steps.h"

/* A list that grows. It starts as zeros, and its owner frees `ids`. */
typedef struct {
    int32_t *ids;
    size_t count, room;
} token_list;

void append_token(token_list *tokens, int32_t id);

typedef struct vocabulary vocabulary;

/* From the "model" of tokenizer.json; NULL after an error. */
vocabulary *vocabulary_load(yajl_val model);
void vocabulary_free(vocabulary *v);

/* Appends the tokens of a word. */
void vocabulary_spell(const vocabulary *v, span word, token_list *tokens);

/* A token as the vocabulary writes it, or "" if there is none. */
const char *vocabulary_text(const vocabulary *v, int32_t id);

#endif
