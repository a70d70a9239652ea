#include "runtime/io/text.h"

#include <string.h>

/* The length of the character at `next`, or 0 if it is cut off, too long for its value, a surrogate
 * or past U+10FFFF. */
static size_t character_bytes(const unsigned char *next, size_t left) {
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (*next < 0x80) return 1;
    const size_t bytes = *next >= 0xF0 ? 4 : *next >= 0xE0 ? 3 : 2;
    if (*next < 0xC0 || *next >= 0xF8 || bytes > left) return 0;
    uint32_t code = *next & (0x7FU >> bytes);
    for (size_t i = 1; i < bytes; i++) {
        if ((next[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (next[i] & 0x3FU);
    }
    const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < smallest[bytes] || code > 0x10FFFF || is_surrogate ? 0 : bytes;
}

size_t utf8_prefix(const char *text, size_t length) {
    size_t done = 0;
    for (size_t bytes = 1; bytes && done < length; done += bytes)
        bytes = character_bytes((const unsigned char *)text + done, length - done);
    return done;
}

tn_status check_text(const place *at, const char *what, const char *text) {
    const char *end = text + strlen(text);
    for (const char *next = text;; next += strlen(ENCODED_NUL)) {
        next += utf8_prefix(next, (size_t)(end - next));
        if (next == end) return TN_OK;
        if (!starts_with(next, ENCODED_NUL))
            return report(at, TN_ERROR_ARGUMENT, "the %s '%.160s' is not UTF-8", what, text);
    }
}

bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
