/* .npy: a header, and then one array. As in NumPy, any bytes after it are ignored. */
#include <stdlib.h>
#include <string.h>

#include "runtime/io/format.h"
#include "runtime/io/npy_header.h"
#include "runtime/io/pieces.h"

typedef struct {
    array described;
    uint64_t data_offset;
} npy_state;

static tn_status open_npy(const place *at, tn_bundle *bundle) {
    npy_state *state = bundle->state = malloc(sizeof *state);
    if (!state) return report_no_memory(at);
    source from = file_source(at, &bundle->file, 0, bundle->file.bytes);
    const tn_status status = read_npy_header(&from, &state->described);
    if (status) return status;
    state->data_offset = from.position;
    const char *name = basename(at->path);
    return names_add_start(at, &bundle->names, name, strlen(name) - strlen(npy_format.extension));
}

/* Never a mapping, since numpy.save rewrites a file in place. */
static tn_tensor *get_npy(const place *at, const tn_bundle *bundle, size_t index, loading how) {
    (void)index, (void)how;
    const npy_state *state = bundle->state;
    source from = file_source(at, &bundle->file, state->data_offset, bundle->file.bytes);
    return read_array(&from, &state->described);
}

static tn_status write_npy(const place *at, FILE *file, const contents *saved) {
    char header[NPY_HEADER_CAPACITY];
    const size_t length = format_npy_header(saved->tensors[0], header);
    const tn_status status = write_bytes(at, file, header, length);
    return status ? status : write_tensor(at, file, saved->tensors[0]);
}

const file_format npy_format = {.extension = ".npy",
                                .holds = npy_holds,
                                .open = open_npy,
                                .get = get_npy,
                                .close = free,
                                .write = write_npy};
