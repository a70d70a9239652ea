/* Tenon's own metadata about one entry of a safetensors file: a string of JSON with a version,
 * under the key "tenon.<topic>.<the entry's name>". */
#ifndef RUNTIME_IO_NOTES_H
#define RUNTIME_IO_NOTES_H

#include "runtime/io/format.h"
#include "runtime/io/json.h"
#include "runtime/io/json_writer.h"

typedef struct {
    const char *name;        /* in the key */
    const char *description; /* in messages */
    int version;
} note_topic;

/* Between these two, the caller adds its fields to `note`. The second adds it to the open object of
 * `metadata`, for the entry at `at`. */
void note_begin(const note_topic *topic, json_writer *note);
tn_status note_end(const place *at, const note_topic *topic, json_writer *note,
                   json_writer *metadata);

/* Makes a new tensor of a stored one and its note, or gives NULL after an error. */
typedef tn_tensor *note_fn(const place *at, tn_tensor *stored, const json *note);

/* Takes over `x`, which may be NULL. Gives it back if the entry has no note on the topic, and
 * otherwise what `make` makes of it. */
tn_tensor *apply_note(const place *at, const note_topic *topic, const tn_bundle *bundle,
                      tn_tensor *x, note_fn *make);

#endif
