/* Writing compact JSON, with YAJL. A failure is remembered, and reported at the end. */
#ifndef RUNTIME_IO_JSON_WRITER_H
#define RUNTIME_IO_JSON_WRITER_H

#include <yajl/yajl_gen.h>

#include "runtime/io/report.h"

/* It must not move between json_begin and json_end. */
typedef struct {
    yajl_gen yajl;
    char *text;
    size_t length, capacity;
    bool has_failed;
    size_t state_bytes;
    _Alignas(max_align_t) char state[4096]; /* YAJL's, which takes under 1 KiB */
} json_writer;

/* Opens the outermost object. */
void json_begin(json_writer *out);

/* Closes it. Gives text to `free`, or NULL after an error. */
char *json_end(const place *at, json_writer *out);

/* In place of json_end. */
void json_abandon(json_writer *out);

/* Each of these adds an item: to an object under `key`, or to an array if that is NULL. Strings
 * have passed check_text. */
void json_put_string(json_writer *out, const char *key, const char *text);
void json_put_integer(json_writer *out, const char *key, int64_t value);
void json_put_integers(json_writer *out, const char *key, const int64_t *values, int64_t count);
void json_put_float(json_writer *out, const char *key, float value);
void json_open_object(json_writer *out, const char *key);
void json_open_array(json_writer *out, const char *key);

void json_close_object(json_writer *out);
void json_close_array(json_writer *out);

#endif
