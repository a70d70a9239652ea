#include "runtime/io/npz.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/io/npy_header.h"
#include "runtime/io/zip_extent.h"

enum { MAX_DEFLATE_RATIO = 1032 }; /* at best, two bits stand for 258 bytes */

/* What libzip sees of the file: the one archive, with positions counted from its start. */
typedef struct {
    const input *file;
    zip_extent extent;
    zip_uint64_t position;
    zip_uint64_t hidden_bytes; /* at the start, which read as zeros */
    zip_error_t error;
} zip_input;

typedef struct {
    zip_uint64_t index; /* in the archive, which may also list folders */
    bool has_extension;
    size_t entry_number; /* of its name in the bundle, from 1; 0 until it has one */
} listed_member;

typedef struct {
    zip_input input;
    zip_t *archive;
    pthread_mutex_t lock;   /* libzip's archives are not thread-safe */
    listed_member *members; /* of each entry */
} npz_state;

tn_status report_zip(const place *at, const char *action, zip_error_t *error, tn_status otherwise) {
    /* libzip gives an impossible offset an errno too, but only reads reach the system. */
    const bool from_system =
        zip_error_code_zip(error) == ZIP_ER_READ && zip_error_code_system(error);
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY || errno == ENOMEM) return report_no_memory(at);
    return report(at, from_system ? TN_ERROR_IO : otherwise, "cannot %s: %s", action,
                  zip_error_strerror(error));
}

static zip_int64_t read_input(zip_input *in, char *data, zip_uint64_t bytes) {
    const uint64_t left = in->extent.bytes - in->position;
    const ssize_t got =
        input_read(in->file, data, bytes < left ? bytes : left, in->extent.start + in->position);
    if (got < 0) {
        zip_error_set(&in->error, ZIP_ER_READ, errno);
        return -1;
    }
    const uint64_t hidden = in->position < in->hidden_bytes ? in->hidden_bytes - in->position : 0;
    if (hidden) memset(data, 0, hidden < (uint64_t)got ? hidden : (uint64_t)got);
    in->position += (uint64_t)got;
    return got;
}

static zip_int64_t serve_input(void *user, void *data, zip_uint64_t bytes,
                               zip_source_cmd_t command) {
    zip_input *in = user;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&in->error, data, bytes);
    case ZIP_SOURCE_TELL: return (zip_int64_t)in->position;
    case ZIP_SOURCE_STAT: {
        zip_stat_t *facts = data;
        facts->size = in->extent.bytes;
        facts->valid |= ZIP_STAT_SIZE;
        return sizeof *facts;
    }
    case ZIP_SOURCE_SEEK: {
        const zip_int64_t target =
            zip_source_seek_compute_offset(in->position, in->extent.bytes, data, bytes, &in->error);
        if (target < 0) return -1;
        in->position = (zip_uint64_t)target;
        return 0;
    }
    case ZIP_SOURCE_READ: return read_input(in, data, bytes);
    default: return 0;
    }
}

/* Among several end records near the end of a file, libzip prefers that of the largest archive, and
 * NumPy takes the last. So all before the index is hidden while libzip looks. */
static tn_status open_archive(const place *at, const tn_bundle *bundle, npz_state *state) {
    state->input.file = &bundle->file;
    if (find_last_archive(at, &bundle->file, &state->input.extent)) return tn_error_code();
    state->input.hidden_bytes = state->input.extent.index_offset;
    zip_error_init(&state->input.error);
    zip_error_t error;
    zip_error_init(&error);
    errno = 0;
    zip_source_t *whole = zip_source_function_create(serve_input, &state->input, &error);
    if (whole) state->archive = zip_open_from_source(whole, ZIP_RDONLY, &error);
    tn_status status = TN_OK;
    if (!state->archive) {
        status = report_zip(at, "read the index of a truncated or damaged archive", &error,
                            TN_ERROR_FORMAT);
        zip_source_free(whole);
    }
    zip_error_fini(&error);
    state->input.hidden_bytes = 0;
    return status;
}

static size_t length_without(const char *name, const char *suffix) {
    const size_t length = strlen(name), cut = strlen(suffix);
    return length >= cut && strcmp(name + length - cut, suffix) == 0 ? length - cut : length;
}

/* As the format has it, a name is UTF-8 if it is flagged so, and otherwise code page 437. libzip
 * turns that page's control characters into pictures, which Python does not. */
static const char *member_name(const place *at, zip_t *archive, zip_uint64_t index) {
    const char *raw = zip_get_name(archive, index, ZIP_FL_ENC_RAW);
    bool has_control = false, is_ascii = true;
    for (const char *next = raw; next && *next; next++) {
        has_control |= (unsigned char)*next < ' ' || *next == 0x7F;
        is_ascii &= (unsigned char)*next < 0x80;
    }
    const char *name = is_ascii ? raw : zip_get_name(archive, index, ZIP_FL_ENC_STRICT);
    if (!name)
        return (void)report_zip(at, "read a name", zip_get_error(archive), TN_ERROR_FORMAT), NULL;
    if (!has_control || strcmp(name, raw) == 0) return name;
    return REFUSE(at, TN_ERROR_FORMAT, "the name '%.160s' is not UTF-8, and has control characters",
                  name);
}

/* Lists the members that are no folders, and readies the list for searches. */
static tn_status list_members(const place *at, zip_t *archive, name_list *names,
                              listed_member *members) {
    const zip_uint64_t count = (zip_uint64_t)zip_get_num_entries(archive, 0);
    for (zip_uint64_t i = 0; i < count; i++) {
        const char *name = member_name(at, archive, i);
        if (!name) return tn_error_code();
        if (length_without(name, "/") < strlen(name)) continue;
        const size_t length = length_without(name, npy_format.extension);
        members[names->count] = (listed_member){.index = i, .has_extension = name[length] != '\0'};
        if (names_add_start(at, names, name, length)) return TN_ERROR_MEMORY;
    }
    return names_sort_with_repeats(at, names);
}

/* As in NumPy, a repeated name means its last member, but "x" goes before "x.npy". */
static tn_status choose_members(const place *at, const name_list *names, listed_member *members,
                                tn_bundle *bundle) {
    listed_member *chosen = ((npz_state *)bundle->state)->members;
    for (size_t i = 0; i < names->count; i++) {
        size_t *entry = &members[names_find(names, names->at[i])].entry_number;
        if (!*entry) {
            if (names_add(at, &bundle->names, names->at[i])) return TN_ERROR_MEMORY;
            *entry = bundle->names.count;
        } else if (members[i].has_extension && !chosen[*entry - 1].has_extension) {
            continue;
        }
        chosen[*entry - 1] = members[i];
    }
    return TN_OK;
}

static tn_status open_npz(const place *at, tn_bundle *bundle) {
    npz_state *state = bundle->state = malloc(sizeof *state);
    if (!state) return report_no_memory(at);
    *state = (npz_state){.lock = PTHREAD_MUTEX_INITIALIZER};
    tn_status status = open_archive(at, bundle, state);
    if (status) return status;
    const size_t count = (size_t)zip_get_num_entries(state->archive, 0);
    state->members = calloc(count + 1, sizeof *state->members);
    listed_member *members = state->members ? calloc(count + 1, sizeof *members) : NULL;
    if (!members) return report_no_memory(at);
    name_list names = {0};
    status = list_members(at, state->archive, &names, members);
    if (!status) status = choose_members(at, &names, members, bundle);
    names_free(&names);
    free(members);
    return status;
}

static void close_npz(void *opened) {
    npz_state *state = opened;
    if (state->archive) zip_discard(state->archive);
    pthread_mutex_destroy(&state->lock);
    free(state->members);
    free(state);
}

/* The index's size for a member limits what is allocated, so the file must be able to hold it. */
static tn_status check_member(const place *at, const zip_stat_t *facts, uint64_t file_bytes) {
    if (facts->encryption_method != ZIP_EM_NONE) return report(at, TN_ERROR_FORMAT, "encrypted");
    if (facts->comp_method != ZIP_CM_STORE && facts->comp_method != ZIP_CM_DEFLATE)
        return report(at, TN_ERROR_FORMAT, "compression method %d is neither stored nor deflate",
                      facts->comp_method);
    const uint64_t ratio = facts->comp_method == ZIP_CM_DEFLATE ? MAX_DEFLATE_RATIO : 1;
    if (facts->comp_size <= file_bytes && facts->size / ratio <= facts->comp_size) return TN_OK;
    return report(at, TN_ERROR_FORMAT,
                  "damaged: it claims %" PRIu64 " bytes, packed into %" PRIu64
                  ", in a file of %" PRIu64,
                  facts->size, facts->comp_size, file_bytes);
}

static int64_t fetch_from_member(const source *from, void *buffer, size_t bytes) {
    const int64_t got = zip_fread(from->member, buffer, bytes);
    if (got < 0)
        report_zip(from->at, "unpack damaged data", zip_file_get_error(from->member),
                   TN_ERROR_FORMAT);
    return got;
}

/* libzip compares the CRC once a read meets the member's end. */
static tn_status read_to_end(source *from) {
    char rest[4096];
    while (from->position < from->end) {
        const uint64_t left = from->end - from->position;
        if (source_read(from, rest, left < sizeof rest ? left : sizeof rest, "the member"))
            return tn_error_code();
    }
    const int64_t extra = fetch_from_member(from, rest, 1);
    if (extra <= 0) return extra ? tn_error_code() : TN_OK;
    return report(from->at, TN_ERROR_FORMAT, "damaged: longer than the %" PRIu64 " bytes it claims",
                  from->end);
}

static tn_tensor *read_member(const place *at, zip_t *archive, zip_uint64_t index,
                              uint64_t file_bytes) {
    zip_stat_t facts;
    zip_file_t *member = NULL;
    errno = 0;
    if (zip_stat_index(archive, index, 0, &facts) == 0) {
        if (check_member(at, &facts, file_bytes)) return NULL;
        member = zip_fopen_index(archive, index, 0);
    }
    if (!member) {
        report_zip(at, "unpack damaged data", zip_get_error(archive), TN_ERROR_FORMAT);
        return NULL;
    }
    source from = {at, 0, facts.size, fetch_from_member, {.member = member}};
    array described;
    tn_tensor *x = read_npy_header(&from, &described) ? NULL : read_array(&from, &described);
    if (x && read_to_end(&from)) {
        tn_release(x);
        x = NULL;
    }
    zip_fclose(member);
    return x;
}

static tn_tensor *get_npz(const place *at, const tn_bundle *bundle, size_t index, loading how) {
    (void)how;
    npz_state *state = bundle->state;
    pthread_mutex_lock(&state->lock);
    tn_tensor *x = read_member(at, state->archive, state->members[index].index, bundle->file.bytes);
    pthread_mutex_unlock(&state->lock);
    return x;
}

const file_format npz_format = {.extension = ".npz",
                                .has_names = true,
                                .holds = npy_holds,
                                .open = open_npz,
                                .get = get_npz,
                                .close = close_npz,
                                .write = write_npz};
