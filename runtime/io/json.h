/* Reading JSON, with YAJL. Nothing here depends on the host's locale or rounding mode. */
#ifndef RUNTIME_IO_JSON_H
#define RUNTIME_IO_JSON_H

#include "runtime/io/source.h"

enum { MAX_JSON_BYTES = 100000000 }; /* that of a safetensors header */

typedef enum { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } json_kind;

/* A document's values lie in one array, each followed by all that it contains. */
typedef struct {
    json_kind kind;
    uint32_t count;   /* of an array's or object's items */
    uint32_t span;    /* this value and all inside it */
    const char *key;  /* of an object's item */
    const char *text; /* of a string, decoded; of a number or bool, as written */
} json;

/* All zeros is an empty document. */
typedef struct {
    json *root; /* NULL if the text is no JSON */
    char *strings;
    char problem[128]; /* then: where and why */
} json_document;

/* Parse all that is left of `from`, or a string. Text that is no JSON is not a failure. json_free
 * follows either way. */
tn_status read_json(source *from, json_document *document);
tn_status parse_json(const place *at, const char *text, json_document *document);
void json_free(json_document *document);

/* The functions below take NULL as a value of no kind. */

static inline bool json_is(const json *value, json_kind kind) {
    return value && value->kind == kind;
}

#define FOR_EACH_JSON(item, container)                                                             \
    for (const json *(item) = (container) + 1; (item) < (container) + (container)->span;           \
         (item) += (item)->span)

/* An object's item, found in linear time. NULL if the key is absent or repeated. */
const json *json_field(const json *object, const char *key);

/* NULL unless it is a string. */
const char *json_string(const json *value);

/* Whether it is an integer that fits. */
bool json_integer(const json *value, int64_t *integer);

/* An integer from 0 to INT64_MAX; -1 for anything else. */
int64_t json_size(const json *value);

/* The nearest f32 to a number; NaN for anything else. */
float json_float(const json *value);

#endif
