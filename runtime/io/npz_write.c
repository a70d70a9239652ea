/* libzip pulls each member's bytes from one callback, and pushes the archive into another. Its own
 * way of replacing a file neither syncs nor follows links. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/io/npy_header.h"
#include "runtime/io/npz.h"
#include "runtime/io/pieces.h"

enum {
    MAX_NAME_BYTES = UINT16_MAX - (sizeof ".npy" - 1),
    DOS_1980_01_01 = 1 << 5 | 1, /* a fixed date, so that equal tensors give equal files */
    MEMBER_MODE = 0100644,
};

typedef struct {
    const place *at;
    FILE *file;
    tn_status status; /* of a failure that a callback has reported */
    zip_error_t error;
} zip_output;

typedef struct {
    zip_output *output;
    pieces data;
    piece unread;
    char header[NPY_HEADER_CAPACITY];
    size_t header_bytes;
} zip_member;

static zip_int64_t abandon(zip_output *output, tn_status status) {
    output->status = status;
    zip_error_set(&output->error, ZIP_ER_WRITE, EIO);
    return -1;
}

static zip_int64_t seek_output(zip_output *output, const zip_source_args_seek_t *to) {
    if (fseeko(output->file, to->offset, to->whence) == 0) return 0;
    return abandon(output, report_errno(output->at, "write"));
}

/* An archive that does not exist yet. libzip wants the commands for reading declared all the same.
 */
static zip_int64_t serve_output(void *user, void *data, zip_uint64_t bytes,
                                zip_source_cmd_t command) {
    zip_output *output = user;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&output->error, data, bytes);
    case ZIP_SOURCE_STAT: zip_error_set(&output->error, ZIP_ER_READ, ENOENT); return -1;
    case ZIP_SOURCE_SEEK_WRITE: return seek_output(output, data);
    case ZIP_SOURCE_TELL_WRITE: return ftello(output->file);
    case ZIP_SOURCE_WRITE: {
        if (output->status) return -1;
        const tn_status status = write_bytes(output->at, output->file, data, bytes);
        return status ? abandon(output, status) : (zip_int64_t)bytes;
    }
    default: return 0;
    }
}

static zip_int64_t read_member(zip_member *member, void *buffer, size_t bytes) {
    piece *unread = &member->unread;
    if (unread->bytes == 0) {
        const tn_status status = next_piece(member->output->at, &member->data, unread);
        if (status) return abandon(member->output, status);
        if (unread->bytes == 0) return 0;
    }
    if (bytes > unread->bytes) bytes = unread->bytes;
    memcpy(buffer, unread->data, bytes);
    *unread = (piece){unread->data + bytes, unread->bytes - bytes};
    return (zip_int64_t)bytes;
}

static zip_int64_t serve_member(void *user, void *data, zip_uint64_t bytes,
                                zip_source_cmd_t command) {
    zip_member *member = user;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&member->output->error, data, bytes);
    case ZIP_SOURCE_STAT: { /* by the size, libzip decides on zip64 */
        zip_stat_t *facts = data;
        facts->size = member->header_bytes + bytes_of(member->data.x);
        facts->valid |= ZIP_STAT_SIZE;
        return sizeof *facts;
    }
    case ZIP_SOURCE_OPEN:
        member->unread = (piece){member->header, member->header_bytes};
        member->data.elements_done = 0;
        return 0;
    case ZIP_SOURCE_READ: return read_member(member, data, bytes);
    case ZIP_SOURCE_CLOSE:
    case ZIP_SOURCE_FREE: pieces_end(&member->data); return 0;
    default: return 0;
    }
}

static tn_status add_member(const place *at, zip_t *archive, zip_member *member) {
    if (strlen(at->entry) > MAX_NAME_BYTES)
        return report(at, TN_ERROR_ARGUMENT, "the name is past the limit of %d bytes",
                      MAX_NAME_BYTES);
    char *name;
    if (asprintf(&name, "%s%s", at->entry, npy_format.extension) < 0) return report_no_memory(at);
    zip_source_t *bytes = zip_source_function(archive, serve_member, member);
    const zip_int64_t added = bytes ? zip_file_add(archive, name, bytes, ZIP_FL_ENC_UTF_8) : -1;
    free(name);
    if (added < 0) {
        zip_source_free(bytes);
        return report_zip(at, "use a name that is not printable UTF-8", zip_get_error(archive),
                          TN_ERROR_ARGUMENT);
    }
    const zip_uint64_t index = (zip_uint64_t)added;
    if (zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) ||
        zip_file_set_dostime(archive, index, 0, DOS_1980_01_01, 0) ||
        zip_file_set_external_attributes(archive, index, 0, ZIP_OPSYS_UNIX,
                                         (zip_uint32_t)MEMBER_MODE << 16))
        return report_zip(at, "write", zip_get_error(archive), TN_ERROR_IO);
    return TN_OK;
}

static tn_status write_archive(zip_output *output, zip_member *members, const contents *saved) {
    errno = 0;
    zip_source_t *sink = zip_source_function_create(serve_output, output, &output->error);
    zip_t *archive = sink ? zip_open_from_source(sink, ZIP_CREATE, &output->error) : NULL;
    if (!archive) {
        zip_source_free(sink);
        return report_zip(output->at, "write", &output->error, TN_ERROR_IO);
    }
    tn_status status = TN_OK;
    for (size_t i = 0; i < saved->count && !status; i++) {
        const place entry = entry_of(output->at, saved->names[i]);
        members[i] = (zip_member){.output = output, .data.x = saved->tensors[i]};
        members[i].header_bytes = format_npy_header(saved->tensors[i], members[i].header);
        status = add_member(&entry, archive, &members[i]);
    }
    if (!status && zip_close(archive) == 0) return output->status;
    if (!status) status = output->status;
    if (!status) status = report_zip(output->at, "write", zip_get_error(archive), TN_ERROR_IO);
    zip_discard(archive);
    return status;
}

tn_status write_npz(const place *at, FILE *file, const contents *saved) {
    /* libzip writes nothing for an archive without members, which is an end record alone. */
    static const char end_record[22] = "PK\5\6";
    if (saved->count == 0) return write_bytes(at, file, end_record, sizeof end_record);

    zip_member *members = calloc(saved->count, sizeof *members);
    if (!members) return report_no_memory(at);
    zip_output output = {.at = at, .file = file};
    zip_error_init(&output.error);
    const tn_status status = write_archive(&output, members, saved);
    zip_error_fini(&output.error);
    free(members);
    return status;
}
