/* The first half of a tokenizer: its normalizers and pre-tokenizers, which rewrite a text and cut
 * it into words. PCRE2 and utf8proc supply the knowledge of Unicode. */
#ifndef EXAMPLES_MODELS_TEXT_STEPS_H
#define EXAMPLES_MODELS_TEXT_STEPS_H

#include "files.h"

/* Part of a UTF-8 text. */
typedef struct {
    const char *at;
    size_t length;
} span;

typedef struct {
    struct text_step *list;
    size_t count;
    bool is_byte_level; /* each byte of a word becomes a printable character */
} text_steps;

/* Appends the steps of a "normalizer" or "pre_tokenizer" from tokenizer.json, which may be NULL. */
bool text_steps_add(text_steps *steps, yajl_val description);

/* Hands each word to `take`. `starts_input` says that nothing came before this text. */
typedef void word_fn(void *context, span word);
bool text_steps_run(const text_steps *steps, span text, bool starts_input, word_fn *take,
                    void *context);

void text_steps_free(text_steps *steps);

/* The byte that a character stands for in a byte-level vocabulary, or -1. */
int byte_of_character(int32_t character);

#endif
