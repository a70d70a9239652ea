#ifndef RUNTIME_IO_JSON_H
#define RUNTIME_IO_JSON_H

#include <jansson.h>
#include <stdlib.h>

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
