#include "runtime/io/json_writer.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/io/text.h"

/* YAJL does not check its allocations. A generator that prints through a callback allocates only
 * its own state, which therefore comes from the writer itself. */
static void *allocate(void *context, size_t bytes) {
    json_writer *out = context;
    if (bytes > sizeof out->state - out->state_bytes) return NULL;
    void *block = out->state + out->state_bytes;
    out->state_bytes +=
        (bytes + sizeof(max_align_t) - 1) / sizeof(max_align_t) * sizeof(max_align_t);
    return block;
}

static void *never_resize(void *context, void *block, size_t bytes) {
    (void)context, (void)block, (void)bytes;
    return NULL;
}

static void never_release(void *context, void *block) { (void)context, (void)block; }

static void append(void *context, const char *text, size_t length) {
    json_writer *out = context;
    if (!out->has_failed && out->length + length >= out->capacity) {
        out->capacity = 2 * (out->length + length) + 256;
        char *grown = realloc(out->text, out->capacity);
        if (grown) out->text = grown;
        out->has_failed = !grown;
    }
    if (out->has_failed) return;
    memcpy(out->text + out->length, text, length);
    out->length += length;
    out->text[out->length] = '\0';
}

void json_begin(json_writer *out) {
    *out = (json_writer){0};
    out->yajl = yajl_gen_alloc(&(yajl_alloc_funcs){allocate, never_resize, never_release, out});
    yajl_gen_config(out->yajl, yajl_gen_print_callback, append, out);
    yajl_gen_map_open(out->yajl);
}

char *json_end(const place *at, json_writer *out) {
    yajl_gen_map_close(out->yajl);
    if (!out->has_failed) return out->text;
    json_abandon(out);
    return REFUSE(at, TN_ERROR_MEMORY, "out of memory");
}

void json_abandon(json_writer *out) { free(out->text); }

static void put_text_with_nuls(json_writer *out, const char *text) {
    unsigned char *decoded = malloc(strlen(text));
    size_t length = 0;
    for (const char *next = text; decoded && *next; length++) {
        const bool is_nul = starts_with(next, ENCODED_NUL);
        decoded[length] = is_nul ? 0 : (unsigned char)*next;
        next += is_nul ? strlen(ENCODED_NUL) : 1;
    }
    if (decoded) yajl_gen_string(out->yajl, decoded, length);
    out->has_failed |= !decoded;
    free(decoded);
}

/* A key or a string; nothing for NULL. */
static void put_text(json_writer *out, const char *text) {
    if (text && strstr(text, ENCODED_NUL))
        put_text_with_nuls(out, text);
    else if (text)
        yajl_gen_string(out->yajl, (const unsigned char *)text, strlen(text));
}

void json_put_string(json_writer *out, const char *key, const char *text) {
    put_text(out, key);
    put_text(out, text);
}

void json_put_integer(json_writer *out, const char *key, int64_t value) {
    put_text(out, key);
    yajl_gen_integer(out->yajl, value);
}

void json_put_integers(json_writer *out, const char *key, const int64_t *values, int64_t count) {
    json_open_array(out, key);
    for (int64_t i = 0; i < count; i++) yajl_gen_integer(out->yajl, values[i]);
    json_close_array(out);
}

/* With 17 digits, a reader that parses to f64 also gets the exact value. */
void json_put_float(json_writer *out, const char *key, float value) {
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    out->has_failed |= !plain;
    if (!plain) return;
    char digits[32];
    const locale_t hosts = uselocale(plain);
    const int length = snprintf(digits, sizeof digits, "%.17g", (double)value);
    uselocale(hosts);
    freelocale(plain);
    put_text(out, key);
    yajl_gen_number(out->yajl, digits, (size_t)length);
}

void json_open_object(json_writer *out, const char *key) {
    put_text(out, key);
    yajl_gen_map_open(out->yajl);
}

void json_open_array(json_writer *out, const char *key) {
    put_text(out, key);
    yajl_gen_array_open(out->yajl);
}

void json_close_object(json_writer *out) { yajl_gen_map_close(out->yajl); }
void json_close_array(json_writer *out) { yajl_gen_array_close(out->yajl); }
