/* A text file as tokens: one number for each character. */
#ifndef EXAMPLES_TEXT_H
#define EXAMPLES_TEXT_H

#include <wchar.h>

#include <tenon.h>

enum { TEXT_MAX_MIB = 64, TEXT_MAX_ALPHABET = 20000 };

typedef struct {
    tn_tensor *tokens; /* i32 [length], indices into the alphabet, in the open scope */
    int64_t length;
    int32_t alphabet_size;
    wchar_t alphabet[TEXT_MAX_ALPHABET]; /* in order of first appearance */
} text;

/* Reads UTF-8, without byte order marks and with every line end as '\n', and sets the locale so
 * that "%lc" prints UTF-8. On failure, it prints the cause to stderr. */
bool text_load(const char *path, int64_t least_length, text *loaded);

#endif
