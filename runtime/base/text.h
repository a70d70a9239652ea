/* Writing text to a stream or a bounded buffer, without allocating and in any locale. */
#ifndef RUNTIME_BASE_TEXT_H
#define RUNTIME_BASE_TEXT_H

#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *stream; /* or NULL, to write to the buffer */
    char *buffer;
    size_t capacity;
    size_t length;    /* of the whole text, which may be more than the buffer holds */
    int stream_error; /* the errno of a failed write, after which no more are tried */
} text_sink;

/* The buffer is always terminated, unless it is NULL or has no capacity: then the sink measures. */
text_sink text_to_buffer(char *buffer, size_t capacity);

void text_put(text_sink *out, const char *text);
void text_put_signed(text_sink *out, int64_t value);
void text_put_unsigned(text_sink *out, uint64_t value);

/* Writes nothing for a count below 1. */
void text_repeat(text_sink *out, char character, int count);

#endif
