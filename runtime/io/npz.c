#include "runtime/io/npz.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/io/npy_header.h"

enum { MAX_DEFLATE_RATIO = 1032 }; /* at best, two bits stand for 258 bytes */

typedef struct {
    zip_t *archive;
    pthread_mutex_t lock;  /* libzip's archives are not thread-safe */
    zip_uint64_t *members; /* each entry's index in the archive, which may also list folders */
} npz_state;

tn_status report_zip(const place *at, const char *action, zip_error_t *error, tn_status otherwise) {
    /* A seek fails where the archive gives a senseless offset. */
    const bool from_system = zip_error_system_type(error) == ZIP_ET_SYS &&
                             zip_error_code_system(error) &&
                             zip_error_code_zip(error) != ZIP_ER_SEEK;
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY) return report_no_memory(at);
    return report(at, from_system ? TN_ERROR_IO : otherwise, "cannot %s: %s", action,
                  zip_error_strerror(error));
}

static tn_status open_archive(const place *at, tn_bundle *bundle, npz_state *state) {
    FILE *file = fdopen(bundle->file, "r");
    if (!file) return report_errno(at, "open");
    bundle->file = -1;
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *whole = zip_source_filep_create(file, 0, -1, &error);
    if (whole) state->archive = zip_open_from_source(whole, ZIP_RDONLY, &error);
    tn_status status = TN_OK;
    if (!state->archive) {
        status = report_zip(at, "read the index of a truncated or damaged archive", &error,
                            TN_ERROR_FORMAT);
        if (whole)
            zip_source_free(whole);
        else
            (void)fclose(file);
    }
    zip_error_fini(&error);
    return status;
}

static size_t length_without(const char *name, const char *suffix) {
    const size_t length = strlen(name), cut = strlen(suffix);
    return length >= cut && strcmp(name + length - cut, suffix) == 0 ? length - cut : length;
}

static tn_status open_npz(const place *at, tn_bundle *bundle) {
    npz_state *state = bundle->state = malloc(sizeof *state);
    if (!state) return report_no_memory(at);
    *state = (npz_state){.lock = PTHREAD_MUTEX_INITIALIZER};
    tn_status status = open_archive(at, bundle, state);
    if (status) return status;
    const zip_uint64_t count = (zip_uint64_t)zip_get_num_entries(state->archive, 0);
    state->members = calloc(count + 1, sizeof *state->members);
    if (!state->members) return report_no_memory(at);
    for (zip_uint64_t i = 0; i < count && !status; i++) {
        const char *name = zip_get_name(state->archive, i, 0);
        if (!name)
            return report_zip(at, "read a name", zip_get_error(state->archive), TN_ERROR_FORMAT);
        if (length_without(name, "/") < strlen(name)) continue;
        state->members[bundle->names.count] = i;
        status = names_add(at, &bundle->names, name, length_without(name, npy_format.extension));
    }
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

static tn_tensor *get_npz(const place *at, const tn_bundle *bundle, size_t index) {
    npz_state *state = bundle->state;
    pthread_mutex_lock(&state->lock);
    tn_tensor *x = read_member(at, state->archive, state->members[index], bundle->file_bytes);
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
