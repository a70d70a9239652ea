/* What a file format provides, and what it is given. */
#ifndef RUNTIME_IO_FORMAT_H
#define RUNTIME_IO_FORMAT_H

#include <stdio.h>

#include "runtime/io/input.h"
#include "runtime/io/names.h"

typedef struct file_format file_format;

struct tn_bundle {
    const file_format *format;
    input file;
    name_list names;
    dictionary metadata, own_metadata; /* the second has the keys that Tenon reserves */
    void *state;                       /* the format's own */
};

typedef enum { BY_COPY, BY_MAPPING } loading;

/* The arguments of a save, checked: no NULL, no repeated name, and only dense or packed tensors. */
typedef struct {
    const char *const *names;
    tn_tensor *const *tensors;
    size_t count;
    const char *const *keys, *const *values;
    size_t metadata_count;
    const char *manifest; /* of a checkpoint, or NULL */
} contents;

struct file_format {
    const char *extension;
    bool has_names, has_metadata;
    bool (*holds)(tn_dtype dtype);
    /* Fills in the names, the metadata and the state. `close` follows even if it fails. */
    tn_status (*open)(const place *at, tn_bundle *bundle);
    tn_tensor *(*get)(const place *at, const tn_bundle *bundle, size_t index, loading how);
    void (*close)(void *state);
    tn_status (*write)(const place *at, FILE *file, const contents *saved);
};

/* The last can only be read. */
extern const file_format npy_format, npz_format, safetensors_format, sharded_format;

bool has_extension(const char *path, const file_format *format);

/* The format that the path's extension names, or NULL after an error. */
const file_format *format_to_write(const place *at);
const file_format *format_to_read(const place *at);

/* For a format's `open`. */
tn_status add_metadata(const place *at, tn_bundle *bundle, const char *key, const char *value);

/* An entry by its index, once it is sure that the file has not changed. */
tn_tensor *load_tensor(const char *function, const tn_bundle *bundle, size_t index, loading how);

/* tn_bundle_load and tn_save_with_metadata, in the name of any function. */
tn_bundle *open_bundle(const place *at);
tn_status save_contents(const place *at, const contents *saved);

/* Fails for NULL, and for a layout that no file holds. */
tn_status check_stored_tensor(const place *at, tn_tensor *x);

#endif
