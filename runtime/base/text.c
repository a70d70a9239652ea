#include "runtime/base/text.h"

#include <errno.h>

text_sink text_to_buffer(char *buffer, size_t capacity) {
    if (!buffer) capacity = 0;
    if (capacity > 0) buffer[0] = '\0';
    return (text_sink){.buffer = buffer, .capacity = capacity};
}

static void put_character(text_sink *out, char character) {
    if (out->stream) {
        if (!out->stream_error && putc(character, out->stream) == EOF)
            out->stream_error = errno ? errno : EIO;
    } else if (out->length + 1 < out->capacity) {
        out->buffer[out->length] = character;
        out->buffer[out->length + 1] = '\0';
    }
    out->length++;
}

void text_put(text_sink *out, const char *text) {
    for (; *text; text++) put_character(out, *text);
}

void text_put_signed(text_sink *out, int64_t value) {
    if (value < 0) put_character(out, '-');
    text_put_unsigned(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void text_put_unsigned(text_sink *out, uint64_t value) {
    if (value >= 10) text_put_unsigned(out, value / 10);
    put_character(out, (char)('0' + value % 10));
}

void text_repeat(text_sink *out, char character, int count) {
    for (int i = 0; i < count; i++) put_character(out, character);
}
