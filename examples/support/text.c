#include "text.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BYTES = TEXT_MAX_MIB << 20, CODE_POINTS = 0x110000, BYTE_ORDER_MARK = 0xFEFF };

static bool complain(const char *path, const char *format, ...) {
    va_list facts;
    va_start(facts, format);
    fprintf(stderr, "%s: ", path);
    vfprintf(stderr, format, facts);
    fputc('\n', stderr);
    va_end(facts);
    return false;
}

/* `bytes` has room for one more than the limit. */
static bool read_file(const char *path, char *bytes, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file) return complain(path, "%s", strerror(errno));
    *size = fread(bytes, 1, MAX_BYTES + 1, file);
    const int error = ferror(file) ? errno : 0;
    (void)fclose(file);
    if (error) return complain(path, "%s", strerror(error));
    return *size <= MAX_BYTES || complain(path, "larger than the limit of %d MiB", TEXT_MAX_MIB);
}

static bool tokenize(const char *path, const char *bytes, size_t size, int32_t *tokens, text *t) {
    static uint16_t place[CODE_POINTS]; /* in the alphabet, from 1 */
    memset(place, 0, sizeof place);
    mbstate_t state = {0};
    wchar_t previous = 0;
    int line = 1;
    for (size_t at = 0, used = 0; at < size; at += used) {
        wchar_t c;
        used = mbrtowc(&c, bytes + at, size - at, &state);
        if (used == 0 || used > size - at || c >= CODE_POINTS)
            return complain(path, "line %d is not UTF-8 text (byte 0x%02X); save it as UTF-8", line,
                            (unsigned char)bytes[at]);
        const bool skipped = c == BYTE_ORDER_MARK || (c == L'\n' && previous == L'\r');
        previous = c;
        if (skipped) continue;
        if (c == L'\r') c = L'\n';
        line += c == L'\n';
        if (!place[c]) {
            if (t->alphabet_size == TEXT_MAX_ALPHABET)
                return complain(path, "more than %d different characters", TEXT_MAX_ALPHABET);
            t->alphabet[t->alphabet_size++] = c;
            place[c] = (uint16_t)t->alphabet_size;
        }
        tokens[t->length++] = place[c] - 1;
    }
    return true;
}

bool text_load(const char *path, int64_t least_length, text *loaded) {
    if (!setlocale(LC_CTYPE, "C.UTF-8")) return complain(path, "the locale C.UTF-8 is missing");
    loaded->length = loaded->alphabet_size = 0;
    size_t size = 0;
    char *bytes = malloc(MAX_BYTES + 1);
    bool ok = bytes ? read_file(path, bytes, &size) : complain(path, "out of memory");
    int32_t *tokens = ok ? malloc((size + 1) * sizeof *tokens) : NULL;
    if (ok)
        ok = tokens ? tokenize(path, bytes, size, tokens, loaded) : complain(path, "out of memory");
    free(bytes);
    if (ok && loaded->length < least_length)
        ok = complain(path, "%s: it has %d characters, and needs at least %d",
                      loaded->length ? "too short" : "empty", (int)loaded->length,
                      (int)least_length);
    loaded->tokens =
        ok ? tn_wrap(TN_I32, TN_SHAPE(loaded->length), NULL, tokens, free, tokens) : NULL;
    if (loaded->tokens) return true;
    free(tokens);
    return ok && complain(path, "%s", tn_error_message());
}
