/* A checkpoint's manifest: the JSON that says which optimizer has which parameters, with the
 * checksum of each entry. docs/files.md has the layout. */
#ifndef RUNTIME_IO_MANIFEST_H
#define RUNTIME_IO_MANIFEST_H

#include "runtime/io/checkpoint.h"
#include "runtime/io/json.h"

/* Text to `free`, or NULL after an error. */
char *manifest_text(const place *at, const tn_checkpoint *run, const entry_list *list);

/* All zeros is the lack of one. */
typedef struct {
    const char *text;
    json_document document;
    int64_t version;
    const json *optimizers, *sums;
    name_list summed; /* the keys of `sums` */
} manifest;

/* `text` must outlive it. manifest_free follows even if this fails. */
tn_status read_manifest(const place *at, const char *text, manifest *saved);
void manifest_free(manifest *saved);

/* Fails unless the run's optimizers, if it has any, are of the saved kinds, and have the same parts
 * of the same tensors as their parameters. */
tn_status match_optimizers(const place *at, const manifest *saved, const tn_checkpoint *run,
                           const entry_list *list);

/* The CRC-32 that an entry was saved with, or -1. */
int64_t saved_checksum(const manifest *saved, const char *name);

#endif
