#include "runtime/io/json.h"

#include <errno.h>
#include <fenv.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "runtime/io/text.h"

enum { MAX_DEPTH = 128, MAX_BLOCKS = 16 };

typedef struct {
    json *values;
    size_t count, capacity;
    size_t open[MAX_DEPTH], depth; /* the containers that have not ended yet */
    const char *key;               /* of the value to come */
    char *next_string;
    void *blocks[MAX_BLOCKS]; /* YAJL's: its state, and a few buffers */
    jmp_buf out_of_memory;
} parser;

/* YAJL does not check its allocations, but takes an allocator for each parser. This one lists the
 * blocks, and jumps out of the parser instead of returning NULL. */

static void **find_block(parser *p, const void *block) {
    for (size_t i = 0; i < MAX_BLOCKS; i++)
        if (p->blocks[i] == block) return &p->blocks[i];
    longjmp(p->out_of_memory, 1);
}

static void *resize(void *context, void *block, size_t bytes) {
    parser *p = context;
    void **listed = find_block(p, block), *resized = realloc(block, bytes);
    if (!resized) longjmp(p->out_of_memory, 1);
    return *listed = resized;
}

static void *allocate(void *context, size_t bytes) { return resize(context, NULL, bytes); }

static void release(void *context, void *block) {
    *find_block(context, block) = NULL;
    free(block);
}

/* Building the document. */

/* There is always room: with its NUL, no token outgrows its source and the byte after that. */
static const char *keep_text(parser *p, const char *text, size_t length) {
    const char *kept = p->next_string;
    for (size_t i = 0; i < length; i++) {
        if (text[i])
            *p->next_string++ = text[i];
        else
            p->next_string = stpcpy(p->next_string, ENCODED_NUL);
    }
    *p->next_string++ = '\0';
    return kept;
}

static int add_value(parser *p, json_kind kind, const char *text) {
    if (p->count == p->capacity) {
        p->capacity = 2 * p->capacity + 64;
        json *grown = reallocarray(p->values, p->capacity, sizeof *grown);
        if (!grown) longjmp(p->out_of_memory, 1);
        p->values = grown;
    }
    if (p->depth) p->values[p->open[p->depth - 1]].count++;
    p->values[p->count++] = (json){kind, 0, 1, p->key, text};
    p->key = NULL;
    return true;
}

static int on_null(void *p) { return add_value(p, JSON_NULL, NULL); }
static int on_bool(void *p, int value) { return add_value(p, JSON_BOOL, value ? "true" : "false"); }

static int on_number(void *p, const char *text, size_t length) {
    return add_value(p, JSON_NUMBER, keep_text(p, text, length));
}

static int on_string(void *p, const unsigned char *text, size_t length) {
    return add_value(p, JSON_STRING, keep_text(p, (const char *)text, length));
}

static int on_key(void *context, const unsigned char *text, size_t length) {
    parser *p = context;
    p->key = keep_text(p, (const char *)text, length);
    return true;
}

static int open_container(parser *p, json_kind kind) {
    if (p->depth == MAX_DEPTH) return false;
    add_value(p, kind, NULL);
    p->open[p->depth++] = p->count - 1;
    return true;
}

static int on_object(void *p) { return open_container(p, JSON_OBJECT); }
static int on_array(void *p) { return open_container(p, JSON_ARRAY); }

static int on_end(void *context) {
    parser *p = context;
    const size_t first = p->open[--p->depth];
    p->values[first].span = (uint32_t)(p->count - first);
    return true;
}

static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                         .yajl_boolean = on_bool,
                                         .yajl_number = on_number,
                                         .yajl_string = on_string,
                                         .yajl_start_map = on_object,
                                         .yajl_map_key = on_key,
                                         .yajl_end_map = on_end,
                                         .yajl_start_array = on_array,
                                         .yajl_end_array = on_end};

static void note_problem(json_document *document, size_t position, const char *why) {
    (void)snprintf(document->problem, sizeof document->problem, "at its byte %zu: %.*s", position,
                   (int)strcspn(why, "\n"), why);
}

/* Whether `text` starts with the escape of a surrogate whose second digit is one of `digits`. */
static bool is_surrogate(const char *text, const char *digits) {
    return (starts_with(text, "\\ud") || starts_with(text, "\\uD")) && text[3] &&
           strchr(digits, text[3]) && text[4] && text[5];
}

/* YAJL would alter these without a word: malformed UTF-8, and half of a surrogate pair. */
static bool is_unicode(const char *text, size_t length, json_document *document) {
    enum { ESCAPE_BYTES = sizeof "\\u0000" - 1 };
    const size_t valid = utf8_prefix(text, length);
    if (valid < length) return note_problem(document, valid, "it is not UTF-8"), false;
    for (const char *next = text; (next = strchr(next, '\\')) && next[1]; next += 2) {
        if (is_surrogate(next, "89abAB") && is_surrogate(next + ESCAPE_BYTES, "cdefCDEF"))
            next += ESCAPE_BYTES;
        else if (is_surrogate(next, "89abcdefABCDEF"))
            return note_problem(document, (size_t)(next - text), "a lone surrogate"), false;
    }
    return true;
}

static void run_parser(parser *p, const char *text, size_t length, json_document *document) {
    yajl_handle yajl = yajl_alloc(&callbacks, &(yajl_alloc_funcs){allocate, resize, release, p}, p);
    yajl_status status = yajl_parse(yajl, (const unsigned char *)text, length);
    const size_t position = yajl_get_bytes_consumed(yajl);
    if (status == yajl_status_ok) status = yajl_complete_parse(yajl);
    if (status == yajl_status_ok) {
        document->root = p->values;
        p->values = NULL;
    } else if (status == yajl_status_client_canceled) {
        note_problem(document, position, "it is nested past the limit of 128 levels");
    } else {
        note_problem(document, position, (const char *)yajl_get_error(yajl, false, NULL, 0));
    }
}

static bool parse_within_memory(parser *p, const char *text, size_t length,
                                json_document *document) {
    if (setjmp(p->out_of_memory)) return false;
    run_parser(p, text, length, document);
    return true;
}

/* A NUL follows the text. */
static tn_status parse(const place *at, const char *text, size_t length, json_document *document) {
    *document = (json_document){.strings = malloc(length + 1)};
    if (!document->strings) return report_no_memory(at);
    if (!is_unicode(text, length, document)) return TN_OK;
    parser p = {.next_string = document->strings};
    const bool had_memory = parse_within_memory(&p, text, length, document);
    for (size_t i = 0; i < MAX_BLOCKS; i++) free(p.blocks[i]);
    free(p.values);
    return had_memory ? TN_OK : report_no_memory(at);
}

tn_status parse_json(const place *at, const char *text, json_document *document) {
    return parse(at, text, strlen(text), document);
}

tn_status read_json(source *from, json_document *document) {
    const uint64_t length = from->end - from->position;
    *document = (json_document){0};
    if (length > MAX_JSON_BYTES)
        return report(from->at, TN_ERROR_FORMAT,
                      "%" PRIu64 " bytes of JSON are past the limit of %d", length, MAX_JSON_BYTES);
    char *text = calloc(length + 1, 1);
    if (!text) return report_no_memory(from->at);
    tn_status status = source_read(from, text, length, "the header");
    if (!status) status = parse(from->at, text, length, document);
    free(text);
    return status;
}

void json_free(json_document *document) {
    free(document->root);
    free(document->strings);
}

const json *json_field(const json *object, const char *key) {
    const json *found = NULL;
    if (!json_is(object, JSON_OBJECT)) return NULL;
    FOR_EACH_JSON(item, object) {
        if (strcmp(item->key, key) != 0) continue;
        if (found) return NULL;
        found = item;
    }
    return found;
}

const char *json_string(const json *value) {
    return json_is(value, JSON_STRING) ? value->text : NULL;
}

bool json_integer(const json *value, int64_t *integer) {
    if (!json_is(value, JSON_NUMBER)) return false;
    char *end;
    errno = 0;
    *integer = strtoll(value->text, &end, 10);
    return !*end && !errno;
}

int64_t json_size(const json *value) {
    int64_t size;
    return json_integer(value, &size) && size >= 0 ? size : -1;
}

float json_float(const json *value) {
    const locale_t plain = json_is(value, JSON_NUMBER) ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
    if (!plain) return NAN;
    fenv_t hosts;
    fegetenv(&hosts);
    fesetenv(FE_DFL_ENV);
    const float number = strtof_l(value->text, NULL, plain);
    fesetenv(&hosts);
    freelocale(plain);
    return number;
}
