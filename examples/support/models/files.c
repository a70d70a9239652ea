#include "files.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <utf8proc.h>

enum { MAX_BYTES = FILE_MAX_MIB << 20, MAX_JSON_DEPTH = 200 };

static void *or_exit(void *memory) {
    if (memory) return memory;
    fputs("out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size) { return or_exit(calloc(count + 1, size)); }

void *reallocate(void *old, size_t count, size_t size) {
    return or_exit(count < SIZE_MAX / size ? realloc(old, (count + 1) * size) : NULL);
}

char *formatted(const char *format, ...) {
    va_list facts;
    va_start(facts, format);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, facts);
    va_end(facts);
    char *text = allocate(length, 1);
    va_start(facts, format);
    vsnprintf(text, length + 1, format, facts);
    va_end(facts);
    return text;
}

bool folder_has(const char *folder, const char *name) {
    char *path = formatted("%s/%s", folder, name);
    const bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

bool check_utf8(const char *origin, const char *bytes, size_t length) {
    int line = 1;
    for (size_t at = 0; at < length;) {
        int32_t c;
        const ssize_t used =
            utf8proc_iterate((const uint8_t *)bytes + at, (ssize_t)(length - at), &c);
        if (used < 1 || c == 0)
            return FAIL("%s: line %d is not UTF-8 text (byte 0x%02X); save it as UTF-8", origin,
                        line, (unsigned char)bytes[at]);
        line += c == '\n';
        at += (size_t)used;
    }
    return true;
}

/* Reads until the end, or until it is past the limit, so that a pipe will do. */
static char *read_stream(FILE *file, size_t *length) {
    char *bytes = NULL;
    *length = 0;
    for (size_t room = 1 << 16;; room = room < MAX_BYTES ? 2 * room : MAX_BYTES + 1) {
        bytes = reallocate(bytes, room, 1);
        *length += fread(bytes + *length, 1, room - *length, file);
        if (*length < room || *length > MAX_BYTES) return bytes;
    }
}

/* Returns the new length. */
static size_t make_plain(char *text, size_t length) {
    size_t kept = 0;
    for (size_t at = length >= 3 && !memcmp(text, "\xEF\xBB\xBF", 3) ? 3 : 0; at < length; at++) {
        const char c = text[at];
        if (c == '\r' && at + 1 < length && text[at + 1] == '\n') continue;
        text[kept++] = (char)(c == '\r' ? '\n' : c);
    }
    text[kept] = '\0';
    return kept;
}

char *read_text(const char *path) {
    FILE *file = fopen(path, "rb");
    size_t length = 0;
    char *text = file ? read_stream(file, &length) : NULL;
    const int error = !file || ferror(file) ? errno : 0;
    if (file) (void)fclose(file);
    if (error)
        tn_set_error(TN_ERROR_IO, "%s: %s", path, strerror(error));
    else if (length > MAX_BYTES)
        tn_set_error(TN_ERROR_FORMAT, "%s: larger than the limit of %d MiB", path, FILE_MAX_MIB);
    else if (check_utf8(path, text, make_plain(text, length)))
        return text;
    free(text);
    return NULL;
}

/* YAJL frees a tree by recursion, so a deep one would overflow the stack. */
static bool is_shallow(const char *json) {
    bool in_string = false;
    for (int depth = 0; *json; json++) {
        if (*json == '\\' && json[1])
            json++;
        else if (*json == '"')
            in_string = !in_string;
        else if (!in_string)
            depth += (*json == '[' || *json == '{') - (*json == ']' || *json == '}');
        if (depth > MAX_JSON_DEPTH) return false;
    }
    return true;
}

yajl_val read_json(const char *folder, const char *name) {
    char *path = formatted("%s/%s", folder, name), *text = read_text(path);
    char problem[256] = "it is nested too deeply";
    yajl_val json =
        text && is_shallow(text) ? yajl_tree_parse(text, problem, sizeof problem) : NULL;
    if (text && !YAJL_IS_OBJECT(json)) {
        tn_set_error(TN_ERROR_FORMAT, "%s: not a JSON object%s%.*s", path, json ? "" : ": ",
                     json ? 0 : (int)strcspn(problem, "\n"), problem);
        yajl_tree_free(json);
        json = NULL;
    }
    free(text);
    free(path);
    return json;
}

yajl_val member(yajl_val object, const char *key) {
    yajl_val value = yajl_tree_get(object, (const char *[]){key, NULL}, yajl_t_any);
    return YAJL_IS_NULL(value) ? NULL : value;
}

const char *text_member(yajl_val object, const char *key, const char *otherwise) {
    yajl_val value = member(object, key);
    return YAJL_IS_STRING(value) ? value->u.string : otherwise;
}

double number_member(yajl_val object, const char *key, double otherwise) {
    yajl_val value = member(object, key);
    return YAJL_IS_DOUBLE(value) ? YAJL_GET_DOUBLE(value) : otherwise;
}

bool flag_member(yajl_val object, const char *key, bool otherwise) {
    yajl_val value = member(object, key);
    return YAJL_IS_TRUE(value) || (otherwise && !YAJL_IS_FALSE(value));
}

size_t item_count(yajl_val array) { return YAJL_IS_ARRAY(array) ? array->u.array.len : 0; }

yajl_val item(yajl_val array, size_t index) {
    return index < item_count(array) ? array->u.array.values[index] : NULL;
}

int32_t index_value(yajl_val value) {
    const long long number = YAJL_IS_INTEGER(value) ? YAJL_GET_INTEGER(value) : -1;
    return number >= 0 && number <= 1 << 30 ? (int32_t)number : -1;
}
