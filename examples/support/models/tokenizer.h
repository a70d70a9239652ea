/* Text to tokens and back, by a Hugging Face folder's tokenizer.json. */
#ifndef EXAMPLES_MODELS_TOKENIZER_H
#define EXAMPLES_MODELS_TOKENIZER_H

#include <stdio.h>

#include "vocabulary.h"

typedef struct {
    text_steps steps;
    vocabulary *vocabulary;
    struct added_token *added; /* those that are found in the text before any step */
    size_t added_count;
    token_list before, after; /* what the model expects around a text */
} tokenizer;

/* tokenizer_free is due whether or not this succeeds. */
bool tokenizer_load(tokenizer *t, const char *folder);
void tokenizer_free(tokenizer *t);

/* Appends the tokens of a UTF-8 text, with those that the model expects around it. */
bool tokenize(const tokenizer *t, const char *text, token_list *tokens);

/* The same without those, for a text that the caller has marked up. Within `plain`, a part of it,
 * the name of a special token is just text. */
bool tokenize_marked_up(const tokenizer *t, const char *text, span plain, token_list *tokens);

/* The id of an added token such as "<|im_end|>", or -1. */
int32_t added_token_id(const tokenizer *t, const char *name);

/* Writes a BPE token's bytes, which may be part of a character. A special token has none. */
void write_token(const tokenizer *t, int32_t id, FILE *stream);

/* The tokens as i32 [1, count], in the open scope. */
tn_tensor *tokens_as_row(const int32_t *ids, size_t count);

#endif
