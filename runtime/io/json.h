#ifndef RUNTIME_IO_JSON_H
#define RUNTIME_IO_JSON_H

#include <jansson.h>
#include <stdlib.h>

#include "runtime/io/source.h"

/* Parses all that is left of `from`. Text that is no JSON is not a failure: `value` is then NULL,
 * and `error` says why. */
tn_status read_json(const source *from, json_t **value, json_error_t *error);

/* Compact text to `free`, or NULL. json_dumps would use whatever allocator the host gave Jansson.
 */
static inline char *json_text(const json_t *value) {
    const size_t length = json_dumpb(value, NULL, 0, JSON_COMPACT);
    char *text = length ? calloc(length + 1, 1) : NULL;
    if (text && json_dumpb(value, text, length, JSON_COMPACT) == length) return text;
    free(text);
    return NULL;
}

#endif
