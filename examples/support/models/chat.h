/* Conversations with a model that was tuned to follow instructions. */
#ifndef EXAMPLES_MODELS_CHAT_H
#define EXAMPLES_MODELS_CHAT_H

#include "tokenizer.h"

/* Appends the tokens of a user's turn, after a system message unless that is NULL, and opens the
 * assistant's turn. A folder's chat template is a Jinja program, which is not run: its markers tell
 * which of the common layouts it follows. */
bool tokenize_question(const tokenizer *t, const char *folder, const char *system,
                       const char *question, token_list *tokens);

/* Appends the tokens that end a text or a turn, as the folder's settings list them. */
bool find_stop_tokens(const char *folder, token_list *stops);

#endif
